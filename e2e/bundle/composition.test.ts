import { afterAll, afterEach, expect, onTestFinished, test } from 'vitest';
import { hookJob } from '../helm/charts.js';
import { chartFiles, startChartServer } from '../support/chart-server.js';
import {
  configMap,
  customKind,
  eventually,
  ownPlane,
  secret,
  startProxy,
  toYaml,
  type Json,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import {
  bundle,
  inline,
  installOperator,
  reaches,
  refusedToOperator,
  startOperator,
  tenant,
} from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;
const server = await startChartServer({ login: { username: 'deploy', password: 'hunter2' } });
const proxy = await startProxy(await installOperator(plane));
let operator = await startOperator(proxy, ['--log-level', 'debug']);
afterAll(() => operator.kill().then(proxy.close).then(server.close));
afterEach(() => expect(refusedToOperator(proxy)).toEqual([]));

const holding = (name: string, key = 'value') => inline(configMap(name, undefined, { data: { key } }));
const valueOf = async (name: string, ns: string) => (await admin.get(configMap(name, ns)))?.data.key;
const on = (name: string, namespace?: string) => ({ dependsOn: [{ name, namespace }] });
const applied = async (object: Json) => reaches(admin, await admin.apply(object), 'Applied');
const repairs = async (name: string, ns: string) => {
  const value = await valueOf(name, ns);
  await admin.delete(configMap(name, ns));
  await eventually(async () => (await valueOf(name, ns)) === value);
};

test('a rollout waits until its dependencies are ready, and drift is repaired meanwhile', async () => {
  const ns = await tenant(plane);
  const web = await admin.apply(bundle('web', ns, holding('web', 'one'), on('db')));
  await reaches(admin, web, 'DependencyNotReady', /db, which does not exist/);
  expect(await valueOf('web', ns)).toBeUndefined();
  await applied(bundle('db', ns, holding('db')));
  await reaches(admin, web, 'Applied');

  await reaches(admin, await admin.apply(bundle('db', ns, { inline: '' })), 'RenderFailed');
  await operator.stop();
  operator = await startOperator(proxy, ['--log-level', 'debug']);
  await repairs('web', ns);
  await reaches(
    admin,
    await admin.apply(bundle('web', ns, holding('web', 'two'), on('db'))),
    'DependencyNotReady',
    /db, which is not ready/,
  );
  await repairs('web', ns);
  expect(await valueOf('web', ns)).toBe('one');

  await applied(bundle('db', ns, holding('db')));
  await eventually(async () => (await valueOf('web', ns)) === 'two');
});

test('a change in the source waits for the dependencies too', async () => {
  const ns = await tenant(plane);
  const source = (key: string) =>
    admin.apply(configMap('source', ns, { data: { 'a.yaml': holding('web', key).inline } }));
  await source('one');
  await applied(bundle('db', ns, holding('db')));
  const web = await applied(bundle('web', ns, { configMap: { name: 'source' } }, on('db')));
  await reaches(admin, await admin.apply(bundle('db', ns, { inline: '' })), 'RenderFailed');
  await source('two');
  await reaches(admin, web, 'DependencyNotReady');
  expect(await valueOf('web', ns)).toBe('one');
});

test('a cycle is named, also among Bundles that were ready, and holds up no deletion', async () => {
  const ns = await tenant(plane);
  await applied(bundle('a', ns, holding('a')));
  const b = await applied(bundle('b', ns, holding('b'), on('a')));
  const a = await admin.apply(bundle('a', ns, holding('a'), on('b')));
  await reaches(admin, a, 'DependencyCycle', new RegExp(`${ns}/a → ${ns}/b → ${ns}/a`));
  await reaches(admin, b, 'DependencyCycle');
  for (const one of [a, b]) await admin.delete(one);
  for (const one of [a, b]) await admin.gone(one);
});

test('a dependent that is being deleted goes first, unless it may not read its dependency, and one that stays holds up nothing', async () => {
  const data = await tenant(plane);
  const reader = await tenant(plane, (namespace) => [
    { namespace },
    { namespace: data, resources: ['bundles'], verbs: ['get'] },
  ]);
  const stranger = await tenant(plane);
  const db = await applied(bundle('db', data, holding('db')));
  await applied(bundle('stays', data, holding('stays'), on('db')));
  const slowToGo = (ns: string) => configMap('slow', ns, { metadata: { finalizers: ['example.com/hold'] } });
  const web = await applied(bundle('web', reader, inline(slowToGo(reader)), on('db', data)));
  const other = await applied(bundle('web', stranger, inline(slowToGo(stranger))));
  await reaches(admin, await admin.patch(other, { spec: on('db', data) }), 'RenderFailed', /forbidden/);

  for (const one of [db, web, other]) await admin.delete(one);
  await reaches(admin, db, 'Deleting', new RegExp(`go first: ${reader}/web$`));
  expect(await valueOf('db', data)).toBe('value');
  await admin.patch(slowToGo(reader), { metadata: { finalizers: null } });
  await admin.gone(db);
  expect([await admin.get(web), await valueOf('slow', stranger), await valueOf('stays', data)]).toEqual([
    undefined,
    'value',
    'value',
  ]);
});

async function chartBundle(ns: string, kind: 'https' | 'oci', name: string, spec: object = {}) {
  await admin.apply(secret('login', ns, { stringData: server.secret }));
  return bundle(
    'web',
    ns,
    { chart: { repository: server.repositories[kind], name, version: '1.x', secretName: 'login' } },
    spec,
  );
}
const release = (value: string) => ({
  'templates/a.yaml': toYaml([
    configMap('web', undefined, { data: { key: `${value} {{ .Release.Namespace }}` } }),
  ]),
});

test('targetNamespace holds the release and the objects that name none, and a changed patch is applied', async () => {
  const target = await admin.namespace();
  const ns = await tenant(plane, (namespace) => [{ namespace }, { namespace: target }]);
  await server.publish(chartFiles('placed', '1.0.0', release('in')));
  const patched = (value: string) => ({
    targetNamespace: target,
    patches: [
      { target: { kind: 'ConfigMap' }, patch: JSON.stringify([{ op: 'add', path: '/data/added', value }]) },
    ],
  });
  for (const added of ['one', 'two']) {
    await applied(await chartBundle(ns, 'https', 'placed', patched(added)));
    expect((await admin.get(configMap('web', target))).data).toEqual({ key: `in ${target}`, added });
  }
  await applied(bundle('web', ns, holding('web'), { targetNamespace: ns }));
  expect([await valueOf('web', ns), await valueOf('web', target)]).toEqual(['value', undefined]);
});

test.each(['https', 'oci'] as const)(
  'a Bundle follows its range over %s, and an outage prunes nothing and holds up no deletion',
  async (kind) => {
    const ns = await tenant(plane);
    onTestFinished(() => void (server.state = 'up'));
    await server.publish(chartFiles(kind, '1.0.0', release('first')));
    const web = await applied(await chartBundle(ns, kind, kind, { interval: '1s' }));
    const digests = await server.publish(chartFiles(kind, '1.1.0', release('next')));
    await eventually(async () => (await admin.get(web)).status.revision === `1.1.0@${digests[kind]}`);

    server.state = 'down';
    await reaches(admin, web, 'RenderFailed');
    await repairs('web', ns);
    expect(await valueOf('web', ns)).toBe(`next ${ns}`);
    server.state = 'hanging';
    const before = server.requests.length;
    await eventually(() => server.requests.length > before);
    await admin.delete(web);
    await admin.gone(web);
    expect(await valueOf('web', ns)).toBeUndefined();
  },
);

test("two Bundles of a chart share its crds/, and each runs the chart's install hooks", async () => {
  const { crd } = customKind();
  await server.publish(
    chartFiles('widgets', '1.0.0', {
      ...release('a'),
      'crds/a.yaml': toYaml([crd]),
      'templates/hook.yaml': hookJob('smoke', 'post-install,test'),
    }),
  );
  const kubelet = await startKubelet(plane);
  onTestFinished(kubelet.stop);
  const bundles = [];
  for (let count = 0; count < 2; count++)
    bundles.push(await applied(await chartBundle(await tenant(plane, () => [{}]), 'oci', 'widgets')));
  expect(kubelet.order().filter((name) => name === 'smoke')).toHaveLength(2);
  await admin.delete(bundles[0]);
  await admin.gone(bundles[0]);
  expect((await admin.get(crd)).metadata.deletionTimestamp).toBeUndefined();
});

test('a chart takes no other renderer than helm', async () => {
  const spec = await chartBundle(await admin.namespace(), 'oci', 'a', { render: { kustomize: {} } });
  await expect(admin.create(spec)).rejects.toThrow(/a chart is rendered by helm/);
});
