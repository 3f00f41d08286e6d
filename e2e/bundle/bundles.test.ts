import { afterAll, afterEach, expect, onTestFinished, test } from 'vitest';
import { configMap, deployment, eventually, object, ownPlane, secret } from '../support/index.js';
import { service, startProxy, succeed, toYaml } from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { bundle, eventsAbout, inline, installOperator, ledgerFor } from '../support/operator.js';
import { reaches, refusedToOperator, startOperator, tenant } from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;
const access = await installOperator(plane);
const proxy = await startProxy(access);
let operator = await startOperator(proxy, ['--log-level', 'debug']);
afterAll(() => operator.kill().then(proxy.close));
afterEach(() => expect(refusedToOperator(proxy)).toEqual([]));

const applied = async (manifest) => reaches(admin, await admin.create(manifest), 'Applied');
const changed = async (ref, spec) => reaches(admin, await admin.patch(ref, { spec }), 'Applied');
const deleted = (ref) => admin.delete(ref).then(() => admin.gone(ref));
const names = async (ns) =>
  (await admin.list('v1', 'ConfigMap', ns))
    .map(({ metadata }) => metadata.name)
    .filter((name) => !name.startsWith('kube-'));

test('the objects of a List are pruned and deleted like any other', async () => {
  const ns = await tenant(plane);
  const list = (...items) => inline({ apiVersion: 'v1', kind: 'List', items });
  const web = await applied(bundle('web', ns, list(configMap('a'), configMap('b'))));
  expect(await names(ns)).toEqual(['a', 'b']);
  const { stdout } = await succeed(plane.inventory(['list', '--owner', 'bundle/web', '-n', ns]));
  expect(stdout).toContain(web.status.inventory.name);
  await changed(web, { source: list(configMap('a')) });
  expect(await names(ns)).toEqual(['a']);
  await deleted(web);
  expect([await names(ns), await admin.get(ledgerFor(web))]).toEqual([[], undefined]);
});

test("a Template's objects are pruned and deleted, and its generated value outlives a restart", async () => {
  const ns = await tenant(plane);
  const password = secret('db', undefined, { stringData: { password: '${PASSWORD}' } });
  const parameters = [{ name: 'PASSWORD', generate: 'expression', from: '[a-z]{20}' }, { name: 'NAME' }];
  const objects = [password, configMap('${NAME}')];
  const template = object('template.openshift.io/v1', 'Template', 'app', '', { parameters, objects });
  const render = (NAME) => ({ openshiftTemplate: { parameters: { NAME } } });
  const web = await applied(bundle('web', ns, inline(template), { render: render('a') }));
  const { data } = await admin.get(secret('db', ns));
  expect(atob(data.password)).toMatch(/^[a-z]{20}$/);

  await operator.stop();
  operator = await startOperator(proxy, ['--log-level', 'debug']);
  await changed(web, { render: render('b') });
  expect([await names(ns), (await admin.get(secret('db', ns))).data]).toEqual([['b'], data]);
  await deleted(web);
  expect([await names(ns), await admin.get(secret('db', ns))]).toEqual([[], undefined]);
});

test('a ConfigMap source is watched, from before it exists', async () => {
  const ns = await tenant(plane);
  const web = await admin.create(bundle('web', ns, { configMap: { name: 'source' } }, { interval: '1h' }));
  await reaches(admin, web, 'RenderFailed', /ConfigMap .*source does not exist/);
  for (const name of ['a', 'b']) {
    await admin.apply(configMap('source', ns, { data: { 'app.yaml': toYaml([configMap(name)]) } }));
    await eventually(async () => expect(await names(ns)).toEqual([name, 'source']));
  }
  await admin.delete(configMap('source', ns));
  await reaches(admin, web, 'RenderFailed');
  expect(await names(ns)).toEqual(['b']);
});

test('a deleted or edited member is repaired long before the interval', async () => {
  const ns = await tenant(plane);
  await applied(bundle('web', ns, inline(configMap('a'), deployment('api')), { interval: '24h' }));
  await admin.delete(configMap('a', ns));
  await eventually(async () => expect(await names(ns)).toEqual(['a']));
  await admin.patch(deployment('api', ns), { spec: { replicas: 3 } }, 'scale');
  await eventually(async () => (await admin.get(deployment('api', ns))).spec.replicas === 0);
});

test('Bundles at rest cause no write beyond the Lease, whether applied or failing', async () => {
  const [ns, failing] = [await tenant(plane), await tenant(plane, () => [])];
  await applied(bundle('web', ns, inline(configMap('a'), secret('b'), deployment('c')), { interval: '1s' }));
  const refused = await admin.create(bundle('web', failing, inline(configMap('a')), { interval: '1s' }));
  await reaches(admin, refused, 'ApplyFailed');
  await operator.stepsPass(failing, 2);
  proxy.reset();
  await Promise.all([operator.stepsPass(ns, 4), operator.stepsPass(failing, 4)]);
  const writes = proxy.writes().map(({ method, path }) => `${method} ${path}`);
  expect(writes.filter((write) => !write.includes('/leases/'))).toEqual([]);
});

test('prune: false keeps what is dropped until the Bundle is deleted', async () => {
  const ns = await tenant(plane);
  const web = await applied(bundle('web', ns, inline(configMap('a')), { prune: false }));
  await changed(web, { source: inline(configMap('b')) });
  expect(await names(ns)).toEqual(['a', 'b']);
  await deleted(web);
  expect(await names(ns)).toEqual([]);
});

test('an existing object is taken only with adopt: true', async () => {
  const ns = await tenant(plane);
  const { metadata } = await admin.create(configMap('a', ns, { data: { key: 'old' } }));
  const web = await reaches(
    admin,
    await admin.create(bundle('web', ns, inline(configMap('a')))),
    'ApplyFailed',
    /adopt/,
  );
  await changed(web, { adopt: true });
  expect(await admin.get(configMap('a', ns))).toMatchObject({
    metadata: { uid: metadata.uid },
    data: { key: 'value' },
  });
});

test('a suspended Bundle applies nothing, resumes, and can be deleted', async () => {
  const ns = await tenant(plane);
  const web = await applied(bundle('web', ns, inline(configMap('a'))));
  await admin.patch(web, { spec: { suspend: true, source: inline(configMap('b')) } });
  await eventually(async () => (await operator.metric('kube_inventory_bundles{reason="Skipped"}')) === 1);
  expect(await names(ns)).toEqual(['a']);
  await changed(web, { suspend: false });
  expect(await names(ns)).toEqual(['b']);
  await admin.patch(web, { spec: { suspend: true } });
  await deleted(web);
  expect(await names(ns)).toEqual([]);
});

test('a Bundle that is created suspended says so', async () => {
  const ns = await tenant(plane);
  const web = await admin.create(bundle('web', ns, inline(configMap('a')), { suspend: true }));
  await reaches(admin, web, 'Suspended');
  expect((await succeed(plane.kubectl(['get', 'bundles', '-n', ns]))).stdout).toMatch(
    /web +Unknown +Suspended/,
  );
  await deleted(web);
  expect(await names(ns)).toEqual([]);
});

test('with wait, Ready follows the pods, and the old ConfigMap outlasts a rollout that hangs', async () => {
  const ns = await tenant(plane);
  onTestFinished((await startKubelet(plane, { namespace: ns })).stop);
  const version = (tag) => {
    const api = deployment('api', undefined, { spec: { replicas: 1 } });
    api.spec.template.spec.containers[0].image = `example.invalid/app:${tag}`;
    return inline(api, configMap(`for-${tag}`));
  };
  const web = await applied(bundle('web', ns, version('1'), { wait: true }));
  expect((await admin.get(deployment('api', ns))).status.readyReplicas).toBe(1);
  await reaches(admin, await admin.patch(web, { spec: { source: version('hang') } }), 'Progressing', /api/);
  expect(await names(ns)).toEqual(['for-1', 'for-hang']);
  await changed(web, { source: version('2') });
  expect(await names(ns)).toEqual(['for-2']);
});

test('pruneFirst frees the port that a renamed Service needs', async () => {
  const ns = await tenant(plane);
  const spec = { type: 'NodePort', clusterIP: '', ports: [{ port: 80, nodePort: 30080 }] };
  const web = await applied(bundle('web', ns, inline(service('old', undefined, { spec }))));
  const source = inline(service('new', undefined, { spec }));
  const stuck = await reaches(
    admin,
    await admin.patch(web, { spec: { source } }),
    'ApplyFailed',
    /pruneFirst/,
  );
  expect(stuck.status.revision).toBe(web.status.revision);
  expect((await changed(web, { pruneFirst: true })).status.revision).not.toBe(web.status.revision);
  expect((await admin.list('v1', 'Service', ns)).map(({ metadata }) => metadata.name)).toEqual(['new']);
});

test('a Bundle restored from a backup with adopt: true heals, and keeps its generated password', async () => {
  const ns = await tenant(plane);
  const parameters = [{ name: 'PASSWORD', generate: 'expression', from: '[a-z]{20}' }];
  const objects = [secret('db', undefined, { stringData: { password: '${PASSWORD}' } })];
  const source = inline(object('template.openshift.io/v1', 'Template', 'app', '', { parameters, objects }));
  const backup = bundle('web', ns, source, { render: { openshiftTemplate: {} }, adopt: true });
  const lost = await applied(backup);
  const { data, metadata } = await admin.get(secret('db', ns));

  await operator.stop();
  await admin.patch(lost, { metadata: { finalizers: null } });
  await deleted(lost);
  operator = await startOperator(proxy, ['--log-level', 'debug']);
  const restored = await applied(backup);
  expect(await admin.get(secret('db', ns))).toMatchObject({ data, metadata: { uid: metadata.uid } });
  await deleted(restored);
  expect([await admin.get(secret('db', ns)), await admin.get(ledgerFor(lost))]).toEqual([
    undefined,
    undefined,
  ]);
});

test('deletionPolicy: Retain leaves the members running, free for another Bundle', async () => {
  const ns = await tenant(plane);
  const web = await applied(bundle('web', ns, inline(configMap('a')), { deletionPolicy: 'Retain' }));
  const uid = await admin.uid(configMap('a', ns));
  await deleted(web);
  expect(await admin.get(ledgerFor(web))).toBeUndefined();
  await applied(bundle('next', ns, inline(configMap('a')), { adopt: true }));
  expect(await admin.uid(configMap('a', ns))).toBe(uid);
});

test("a refused Secret's value is in no status, Event or log", async () => {
  const ns = await tenant(plane);
  const value = 'a-value-to-withhold';
  const invalid = secret('db', undefined, {
    type: 'kubernetes.io/dockerconfigjson',
    stringData: { '.dockerconfigjson': value },
  });
  const web = await reaches(
    admin,
    await admin.create(bundle('web', ns, inline(invalid))),
    'ApplyFailed',
    /Secret/,
  );
  await operator.stepsPass(ns, 1);
  const events = await eventsAbout(admin, web);
  expect(events).toHaveLength(1);
  const said = JSON.stringify([web.status, events, operator.output]);
  for (const form of [value, btoa(value)]) expect(said).not.toContain(form);
});

test('the endpoints answer, and the metrics and logs tell what happened', async () => {
  const ns = await tenant(plane);
  const created = await operator.metric('kube_inventory_changes_total{action="created"}');
  await applied(bundle('web', ns, inline(configMap('a'), configMap('b'))));
  await eventually(async () => {
    expect(await operator.metric('kube_inventory_changes_total{action="created"}')).toBe(created + 2);
    const line = { level: 'info', msg: 'created', object: { kind: 'ConfigMap', namespace: ns, name: 'a' } };
    expect(operator.logs()).toContainEqual(expect.objectContaining(line));
  });
  expect(await operator.metric('kube_inventory_leader')).toBe(1);
  expect(await operator.metric('kube_inventory_warnings_total')).toBe(0);
  const statuses = ['/healthz', '/readyz', '/other'].map(
    async (path) => (await fetch(operator.url + path)).status,
  );
  expect(await Promise.all(statuses)).toEqual([200, 200, 404]);
});

test('an operator that cannot start exits with the cause', async () => {
  const start = (...flags) => access.inventory(['operator', ...flags]);
  expect(await start('--listen', '8080')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('HOST:PORT'),
  });
  expect(await start('-n', 'default')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"leases"'),
  });
});
