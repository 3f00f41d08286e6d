import { expect, test } from 'vitest';
import { configMap, failure, names, render } from './render-support.js';

const thing = (spec?: unknown, metadata = {}) => ({
  apiVersion: 'x.io/v1',
  kind: 'Thing',
  metadata: { name: 'a', ...metadata },
  spec,
});
const template = (fields: object) =>
  JSON.stringify({
    apiVersion: 'template.openshift.io/v1',
    kind: 'Template',
    metadata: { name: 't' },
    ...fields,
  });
const expand = (inline: string, parameters = {}, given = {}) =>
  render({ source: { inline }, render: { openshiftTemplate: { parameters } } }, given);
const declare = (...list: string[]) => list.map((name) => ({ name }));

test('${X} is replaced as text, once, in values and keys', async () => {
  const spec = { '${A}': ['${A}-${B}', '${UNDECLARED}', '${N}', '$(A)'] };
  const parameters = [{ name: 'A', value: 'default' }, { name: 'N', value: '3' }, { name: 'B' }];
  const [object] = await expand(template({ parameters, objects: [thing(spec)] }), {
    A: 'a',
    B: '"$& ${A}\n',
  });
  expect(object.spec).toEqual({ a: ['a-"$& ${A}\n', '${UNDECLARED}', '3', '$(A)'] });
});

test('${{X}} is replaced as JSON, or as text if it is not JSON', async () => {
  const values = { A: '3', B: 'true', C: '{"a":\n[1]}', D: '1, "x": 2', E: '9007199254740993' };
  const objects = [thing(Object.keys(values).map((name) => `\${{${name}}}`))];
  const [object] = await expand(template({ parameters: declare(...Object.keys(values)), objects }), values);
  expect(object.spec).toEqual([3, true, { a: [1] }, '1, "x": 2', 9007199254740993n]);
});

test("the Template's labels go on every object, also inside a List", async () => {
  const objects = [thing(1, { labels: { own: 'x', app: 'old' } }), { kind: 'List', items: [thing()] }];
  const result = await expand(template({ labels: { app: '${A}' }, parameters: declare('A'), objects }), {
    A: 'web',
  });
  expect(result.map(({ metadata }) => metadata.labels)).toEqual([{ own: 'x', app: 'web' }, { app: 'web' }]);
});

test('a namespace stays only if a parameter chooses it', async () => {
  const objects = [thing(1, { namespace: 'fixed' }), thing(1, { namespace: '${A}' })];
  const result = await expand(template({ parameters: declare('A'), objects }), { A: 'chosen' });
  expect(result.map(({ metadata }) => metadata.namespace)).toEqual([undefined, 'chosen']);
});

test("OpenShift's own kinds move from v1 into their groups, and no other kind does", async () => {
  const kinds = ['Route', 'DeploymentConfig', 'ImageStream', 'Service'];
  const objects = [
    ...kinds.map((kind) => ({ ...thing(), apiVersion: 'v1', kind })),
    { ...thing(), kind: 'Route' },
  ];
  expect((await expand(template({ objects }))).map(({ apiVersion }) => apiVersion)).toEqual([
    'route.openshift.io/v1',
    'apps.openshift.io/v1',
    'image.openshift.io/v1',
    'v1',
    'x.io/v1',
  ]);
});

test('objects beside a Template pass through', async () => {
  expect(await names(expand(`${configMap('plain')}---\n${template({ objects: [thing()] })}`))).toEqual([
    'plain',
    'a',
  ]);
});

async function generated(from: string, seed = 'seed', given = {}) {
  const parameters = ['A', 'B'].map((name) => ({ name, generate: 'expression', from, required: true }));
  return (await expand(template({ parameters, objects: [thing(['${A}', '${B}'])] }), given, { seed }))[0]
    .spec;
}

test('a generated value depends on the seed and the parameter, and never changes', async () => {
  const [a, b] = await generated('[a-zA-Z0-9]{16}');
  expect(a).toMatchInlineSnapshot(`"aD6QnmGkvKy6TkZo"`);
  expect(new Set([a, b, ...(await generated('[a-zA-Z0-9]{16}', 'other'))]).size).toBe(4);
  expect(await generated('[a-zA-Z0-9]{16}', 'seed', { B: 'given' })).toEqual([a, 'given']);
});

test.each([
  ['user[A-F0-3]{40}x[\\d]{40}', /^user[A-F0-3]{40}x\d{40}$/],
  ['[\\w]{255}', /^\w{255}$/],
  ['[\\a]{99}', /^[a-zA-Z\d]{99}$/],
  ['[\\A]{99}', /^[^a-zA-Z\d\s]{99}$/],
])('%s generates what it describes', async (from, pattern) => {
  expect((await generated(from))[0]).toMatch(pattern);
});

test.each(['', '[z-a]{3}', '[a-z]{0}', '[a-z]{256}', '[]{3}', '[\\q]{3}'])(
  '%j is refused as an expression',
  async (from) => {
    expect(await failure(generated(from))).toMatch(/^Template t: parameter A needs generate: expression/);
  },
);

test.each([
  [
    /parameter A is required.*\n.*parameter B is required/,
    { parameters: ['A', 'B'].map((name) => ({ name, required: true })) },
  ],
  [/value of parameter A must be a string/, { parameters: [{ name: 'A', value: 3 }] }],
  [/objects must be a list/, { objects: 'x' }],
  [/^Template t:2: Thing: metadata.name is missing/, { objects: [thing(), thing(1, { name: '' })] }],
  [/no manifests found/, { objects: [] }],
])('a Template is refused with %s', async (message, fields) => {
  expect(await failure(expand(template(fields)))).toMatch(message);
});

test('a misspelt parameter, and a source with no Template, are refused', async () => {
  expect(await failure(expand(template({}), { TYPO: 'hunter2' }))).toBe('no Template has a parameter "TYPO"');
  expect(await failure(expand(configMap('a')))).toMatch(/the source has no Template/);
});

test('a parameter cannot multiply past the limit', async () => {
  const text = template({ parameters: declare('A'), objects: [thing('${A}'.repeat(10_000))] });
  expect(await failure(expand(text, { A: 'x'.repeat(1e6) }))).toBe('the manifests are larger than 16 MiB');
});
