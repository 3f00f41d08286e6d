import { expect, onTestFinished, test } from 'vitest';
import { configMap, eventually, ownPlane, testProxy } from '../support/index.js';
import { bundle, inline, installOperator, ledgerFor, OPERATOR_NAMESPACE } from '../support/operator.js';
import { reaches, startOperator, tenant } from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;
const access = await installOperator(plane);

async function start(through = access, ...flags) {
  const operator = await startOperator(through, ['--lease-ttl', '6s', '--lock-ttl', '5s', ...flags]);
  onTestFinished(async () => void (await operator.stop()));
  return operator;
}
const members = async (ns) => (await admin.list('v1', 'ConfigMap', ns)).filter(({ data }) => data.key);
const leases = () => admin.list('coordination.k8s.io/v1', 'Lease', OPERATOR_NAMESPACE);

test('SIGTERM frees the Lease, and a Bundle deleted while no operator runs is cleaned up by the next', async () => {
  const ns = await tenant(plane);
  const first = await start();
  const web = await reaches(admin, await admin.create(bundle('web', ns, inline(configMap('a')))), 'Applied');
  expect((await first.stop()).code).toBe(0);
  expect((await leases())[0].spec.holderIdentity).toBe('');

  await admin.delete(web);
  expect(await members(ns)).toHaveLength(1);
  await start();
  await admin.gone(web);
  expect([await members(ns), await admin.get(ledgerFor(web))]).toEqual([[], undefined]);
});

test('when the leader is killed mid-apply, the standby takes over and prunes what it had created', async () => {
  const ns = await tenant(plane);
  const proxy = await testProxy(access);
  const leader = await start(proxy);
  const standby = await start();
  expect([
    await standby.metric('kube_inventory_leader'),
    (await fetch(`${standby.url}/readyz`)).status,
  ]).toEqual([0, 200]);

  const match = { write: true, path: `/namespaces/${ns}/configmaps` };
  proxy.rule({ match, nth: 5, after: () => leader.kill(), fault: 'lose-reply' });
  const many = Array.from({ length: 200 }, (_, index) => configMap(`old-${index}`));
  const web = await admin.create(bundle('web', ns, inline(...many)));
  await eventually(() => leader.child.signalCode === 'SIGKILL');
  await admin.patch(web, { spec: { source: inline(configMap('new')) } });
  expect((await members(ns)).length).toSatisfy((count) => count > 0 && count < 200);

  const applied = await reaches(admin, web, 'Applied');
  expect((await members(ns)).map(({ metadata }) => metadata.name)).toEqual(['new']);
  await admin.delete(web);
  await admin.gone(web);
  expect([await members(ns), await admin.get(ledgerFor(applied))]).toEqual([[], undefined]);
});

test('selectors split Bundles between operators, and a Bundle can move from one to the other', async () => {
  const ns = await tenant(plane);
  const [a, b] = [await start(access, '--selector', 'shard=a'), await start(access, '--selector', 'shard=b')];
  expect((await leases()).filter(({ spec }) => spec.holderIdentity)).toHaveLength(2);
  const counts = () => Promise.all([a, b].map((operator) => operator.metric('kube_inventory_bundles')));

  const web = await admin.create(bundle('web', ns, inline(configMap('a'))));
  await reaches(admin, await admin.patch(web, { metadata: { labels: { shard: 'a' } } }), 'Applied');
  await eventually(async () => expect(await counts()).toEqual([1, 0]));
  const before = await members(ns);
  await admin.patch(web, { metadata: { labels: { shard: 'b' } } });
  await eventually(async () => expect(await counts()).toEqual([0, 1]));
  expect(await members(ns)).toEqual(before);
});
