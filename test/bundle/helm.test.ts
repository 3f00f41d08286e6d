import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { scratch } from '../../e2e/support/process.js';
import { helmProgram } from '../../e2e/support/tools.js';
import { CAPABILITIES, configMap, failure, gitFixture, names, render } from './render-support.js';

const { server, renderFiles } = await gitFixture();
const CHART = 'apiVersion: v2\nname: app\nversion: 1.0.0\n';
const template = (files: object, helm = {}, given = {}) =>
  renderFiles({ 'Chart.yaml': CHART, ...files }, { renderer: { helm }, ...given });

test("a chart gets the Bundle's name, namespace and values, and brings its CRDs", async () => {
  const data = 'data: {in: {{ .Release.Namespace }}, a: {{ .Values.a | quote }}, b: {{ .Values.b }} }';
  const files = {
    'values.yaml': 'a: chart\nb: chart',
    'templates/a.yaml': configMap('{{ .Release.Name }}') + data,
    'crds/crd.yaml': configMap('from-crds'),
  };
  expect(await template(files, { values: { a: 'x,y=$(z) "é"' } })).toMatchObject([
    { metadata: { name: 'from-crds' } },
    { metadata: { name: 'web' }, data: { in: 'shop', a: 'x,y=$(z) "é"', b: 'chart' } },
  ]);
});

test('releaseName, kubeVersion and apiVersions reach the chart, and cannot be options', async () => {
  const name =
    '{{ .Release.Name }}-{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has "x.io/v1" }}';
  const files = { 'templates/a.yaml': configMap(name) };
  const options = { releaseName: 'other', kubeVersion: '1.29.0', apiVersions: ['x.io/v1'] };
  expect(await names(template(files, options))).toEqual(['other-29-true']);
  expect(await failure(template(files, { releaseName: '--help' }))).toMatch(/release name/);
});

test("a chart's hooks are passed on, and its tests are left out", async () => {
  const hooks = ['pre-install', 'post-upgrade', 'pre-delete', 'post-rollback', 'test'];
  const files = hooks.map((hook) => [
    `templates/${hook}.yaml`,
    `${configMap(hook)}  annotations: {helm.sh/hook: ${hook}}`,
  ]);
  expect((await names(template(Object.fromEntries(files)))).sort()).toEqual([
    'post-rollback',
    'post-upgrade',
    'pre-delete',
    'pre-install',
  ]);
});

test('a packaged chart renders from a ConfigMap', async () => {
  const cwd = scratch();
  mkdirSync(join(cwd, 'app/templates'), { recursive: true });
  writeFileSync(join(cwd, 'app/Chart.yaml'), CHART);
  writeFileSync(join(cwd, 'app/templates/a.yaml'), configMap('packed'));
  const binaryData = { 'app.tgz': execFileSync('tar', ['czf', '-', 'app'], { cwd }).toString('base64') };
  const spec = { source: { configMap: { name: 'chart' } }, render: { helm: {} } };
  expect(await names(render(spec, { binaryData }))).toEqual(['packed']);
});

test('a chart reaches no server through its schema', async () => {
  const files = {
    'templates/a.yaml': configMap('a'),
    'values.schema.json': `{"$ref":"${server.url}/remote"}`,
  };
  expect(await names(template(files))).toEqual(['a']);
  expect(server.requests.join()).not.toContain('/remote');
});

test('a failing template is named, with no value in the message', async () => {
  const values = { password: 'hunter2' };
  const failing = (text: string) => failure(template({ 'templates/a.yaml': text }, { values }));
  expect(await failing('{{ required "set a host" .Values.host }}')).toMatch(
    /templates\/a.yaml:1.*set a host/,
  );
  for (const text of ['{{ fail .Values.password }}', '{{ b64enc .Values.password | fail }}', 'a: *hunter2']) {
    const message = await failing(text);
    expect(message).toMatch(/templates\/a.yaml/);
    expect(message).not.toMatch(/hunter2|aHVudGVy/);
  }
});

test('a folder with no chart is named', async () => {
  expect(await failure(renderFiles({ a: '' }, { renderer: { helm: {} } }))).toMatch(/needs a Chart.yaml/);
});

test.each([3, 4] as const)(
  "Helm %i sees the cluster's capabilities alone, and no lookup finds anything",
  async (major) => {
    vi.stubEnv('PATH', dirname(helmProgram(major)) + delimiter + process.env.PATH);
    onTestFinished(() => void vi.unstubAllEnvs());
    const text = `apiVersion: unserved.io/v1\nkind: Thing\nmetadata: {name: a}
version: {{ .Capabilities.KubeVersion.Version }}
served: {{ .Capabilities.APIVersions | sortAlpha | toJson }}
found: {{ list (lookup "v1" "Secret" "shop" "v1") (lookup "v1" "Pod" "" "") (lookup "x.io/v1" "X" "" "") | toJson }}`;
    expect(await template({ 'templates/a.yaml': text })).toMatchObject([
      {
        version: 'v1.31.4',
        served: CAPABILITIES.apiVersions,
        found: [{}, {}, {}].map(() => expect.toSatisfy((one) => Object.keys(one).length === 0)),
      },
    ]);
  },
);

test('a chart sees the CRDs of its crds/ before they are installed, as under helm install', async () => {
  const spec = { group: 'x.io', names: { kind: 'X' }, versions: [{ name: 'v1', served: true }] };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'xs.x.io' },
    spec,
  };
  const files = {
    'crds/x.yaml': JSON.stringify(crd),
    'templates/a.yaml': configMap('sees-{{ .Capabilities.APIVersions.Has "x.io/v1/X" }}'),
  };
  expect(await names(template(files))).toEqual(['xs.x.io', 'sees-true']);
});

test('values override valuesFrom, which override valuesFiles, and a later entry an earlier one', async () => {
  const layer = (name: string, keys: string) => [...keys].map((key) => `${key}: ${name}`).join('\n');
  const files = {
    'app/Chart.yaml': CHART,
    'app/values.yaml': layer('chart', 'abcdef'),
    'app/one, two.yaml': layer('beside', 'bcdef'),
    'env/prod.yaml': layer('root', 'cdef'),
    'app/templates/a.yaml': `${configMap('a')}data: {{ toJson .Values }}`,
  };
  const helm = {
    valuesFiles: ['one, two.yaml', 'env/prod.yaml'],
    valuesFrom: [
      { kind: 'ConfigMap', name: 'x' },
      { kind: 'Secret', name: 'x', key: 'own' },
    ],
    values: { f: 'inline' },
  };
  const given = { data: { 'values.yaml': layer('map', 'def') }, secret: { own: layer('secret', 'ef') } };
  const [{ data }] = await renderFiles(files, { path: 'app', renderer: { helm }, ...given });
  expect(Object.values(data)).toEqual(['chart', 'beside', 'root', 'map', 'secret', 'inline']);
});

test('valuesFiles reach no file outside the source, and no server', async () => {
  const outside = join(scratch({ 'private.yaml': 'a: b' }), 'private.yaml');
  for (const name of [outside, '../'.repeat(20) + outside, `${server.url}/remote`, 'templates']) {
    expect(await failure(template({ 'templates/a.yaml': configMap('a') }, { valuesFiles: [name] }))).toBe(
      `valuesFiles: "${name}" is not a file in the source`,
    );
  }
  expect(server.requests.join()).not.toContain('/remote');
});

const fromSecret = { valuesFrom: [{ kind: 'Secret', name: 'web' }] };

test.each([
  [{ other: '' }, 'valuesFrom: Secret web has no key values.yaml'],
  [{ 'values.yaml': 'a: b\nc: *hunter2' }, 'values.yaml of Secret web: not valid YAML at line 2'],
  [{ 'values.yaml': 'hunter2' }, 'values.yaml of Secret web must be a YAML mapping of values'],
])('a Secret that holds no values is named, and not quoted: %#', async (secret, message) => {
  expect(await failure(template({ 'templates/a.yaml': configMap('a') }, fromSecret, { secret }))).toBe(
    message,
  );
});

test('a values file that helm cannot read is named', async () => {
  const files = { 'templates/a.yaml': configMap('a'), 'bad.yaml': 'a: [' };
  expect(await failure(template(files, { valuesFiles: ['bad.yaml'] }))).toMatch(/failed to parse bad.yaml/);
});

test.each([
  [
    'required "The \\"admin.password\\" {field} is required!" .Values.none',
    'The "admin.password" {field} is required!',
  ],
  ['fail (printf "%s is too short for \\"db\\"" .Values.password)', '*** is too short for "db"'],
  ['fail (printf "bad: %s %s" (upper .Values.password) (toJson .Values.pin))', 'bad: *** ***'],
  ['fail .Values.user', '***'],
])("a chart's own sentence is kept, without a Secret's value: %#", async (action, sentence) => {
  const secret = { 'values.yaml': 'password: hunter2\npin: 739\nuser: admin' };
  const files = { 'templates/a.yaml': `{{ ${action} }}{{/* "admin" */}}` };
  const message = await failure(template(files, fromSecret, { secret }));
  expect(message.replace(/:\d+\)/, ')')).toBe(
    `helm template failed: execution error at (app/templates/a.yaml:1): ${sentence}`,
  );
});
