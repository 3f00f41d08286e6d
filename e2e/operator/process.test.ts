// runOperator: the probes, logs, metrics and signals around the controllers.
import { Counter, collectDefaultMetrics, Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler, runOperator, Stalled } from '../../src/operator/index.js';
import {
  admin,
  clusterRole,
  configMap,
  eventually,
  object,
  plane,
  testProxy,
  unique,
} from '../support/index.js';
import { ownerKind, renderSize, testProgram } from '../support/operator-library.js';
import { reaches } from '../support/operator.js';

const kind = await ownerKind(admin);
const leaseOf = ({ ledgerNamespace }) =>
  object('coordination.k8s.io/v1', 'Lease', 'db-operator', ledgerNamespace);

function start(site, { render = renderSize, others = [], via = plane, ...options } = {}) {
  const [cluster, abort, lines] = [connect(via.kubeConfig), new AbortController(), []];
  const logAt = (level) => [level, (fields, msg) => lines.push({ level, ...fields, msg })];
  const reconcile = createReconciler(cluster, { ledgerNamespace: site.ledgerNamespace, render });
  const running = runOperator(cluster, {
    name: 'db-operator',
    namespace: site.ledgerNamespace,
    listen: '127.0.0.1:0',
    signal: abort.signal,
    leaseDurationMs: 6000,
    logger: Object.fromEntries(['debug', 'info', 'warn', 'error'].map(logAt)),
    controllers: [site.type, ...others].map((type) => ({ ...type, reconcile })),
    ...options,
  });
  const stop = () => (abort.abort(), running);
  onTestFinished(() => stop().catch(() => {}));
  const get = async (path) =>
    fetch(`http://127.0.0.1:${await eventually(() => lines[0].listen.port)}${path}`);
  const metrics = async () => (await get('/metrics')).text();
  return { running, stop, lines, get, metrics };
}

test('the gauge follows each owner of each controller, and forgets one that is gone', async () => {
  const site = await kind.apart();
  const { selector } = site.type;
  const role = await admin.create(clusterRole(unique('owner'), { metadata: { labels: { [selector]: '' } } }));
  const render = ({ metadata: { name } }) =>
    name === 'bad' ? Promise.reject(new Stalled('no')) : [configMap(name, site.ns)];
  const operator = start(site, {
    render,
    others: [{ apiVersion: role.apiVersion, kind: role.kind, selector }],
  });
  const [good] = [await site.create('good'), await site.create('bad')];
  const gauge = async () => (await operator.metrics()).match(/(?<=^kube_inventory_owner_ready)\{.*/gm).sort();
  const series = [
    `{kind="ClusterRole",namespace="",name="${role.metadata.name}"} 1`,
    `{kind="Widget",namespace="${site.ns}",name="bad"} 0`,
    `{kind="Widget",namespace="${site.ns}",name="good"} 1`,
  ];
  await eventually(async () => expect(await gauge()).toEqual(series));
  expect(operator.lines).toContainEqual(
    expect.objectContaining({ msg: 'created', widget: { namespace: site.ns, name: 'good' } }),
  );
  await Promise.all([admin.delete(good), admin.delete(role)]);
  await eventually(async () => expect(await gauge()).toEqual([series[1]]));
});

test('it is ready only once it leads or stands by, and a standby takes over when the leader stops', async () => {
  const site = await kind.apart();
  const leader = start(site);
  await eventually(async () => (await leader.metrics()).includes('kube_inventory_leader 1'));
  // At the same address, two controllers of one process would share the Lease.
  const standby = start(site, { via: await testProxy() });
  await eventually(async () => (await standby.get('/readyz')).ok);
  expect(await standby.metrics()).toContain('kube_inventory_leader 0');
  await leader.stop();
  await expect(leader.get('/healthz')).rejects.toThrow();
  await reaches(admin, await site.create('w'), 'Applied');
  expect(await standby.metrics()).toContain('kube_inventory_leader 1');
});

test('a controller that cannot start keeps it from being ready, then stops the others and frees the Lease', async () => {
  const site = await kind.apart();
  const listeners = process.listenerCount('SIGTERM');
  const operator = start(site, { others: [{ apiVersion: 'example.com/v1', kind: 'Missing' }] });
  expect([(await operator.get('/healthz')).status, (await operator.get('/readyz')).status]).toEqual([
    200, 503,
  ]);
  await expect(operator.running).rejects.toThrow(/Missing/);
  expect((await admin.get(leaseOf(site))).spec.holderIdentity).toBe('');
  expect(process.listenerCount('SIGTERM')).toBe(listeners);
});

test("an author's metrics are served too, and none comes twice", async () => {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  new Counter({ name: 'failovers_total', help: 'Failovers', registers: [registry] }).inc();
  const text = await start(await kind.apart(), { registry }).metrics();
  expect(text).toMatch(/^failovers_total 1$/m);
  const names = text.match(/(?<=^# TYPE )\w+/gm);
  expect(names).toEqual([...new Set(names)]);
  expect(names).toContain('kube_inventory_leader');
});

test.each([
  [{ listen: '8080' }, /HOST:PORT/],
  [{ name: 'Db Operator' }, /name must be/],
  [{ namespace: undefined }, /namespace must be/],
  [{ controllers: [] }, /at least one/],
])('it refuses %j', async (options, message) => {
  await expect(start(kind, options).running).rejects.toThrow(message);
});

test('as a process, it logs JSON, and on SIGTERM frees the Lease and exits 0', async () => {
  const site = await kind.apart();
  const source = `
    import { connect } from 'kube-inventory';
    import { createReconciler, runOperator } from 'kube-inventory/operator';
    const [cluster, namespace] = [connect(), '${site.ledgerNamespace}'];
    const reconcile = createReconciler(cluster, { ledgerNamespace: namespace, render: () => [] });
    const controllers = [{ ...${JSON.stringify(site.type)}, reconcile }];
    await runOperator(cluster, { name: 'db-operator', namespace, listen: '127.0.0.1:0', controllers });`;
  const operator = await testProgram(plane, source, []);
  await reaches(admin, await site.create('w'), 'Applied');
  const { code, stderr } = await operator.kill('SIGTERM');
  const messages = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).msg);
  expect([code, messages[0], messages[1], messages.at(-1)]).toEqual([0, 'starting', 'leading', 'stopped']);
  expect((await admin.get(leaseOf(site))).spec.holderIdentity).toBe('');
});

test('the Lease is freed although a late renewal arrives during its release', async () => {
  const [site, proxy] = [await kind.apart(), await testProxy()];
  const operator = start(site, { via: proxy });
  await eventually(async () => (await operator.get('/readyz')).ok);
  const renew = () => admin.patch(leaseOf(site), { spec: { leaseDurationSeconds: 7 } });
  proxy.rule({ match: ({ body }) => body.includes('"holderIdentity":""'), nth: 1, before: renew });
  await operator.stop();
  expect((await admin.get(leaseOf(site))).spec).toMatchObject({
    holderIdentity: '',
    leaseDurationSeconds: 7,
  });
});
