import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../e2e/support/process.js';
import { configMap, failure, gitFixture, names, render } from './render-support.js';

const { server, renderFiles } = await gitFixture();
const renderer = { kustomize: {} };
const build = (kustomization: string, data = {}) =>
  render(
    { source: { configMap: { name: 'files' } }, render: renderer },
    { data: { 'kustomization.yaml': kustomization, 'a.yaml': configMap('a'), ...data } },
  );
const plugin = (kind: string, rest: string) =>
  `apiVersion: builtin\nkind: ${kind}\nmetadata: {name: p}\n${rest}\n`;

test('an overlay builds on a base elsewhere in the checkout', async () => {
  const objects = await renderFiles(
    {
      'base/kustomization.yaml': 'resources: [a.yaml]',
      'base/a.yaml': configMap('a'),
      'prod/kustomization.yml':
        '\uFEFFresources: [../base]\r\nnamePrefix: prod-\r\ncommonAnnotations: {path: "https://example.invalid"}\r\n' +
        'labels: [{pairs: {tier: web}, includeSelectors: yes}]',
    },
    { path: 'prod', renderer },
  );
  expect(objects).toMatchObject([{ metadata: { name: 'prod-a', labels: { tier: 'web' } } }]);
});

test('built-in transformers work from a file and inline', async () => {
  const [prefix, suffix] = [
    ['Prefix', 'prefix: x-'],
    ['Suffix', 'suffix: -y'],
  ].map(([kind, field]) => plugin(`${kind}Transformer`, `${field}\nfieldSpecs: [{path: metadata/name}]`));
  const kustomization = `resources: [a.yaml]\ntransformers: [t.yaml, ${JSON.stringify(suffix)}]`;
  expect(
    await names(build(kustomization, { 't.yaml': `${prefix}---\n${prefix.replace('name: p', 'name: q')}` })),
  ).toEqual(['x-x-a-y']);
});

test('`on` and `0644` in a transformer mean what they mean to kustomize itself', async () => {
  const fields =
    'annotations: {a: on, yes: b, c: 0644}\nfieldSpecs: [{path: metadata/annotations, create: true}]';
  const files = { 't.yaml': plugin('AnnotationsTransformer', fields) };
  const [{ metadata }] = await build('resources: [a.yaml]\ntransformers: [t.yaml]', files);
  expect(metadata.annotations).toEqual({ a: 'on', yes: 'b', c: '420' });
});

const remote = `${server.url}/remote.yaml`;
test.each([
  `resources: [${remote}]`,
  `Reſources: [${remote}]`,
  `bases: ["git::${remote}"]`,
  `components: [${remote}]`,
  `crds: [${remote}]`,
  `configurations: [${remote.replace('http', 'HTTP')}]`,
  `openapi: {path: ${remote}}`,
  `patches: [{path: ${remote}}]`,
  `patchesStrategicMerge: [${remote}]`,
  `patchesJson6902: [{path: ${remote}, target: {name: a}}]`,
  `replacements: [{path: ${remote}}]`,
  `configMapGenerator: [{name: x, files: [key=${remote}]}]`,
  `secretGenerator: [{name: x, envs: [${remote}]}]`,
  `<<: {resources: [${remote}]}`,
  `transformers: [${remote}]`,
  `transformers: [${JSON.stringify(plugin('PatchTransformer', `path: ${remote}`))}]`,
  'transformers: [remote-patch.yaml]',
])('a remote file is refused and never requested: %#', async (kustomization) => {
  const data = { 'remote-patch.yaml': plugin('PatchStrategicMergeTransformer', `paths: [${remote}]`) };
  expect(await failure(build(kustomization, data))).toMatch(/^kustomization.yaml: a remote .* is refused/);
  expect(server.requests).not.toContain('/remote.yaml');
});

test('a remote resource in a base is refused too', async () => {
  const files = { 'kustomization.yaml': 'resources: [base]', 'base/Kustomization': `resources: [${remote}]` };
  expect(await failure(renderFiles(files, { renderer }))).toMatch(/^base\/Kustomization: a remote/);
});

test("the operator's files cannot be a base, a resource or a generator's input", async () => {
  const outside = scratch();
  writeFileSync(join(outside, 'kustomization.yaml'), 'resources: [private.yaml]');
  writeFileSync(join(outside, 'private.yaml'), configMap('private'));
  for (const folder of [outside, '../'.repeat(20) + outside.slice(1)]) {
    expect(await failure(build(`resources: [${folder}]`))).toMatch(/outside the checkout/);
    expect(await failure(build(`resources: [${folder}/private.yaml]`))).toMatch(/outside the checkout/);
    const generator = `configMapGenerator: [{name: x, files: [${folder}/private.yaml]}]`;
    expect(await failure(build(generator))).toMatch(/is not in or below/);
  }
});

test('plugins and helm charts are refused', async () => {
  const exec = 'apiVersion: example.com/v1\nkind: ExecGenerator\nmetadata: {name: x}';
  expect(await failure(build('generators: [g.yaml]', { 'g.yaml': exec }))).toMatch(/not built in/);
  expect(await failure(build('generators: [.]'))).toMatch(/folder of plugin configurations/);
  expect(await failure(build('helmCharts: [{name: x}]'))).toMatch(/^kustomize build failed: .*Helm/);
});

test('a missing kustomization, file or field is named', async () => {
  expect(await failure(renderFiles({ 'a.yaml': '' }, { renderer }))).toBe('kustomization.yaml: no such file');
  expect(await failure(build('resources: [b.yaml]'))).toMatch(/"b.yaml" does not exist/);
  expect(await failure(build('resorces: [a.yaml]'))).toMatch(/unknown field "resorces"/);
});

const secret = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter2}\n';
test.each([
  ['secretGenerator: [{name: s, literals: [hunter2]}]', ''],
  ['secretGenerator: [{name: s, literals: [a=hunter2, a=hunter2]}]', ''],
  ['secretGenerator: [{name: s, literals: hunter2}]', ''],
  ['secretGenerator: [*hunter2]', ''],
  ['resources: [s.yaml]', secret.replace('metadata: {name: s}\n', '')],
  ['resources: [s.yaml]', secret.replace('kind: Secret\n', '')],
  ['resources: [s.yaml]', secret.replace('hunter2', '*hunter2')],
  ['resources: [s.yaml]', `${secret}---\n${secret}`],
  ['resources: [s.yaml]', 'hunter2'],
  ['resources: [s.yaml]', 'kind: Secret\nstringData: {a: "`]}", b: hunter2}'],
  [`patches: [{patch: "[]${'hunter2 '.repeat(20_000)}"}]`, ''],
  [`patches: [{patch: ${JSON.stringify(`${secret}  x: [`)}}]`, ''],
  [`patches: [{patch: ${JSON.stringify(secret)}}]`, ''],
  [`patchesStrategicMerge: [${JSON.stringify(`${secret}  x: y`)}]`, ''],
  [
    'resources: [s.yaml]\npatches: [{target: {name: s}, patch: "- {op: test, path: /x, value: hunter2}"}]',
    secret,
  ],
])("a Secret's value is in no error: %#", async (kustomization, file) => {
  const message = await failure(build(kustomization, { 's.yaml': file }));
  expect(message).not.toMatch(/hunter2|aHVudGVy/);
});
