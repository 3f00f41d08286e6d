import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../e2e/support/process.js';
import { configMap, failure, gitFixture, names, render } from './render-support.js';

const { server, renderFiles } = await gitFixture();
const CHART = 'apiVersion: v2\nname: app\nversion: 1.0.0\n';
const template = (files: object, helm = {}) =>
  renderFiles({ 'Chart.yaml': CHART, ...files }, { renderer: { helm } });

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

test('install and upgrade hooks are members, and other hooks are left out', async () => {
  const hooks = ['pre-install', 'post-upgrade', 'pre-delete', 'post-rollback', 'test'];
  const files = hooks.map((hook) => [
    `templates/${hook}.yaml`,
    `${configMap(hook)}  annotations: {helm.sh/hook: ${hook}}`,
  ]);
  expect((await names(template(Object.fromEntries(files)))).sort()).toEqual(['post-upgrade', 'pre-install']);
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

test('a chart reaches no server, through its schema or its dependencies', async () => {
  const files = {
    'templates/a.yaml': configMap('a'),
    'values.schema.json': `{"$ref":"${server.url}/remote"}`,
  };
  expect(await names(template(files))).toEqual(['a']);
  const dependent = `${CHART}dependencies: [{name: db, version: 1.0.0, repository: "${server.url}/remote"}]`;
  expect(await failure(template({ 'Chart.yaml': dependent }))).toMatch(/missing in charts/);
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
