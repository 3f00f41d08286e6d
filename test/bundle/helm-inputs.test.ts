import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { scratch } from '../../e2e/support/process.js';
import { openHelmGateway } from '../../src/helm/gateway.js';
import { lookupInputs } from '../../src/helm/lookups.js';
import { CAPABILITIES, configMap, gitFixture, newOperator, rendering } from './render-support.js';

const { repository } = await gitFixture();
const chart = {
  'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0',
  'app/templates/a.yaml': `${configMap('a')}data:
  password: x{{ randAlphaNum 20 }}
  asks: {{ printf "%t %s" (.Capabilities.APIVersions.Has "asked.io/v1") .Capabilities.KubeVersion.Minor }}`,
};
const helm = { valuesFrom: [{ kind: 'Secret', name: 'web' }] };
const secret = { 'values.yaml': 'a: hunter2' };
const serving = (apiVersion: string) => ({
  capabilities: { ...CAPABILITIES, apiVersions: [...CAPABILITIES.apiVersions, apiVersion] },
});
const running = (version: string) => ({ capabilities: { ...CAPABILITIES, version } });

const repo = await repository(chart);
const renderChart = (given = {}, { ref = 'main', values = {} } = {}) =>
  rendering(
    { source: { git: { url: repo.url, ref, path: 'app' } }, render: { helm: { ...helm, values } } },
    { secret, ...given },
  );
const first = await renderChart();
await repo.commit({ 'README.md': 'words' }, { branch: 'elsewhere' });
await repo.commit({ 'app/values.yaml': 'b: c' }, { branch: 'changed' });

test.each([
  ['a restart', {}],
  ['a commit outside the chart', {}, { ref: 'elsewhere' }],
  ['a CRD that the chart does not name', serving('other.io/v1')],
  ['a patch release of Kubernetes', running('v1.31.5')],
])('the inputs stay the same through %s, though the output is random', async (_, ...change) => {
  const next = await renderChart(...change);
  expect(next.objects).not.toEqual(first.objects);
  expect(next.inputs).toBe(first.inputs);
  expect(next.inputs).toMatch(/^[-\w]{43}$/);
});

test.each([
  ['the chart', {}, { ref: 'changed' }],
  ['the values', {}, { values: { b: 'c' } }],
  ["a Secret's value", { secret: { 'values.yaml': 'a: hunter3' } }],
  ['a CRD that the chart tests for', serving('asked.io/v1')],
  ['a minor release of Kubernetes', running('v1.32.0')],
  ['the seed, so that they reveal no value', { seed: 'other' }],
])('the inputs change with %s', async (_, ...change) => {
  expect((await renderChart(...change)).inputs).not.toBe(first.inputs);
});

test('the inputs are those that b9c1720 stored, so an upgrade of the operator rolls nothing out', async () => {
  const inputs = 'w9zNeUA1GS8pKu5qr8hSWFns0QmTbwH2RdaX-aQutJY';
  expect((await renderChart({ inventory: { nextRollout: 'upgrade', inputs } })).inputs).toBe(inputs);
});

test('a chart that can no longer be rendered as an install starts no rollout for that', async () => {
  const once =
    '{{ if and .Release.IsInstall (.Capabilities.APIVersions.Has (print "th" "ere.io/v1")) }}{{ fail "exists" }}{{ end }}';
  const { url } = await repository({ ...chart, 'app/templates/b.yaml': once });
  const spec = { source: { git: { url, path: 'app' } }, render: { helm: {} } };
  const { inputs } = await rendering(spec);
  const later = await rendering(spec, {
    ...serving('there.io/v1'),
    inventory: { nextRollout: 'upgrade', inputs },
  });
  expect(later.inputs).toBe(inputs);
});

test('an archive is searched for the API groups that it tests for', async () => {
  const cwd = scratch(chart);
  const binaryData = { 'app.tgz': execFileSync('tar', ['czf', '-', 'app'], { cwd }).toString('base64') };
  const inputs = async (given = {}) =>
    (
      await rendering(
        { source: { configMap: { name: 'chart' } }, render: { helm: {} } },
        { binaryData, ...given },
      )
    ).inputs;
  const before = await inputs();
  expect(await inputs(serving('other.io/v1'))).toBe(before);
  expect(await inputs(serving('asked.io/v1'))).not.toBe(before);
});

test('while the inputs stay the same, a running operator keeps the random values that it applied', async () => {
  const operator = newOperator();
  const { objects } = await renderChart({ operator });
  const next = await renderChart({ operator, ...serving('other.io/v1') }, { ref: 'elsewhere' });
  expect(next).toMatchObject({ objects, revision: expect.stringMatching(/^elsewhere@/) });
});

test("a lookup's inputs leave out what applying the render changes", () => {
  const found = (name, metadata = {}, fields = {}) => ({
    kind: 'Pod',
    metadata: { name, namespace: 'shop', ...metadata },
    ...fields,
  });
  const release = { namespace: 'shop', inventory: { namespace: 'ops', name: 'web' } };
  const inputs = (...objects) =>
    lookupInputs(objects, [{ kind: 'Pod', metadata: { name: 'rendered' } }], release);
  const marked = found('dropped', {
    annotations: { 'kube-inventory.dev/owner': 'ops/web:/Pod/shop/dropped' },
  });
  expect(
    inputs(found('rendered'), marked, found('child', { ownerReferences: [{}] }, { inList: true })),
  ).toEqual([]);
  expect(inputs(found('other', { resourceVersion: '2' }, { inList: true, status: 1 }))).toEqual(
    inputs(found('other')),
  );
  expect(inputs(found('other', {}, { status: 1 }))).not.toEqual(inputs(found('other')));
});

test('the gateway passes on reads of objects and lists, and nothing else', async ({ onTestFinished }) => {
  const passed: string[] = [];
  const gateway = await openHelmGateway(CAPABILITIES, async (path) => passed.push(path));
  onTestFinished(() => gateway.close());
  const status = async (path: string, method = 'GET', base = gateway.url) =>
    (await fetch(base + path, { method })).status;
  const pod = '/api/v1/namespaces/shop/pods/a';
  for (const method of ['POST', 'PUT', 'PATCH', 'DELETE']) expect(await status(pod, method)).toBe(403);
  expect(await status(pod, 'GET', new URL(gateway.url).origin)).toBe(403);
  for (const path of [
    `${pod}/exec`,
    `${pod}%2Flog`,
    '/api/v1/nodes/a/proxy',
    '/api/v1/watch/pods',
    '/logs',
  ]) {
    expect(await status(path)).toBe(404);
  }
  expect([await status(pod), await status('/apis/apps/v1/deployments?watch=true')]).toEqual([200, 200]);
  expect(passed).toEqual([pod, '/apis/apps/v1/deployments']);
});
