// What a controller's watches save, and what they are never trusted with.
import { expect, test, vi } from 'vitest';
import {
  admin,
  configMap,
  deployment,
  eventually,
  fiveKinds,
  plane,
  restrictedAccount,
  secret,
  testProxy,
} from '../support/index.js';
import { ownerKind, renderSize, testController } from '../support/operator-library.js';
import { ledgerFor, reaches, readyOf, tenant } from '../support/operator.js';

const kind = await ownerKind(admin);
/** Without the watches, and the list of ledgers with which a controller looks for orphans each minute. */
const requests = (proxy) => proxy.seen(({ watch, query }) => !watch && !query.has('labelSelector'));
const intact = (member) => eventually(async () => (await admin.get(member))?.data.key === 'value');
const often = () => ({ intervalMs: 200 });

/** Waits until three resyncs in a row make no request. */
const atRest = (proxy, controller) =>
  eventually(
    async () => {
      proxy.requests.length = 0;
      await controller.steps(3);
      expect(requests(proxy).map(({ method, path }) => `${method} ${path}`)).toEqual([]);
    },
    { timeoutMs: 20_000 },
  );

test('a resync of an unchanged owner renders and makes no request, with an account, sources, wait and status', async () => {
  const site = await kind.apart();
  await restrictedAccount(plane, site.ns, [{ namespace: site.ns }], 'deployer');
  await admin.create(configMap('source', site.ns));
  const proxy = await testProxy();
  const external = { key: 'value', note: 'first' };
  const render = vi.fn(async (_, { read, list, serves, seed }) => {
    const { data } = await read({ apiVersion: 'v1', kind: 'ConfigMap', name: 'source' });
    await Promise.all([list({ apiVersion: 'v1', kind: 'Secret', selector: 'none' }), seed()]);
    await serves({ apiVersion: 'v1', kind: 'None' });
    return [
      ...fiveKinds(10),
      configMap('copy', undefined, { data: { key: external.key, source: data.key } }),
    ];
  });
  const controller = await testController(proxy, site, {
    render,
    settings: () => ({ ...often(), wait: true, serviceAccountName: 'deployer' }),
    status: ({ members }) => ({ fields: { members: members.length, note: external.note } }),
  });
  const owner = await reaches(admin, await site.create('w'), 'Applied');
  await atRest(proxy, controller);
  render.mockClear();
  await controller.steps(3);
  expect(render.mock.calls.length).toBeGreaterThanOrEqual(2);
  expect(controller.seen('step').at(-1).outcome.changes).toHaveLength(11);

  // No watch shows any of these, or wakes the owner for them.
  external.key = 'changed';
  await eventually(async () => (await admin.get(configMap('copy', site.ns))).data.key === 'changed');
  await atRest(proxy, controller);
  external.note = 'second';
  await eventually(async () => (await admin.get(owner)).status.note === 'second');
  await atRest(proxy, controller);
  await admin.delete(ledgerFor(owner));
  await eventually(async () => (await admin.get(ledgerFor(owner))) !== undefined, { timeoutMs: 20_000 });
});

test('a resync makes no request with only the rights that the docs list', async () => {
  const site = await kind.apart();
  const apiGroups = [site.type.apiVersion.split('/')[0]];
  const account = await restrictedAccount(plane, site.ledgerNamespace, [
    { apiGroups, resources: ['widgets'], verbs: ['get', 'list', 'watch', 'patch'] },
    { apiGroups, resources: ['widgets/status'], verbs: ['patch'] },
    { apiGroups: [''], resources: ['secrets'], verbs: ['get', 'list', 'watch', 'create', 'patch', 'delete'] },
    {
      ...{ namespace: site.ledgerNamespace, apiGroups: [''], resources: ['configmaps'] },
      verbs: ['get', 'list', 'watch', 'create', 'update', 'delete'],
    },
  ]);
  const proxy = await testProxy(account);
  const controller = await testController(proxy, site, { render: () => [secret('a')], settings: often });
  const owner = await reaches(admin, await site.create('w'), 'Applied');
  await atRest(proxy, controller);
  await admin.delete(owner);
  await admin.gone(owner);
  expect(controller.seen('warning')).toEqual([]);
});

test('while a watch is broken, or refused, every resync reads the cluster', async () => {
  const site = await kind.apart();
  const proxy = await testProxy();
  const controller = await testController(proxy, site, { render: () => [configMap('a')], settings: often });
  await reaches(admin, await site.create('w'), 'Applied');
  await atRest(proxy, controller);
  proxy.rule({ match: { watch: true, path: '/configmaps' }, respond: { status: 403 } });
  proxy.disconnect();
  await admin.patch(configMap('a', site.ns), { data: { key: 'edited' } });
  await intact(configMap('a', site.ns));
  proxy.requests.length = 0;
  await controller.steps(4);
  expect(proxy.seen({ path: '/configmaps/a' }).length).toBeGreaterThanOrEqual(3);
});

test("a tenant gets nothing from the operator's watches that its account may not read", async () => {
  const ns = await tenant(plane);
  const hidden = await admin.create(configMap('hidden', await admin.namespace()));
  const site = await kind.apart();
  const render = async (owner, { read }) => {
    const { data } = await read({ apiVersion: 'v1', kind: 'ConfigMap', ...hidden.metadata });
    return renderSize({ ...owner, spec: { size: data.key } });
  };
  await testController(plane, site, { render, settings: ({ spec }) => ({ ...often(), ...spec }) });
  await reaches(admin, await site.create('trusted'), 'Applied');
  const owner = await site.create('tenant', {
    metadata: { namespace: ns },
    spec: { serviceAccountName: 'deployer' },
  });
  await reaches(admin, owner, 'RenderFailed', /forbidden/);
});

test('drift of one member among many reads that member alone, and a foreign label costs nothing', async () => {
  const site = await kind.apart();
  const proxy = await testProxy();
  const members = Array.from({ length: 60 }, (_, index) => configMap(`m${index}`, site.ns));
  const controller = await testController(proxy, site, { render: () => members });
  await reaches(admin, await site.create('w'), 'Applied');
  await controller.settled();

  proxy.reset();
  for (const member of members.slice(0, 10))
    await admin.patch(member, { metadata: { labels: { foreign: 'yes' } } });
  await controller.settled();
  expect(requests(proxy)).toEqual([]);

  const steps = controller.seen('step').length;
  await admin.patch(members[20], { data: { key: 'edited' } });
  await intact(members[20]);
  await controller.settled();
  expect(controller.seen('step').length - steps).toBe(1);

  // This edit comes between the repair and the end of its step.
  const edit = () => admin.patch(members[20], { data: { key: 'again' } });
  const race = proxy.rule({ match: { write: true, path: /m20$/ }, times: 1, after: edit });
  await edit();
  await eventually(() => race.hits === 1 && proxy.seen({ write: true, path: /m20$/ }).length === 3);
  await intact(members[20]);
  await admin.delete(members[30]);
  await intact(members[30]);
  await controller.settled();
  const asked = requests(proxy).filter(({ path }) => path.includes(`${site.ns}/configmaps`));
  expect([...new Set(asked.map(({ path }) => path.split('/').at(-1)))]).toEqual(['m20', 'm30']);
});

test("the echo of an owner's own writes does not go ahead of the owners that have had no step", async () => {
  const site = await kind.apart();
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  for (const name of names) await site.create(name);
  const render = ({ metadata }) => [deployment(metadata.name)];
  const controller = await testController(plane, site, { render }, { concurrency: 1 });
  await controller.settled();
  const first = controller.seen('step').slice(0, names.length);
  expect(first.map(({ owner }) => owner.name).sort()).toEqual(names);
});

test('a fight slows down and Ready names the other controller, while other drift is still repaired', async () => {
  const site = await kind.apart();
  const [contested, other] = [configMap('contested', site.ns), configMap('other', site.ns)];
  const controller = await testController(plane, site, { render: () => [contested, other] });
  const owner = await reaches(admin, await site.create('w'), 'Applied');
  const undo = () => admin.apply({ ...contested, data: { key: 'theirs' } }, 'rival');
  for (let round = 0; round < 10; round++) {
    await undo();
    await intact(contested);
  }
  await reaches(admin, owner, 'Applied', /"rival" keeps changing ConfigMap \S+contested/);
  // It asks to be called again when the pause, which is over a second by now, and ten quiet seconds have passed.
  const repair = controller
    .seen('step')
    .findLast(({ outcome }) => outcome.changes.some(({ reason }) => reason === 'drifted'));
  expect(repair.outcome.requeueAfterMs).toBeGreaterThan(11_000);

  await admin.delete(other);
  await intact(other);
  await eventually(async () => readyOf(await admin.get(owner)).message === '2 objects applied');
});
