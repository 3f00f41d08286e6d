// ownerReferences, and taking over what an earlier operator or an earlier owner made.
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import { admin, clusterRole, configMap, deployment, eventually, ledgerOf, plane } from '../support/index.js';
import { secret, service, serviceAccount, testProxy, unique } from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';

const KEEP = { metadata: { annotations: { 'kube-inventory.dev/keep': 'true' } } };
const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }, controller = true) => ({
  apiVersion,
  kind,
  name,
  uid,
  controller,
});
const ownedBy = (owner, extra = {}) => ({ metadata: { ownerReferences: [referenceTo(owner)], ...extra } });
const ownersOf = async (object) =>
  ((await admin.get(object)).metadata.ownerReferences ?? []).map(({ uid }) => uid);

/** The owner is of a built-in kind, since the garbage collector takes half a minute to learn of a new one. */
async function openSite() {
  const [ledgerNamespace, ns] = [await admin.namespace('ledgers'), await admin.namespace()];
  const owner = await admin.create(serviceAccount('shop', ns));
  const step = (objects, settings = {}, { of = owner, via = plane } = {}) => {
    const render = typeof objects === 'function' ? objects : () => objects;
    return createReconciler(connect(via.kubeConfig), {
      ledgerNamespace,
      render,
      settings: () => settings,
      lockTtlMs: 2000,
    })(of);
  };
  const finish = (...args) => eventually(async () => !(await step(...args)).requeueAfterMs);
  /** Resolves once the garbage collector has dealt with the owner's deletion. */
  const witness = async () => {
    const dependent = await admin.create(configMap(unique('witness'), ns, ownedBy(owner)));
    return () => admin.gone(dependent);
  };
  return { ledgerNamespace, ns, owner, step, finish, witness };
}

test('members point at their owner where that is legal, and are deleted with it', async () => {
  const { ns, owner, step, finish } = await openSite();
  const objects = [
    configMap('near', ns),
    configMap('far', await admin.namespace()),
    clusterRole(unique('global')),
  ];
  const settings = { ownerReferences: true };
  await step(objects, settings);
  expect(await Promise.all(objects.map(ownersOf))).toEqual([[owner.metadata.uid], [], []]);
  await admin.patch(objects[0], { data: { key: 'drifted' } });
  await admin.delete(owner);
  await finish(objects, settings);
  expect(await Promise.all(objects.map((object) => admin.get(object)))).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test.each([
  ['kept, with the setting', () => KEEP, { ownerReferences: true }],
  ['retained, with the setting', () => ({}), { ownerReferences: true, retain: true }],
  ['kept, with a reference in its manifest', (owner) => ownedBy(owner, KEEP.metadata), {}],
  ['retained, with a reference in its manifest', ownedBy, { retain: true }],
])('a member that is %s survives the garbage collector', async (_, extra, settings) => {
  const { ns, owner, step, finish, witness } = await openSite();
  const member = configMap('data', ns, extra(owner));
  await step([member], settings);
  const collected = await witness();
  await admin.delete(owner);
  await finish([member], settings);
  await collected();
  expect(await ownersOf(member)).toEqual([]);
});

test.each([
  ['at once', async () => {}],
  [
    'after the garbage collector has finished',
    (owner) => eventually(async () => !(await admin.get(owner)).metadata.finalizers.includes('orphan')),
  ],
])('a delete with --cascade=orphan releases every member, if the operator looks %s', async (_, pause) => {
  const { ns, owner, step, finish } = await openSite();
  const objects = [configMap('near', ns), clusterRole(unique('global'))];
  const settings = { ownerReferences: true };
  const { inventory } = await step(objects, settings);
  await admin.request('DELETE', await admin.path(owner), { propagationPolicy: 'Orphan' });
  await pause(owner);
  await finish(objects, settings);
  await admin.gone(owner);
  for (const object of objects) expect((await admin.get(object)).metadata.annotations).toBeUndefined();
  expect(await admin.get(ledgerOf(inventory.name, inventory.namespace))).toBeUndefined();
});

test('a delete with --cascade=orphan that the operator missed releases a member that is never updated', async () => {
  const { ns, owner, step, finish } = await openSite();
  const objects = [secret('db', ns, { metadata: { annotations: { 'kube-inventory.dev/once': 'true' } } })];
  const settings = { ownerReferences: true };
  await step(objects, settings);
  await step(objects, settings);
  await admin.request('DELETE', await admin.path(owner), { propagationPolicy: 'Orphan' });
  await eventually(async () => !(await admin.get(owner)).metadata.finalizers.includes('orphan'));
  await finish(objects, settings);
  await admin.gone(owner);
  expect(await ownersOf(objects[0])).toEqual([]);
});

test('drift of a kept member is not taken for a delete with --cascade=orphan', async () => {
  const { ns, owner, step, finish } = await openSite();
  const objects = [configMap('kept', ns, KEEP), clusterRole(unique('global'))];
  await step(objects, { ownerReferences: true });
  await admin.patch(objects[0], { data: { key: 'drifted' } });
  await admin.delete(owner);
  await finish(objects, { ownerReferences: true });
  expect(await admin.get(objects[1])).toBeUndefined();
});

test('a reference across namespaces is refused', async () => {
  const { owner, step } = await openSite();
  const member = configMap('far', await admin.namespace(), ownedBy(owner));
  const { conditions } = await step([member]);
  expect(conditions).toMatchObject([
    { reason: 'ApplyFailed', message: expect.stringContaining('namespace') },
  ]);
  expect(await admin.get(member)).toBeUndefined();
});

test('adopt refuses an object that something else controls, and takes one that its own owner does', async () => {
  const { ns, owner, step } = await openSite();
  const other = await admin.create(serviceAccount('other', ns));
  const theirs = await admin.create(configMap('theirs', ns, ownedBy(other)));
  await admin.create(configMap('ours', ns, ownedBy(owner)));
  const refused = await step([configMap('theirs')], { adopt: true });
  expect(refused.conditions[0].message).toMatch(/ServiceAccount \S*other/);
  expect(await admin.get(theirs)).toEqual(theirs);
  expect((await step([configMap('ours')], { adopt: true })).changes).toMatchObject([{ action: 'adopted' }]);
});

test("an earlier operator's objects are taken over once: none is recreated or restarted, and stale ones go", async () => {
  const { ns, owner, step } = await openSite();
  const kubelet = await startKubelet(plane, { namespace: ns });
  onTestFinished(kubelet.stop);
  const app = deployment('app', ns, { spec: { replicas: 1 } });
  const selected = { metadata: { labels: { app: 'shop' } } };
  const earlier = (object, extra) =>
    admin.apply({ ...object, metadata: { ...object.metadata, ...extra.metadata } }, 'pepr');
  const running = await earlier(app, ownedBy(owner));
  const settings = await earlier(
    configMap('settings', ns, { data: { key: 'value', dropped: 'soon' } }),
    ownedBy(owner),
  );
  const stale = [
    await earlier(configMap('stale', ns), ownedBy(owner)),
    await earlier(configMap('labelled', ns), selected),
  ];
  const other = await admin.create(serviceAccount('other', ns));
  const strangers = [
    await earlier(configMap('unrelated', ns), {}),
    await earlier(configMap('controlled', ns), ownedBy(other, selected.metadata)),
    await earlier(secret('other-kind', ns), ownedBy(owner)),
  ];
  await eventually(() => kubelet.started.length === 1);

  const adoptLegacy = { kinds: ['Deployment', 'ConfigMap'], selector: 'app=shop', fieldManagers: ['pepr'] };
  const replace = () =>
    step([app, configMap('settings')], { adoptLegacy, ownerReferences: true, wait: true });
  await eventually(async () => expect((await replace()).conditions[0]).toMatchObject({ reason: 'Applied' }));
  expect([await admin.uid(app), await admin.uid(settings)]).toEqual([
    running.metadata.uid,
    settings.metadata.uid,
  ]);
  expect((await admin.get(settings)).data).toEqual({ key: 'value' });
  expect([await ownersOf(app), kubelet.started.length]).toEqual([[owner.metadata.uid], 1]);
  expect(await admin.list('apps/v1', 'ReplicaSet', ns)).toHaveLength(1);
  for (const object of stale) expect(await admin.get(object)).toBeUndefined();
  for (const object of strangers) expect(await admin.get(object)).toEqual(object);

  const later = await earlier(configMap('later', ns), selected);
  await replace();
  expect(await admin.get(later)).toEqual(later);
});

test('a field that an earlier operator set with create and update goes, and what the server filled in stays', async () => {
  const { ns, owner, step } = await openSite();
  const labelled = ownedBy(owner, { labels: { dropped: 'soon' } });
  const before = await admin.create(service('front', ns, labelled));
  const adoptLegacy = { kinds: ['svc'], fieldManagers: ['by-hand'] };
  expect((await step([service('front')], { adoptLegacy })).conditions[0].reason).toBe('Applied');
  const { metadata, spec } = await admin.get(before);
  expect([metadata.uid, metadata.labels, spec]).toEqual([before.metadata.uid, undefined, before.spec]);
});

test('adoptLegacy with an unknown kind says so, and applies nothing', async () => {
  const { ns, step } = await openSite();
  const { conditions } = await step([configMap('a')], { adoptLegacy: { kinds: ['Deploymnet'] } });
  expect(conditions[0].message).toContain('Deploymnet');
  expect(await admin.get(configMap('a', ns))).toBeUndefined();
});

test("a restored owner with adopt takes its predecessor's members and seed, even if killed at any write", async () => {
  const { ledgerNamespace, ns, owner, step } = await openSite();
  const render = async (_, { seed }) => [
    secret('db', ns, { stringData: { password: (await seed()).toString('hex') } }),
  ];
  await step(async (...args) => [...(await render(...args)), configMap('stale')]);
  const before = await admin.get(secret('db', ns));
  const proxy = await testProxy();

  let current = owner;
  for (let nth = 1, killed = true; killed; nth++) {
    await admin.patch(current, { metadata: { finalizers: null } });
    await admin.delete(current);
    current = await admin.create(serviceAccount('shop', ns));
    proxy.reset();
    const die = () => proxy.rule({ respond: { status: 403 } });
    const kill = proxy.rule({ match: { write: true }, nth, after: die, fault: 'lose-reply' });
    await step(render, { adopt: true }, { of: current, via: proxy });
    killed = kill.hits > 0;
    // Stands for the time in which a lock would expire.
    for (const ledger of await admin.list('v1', 'ConfigMap', ledgerNamespace, 'kube-inventory.dev/ledger'))
      await admin.patch(ledger, { data: { lock: null } });

    const { conditions, inventory } = await step(render, { adopt: true }, { of: current });
    expect(conditions[0].message, `after write ${nth}`).toBe('1 object applied');
    expect(await admin.get(before)).toMatchObject({
      data: before.data,
      metadata: { uid: before.metadata.uid },
    });
    const ledgers = await admin.list('v1', 'ConfigMap', ledgerNamespace, 'kube-inventory.dev/ledger');
    expect(ledgers.map(({ metadata }) => metadata.name)).toEqual([`inventory.${inventory.name}`]);
  }
  expect(await admin.get(configMap('stale', ns))).toBeUndefined();
});
