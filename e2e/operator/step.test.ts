import { expect, test, vi } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import { admin, clusterRole, configMap, eventually, ledgerOf, object } from '../support/index.js';
import { plane, succeed, testProxy, unique } from '../support/index.js';
import { ownerKind, renderSize } from '../support/operator-library.js';
import { eventsAbout, FINALIZER, readyOf, warningsAbout } from '../support/operator.js';

const kind = await ownerKind(admin);
const { ns, ledgerNamespace } = kind;
const reconciler = (hooks = {}, access = plane) =>
  createReconciler(connect(access.kubeConfig), { ledgerNamespace, render: renderSize, ...hooks });
const create = (extra?) => kind.create(unique('w'), extra);
const memberOf = (owner) => configMap(owner.metadata.name, ns);
const ledgerIn = ({ inventory }) => ledgerOf(inventory.name, inventory.namespace);
const fail = (message) => () => Promise.reject(new Error(message));

test('the finalizer comes before any other write, and goes after the ledger', async () => {
  const proxy = await testProxy();
  const render = vi.fn(renderSize);
  const reconcile = reconciler({ render }, proxy);
  const owner = await create();
  const outcome = await reconcile(owner);
  expect(proxy.writes()[0].body).toContain(FINALIZER);
  expect(outcome).toMatchObject({
    requeueAfterMs: 300_000,
    conditions: [{ status: 'True', reason: 'Applied' }],
  });
  expect((await admin.get(owner)).status).toEqual({
    observedGeneration: 1,
    inventory: outcome.inventory,
    conditions: outcome.conditions,
  });
  const ledger = await admin.get(ledgerIn(outcome));
  expect(JSON.parse(ledger.data.owner).uid).toBe(owner.metadata.uid);
  expect(ledger.metadata.ownerReferences).toBeUndefined();

  await admin.delete(owner);
  proxy.reset();
  expect((await reconcile(owner)).requeueAfterMs).toBeUndefined();
  const [ledgerWrite, ownerWrite] = proxy.writes().slice(-2);
  expect([ledgerWrite.method, ledgerWrite.path]).toEqual(['DELETE', await admin.path(ledger)]);
  expect(ownerWrite.path).toBe(await admin.path(owner));
  expect([await admin.get(owner), await admin.get(memberOf(owner))]).toEqual([undefined, undefined]);
  expect(render).toHaveBeenCalledTimes(1);
});

test("other controllers' finalizers and conditions survive, even if they arrive mid-step", async () => {
  const proxy = await testProxy();
  const owner = await create();
  const theirs = { type: 'Theirs', status: 'True' };
  const addFinalizer = () => admin.patch(owner, { metadata: { finalizers: ['example.com/theirs'] } });
  const addCondition = () => admin.patch(owner, { status: { conditions: [theirs] } }, 'status');
  proxy.rule({ match: { write: true }, nth: 1, before: addFinalizer });
  proxy.rule({ match: { path: /status$/ }, nth: 1, before: addCondition });
  const reconcile = reconciler({}, proxy);
  await reconcile(owner);
  expect((await admin.get(owner)).status.conditions).toMatchObject([theirs, { reason: 'Applied' }]);
  await admin.delete(owner);
  await reconcile(owner);
  expect((await admin.get(owner)).metadata.finalizers).toEqual(['example.com/theirs']);
  expect(await admin.get(memberOf(owner))).toBeUndefined();
});

test('an unchanged step writes nothing, in a new process too', async () => {
  const owner = await create();
  await reconciler()(owner);
  const proxy = await testProxy();
  expect((await reconciler({}, proxy)(owner)).conditions[0].reason).toBe('Applied');
  expect(proxy.writes()).toEqual([]);
});

test('a failed render prunes nothing, backs off, and is one Event however often it repeats', async () => {
  const owner = await create();
  await reconciler()(owner);
  const proxy = await testProxy();
  const reconcile = reconciler({ render: fail('no such branch') }, proxy);
  const first = await reconcile(owner);
  proxy.reset();
  await reconcile(owner);
  const third = await reconcile(owner);
  await reconciler({ render: fail('no such branch') }, proxy)(owner);
  expect(proxy.writes()).toEqual([]);
  expect(third.requeueAfterMs).toBeGreaterThan(2 * first.requeueAfterMs);
  expect(readyOf(await admin.get(owner))).toMatchObject({ status: 'False', reason: 'RenderFailed' });
  expect(await warningsAbout(admin, owner)).toMatchObject([{ type: 'Warning', message: 'no such branch' }]);
  expect(await admin.get(memberOf(owner))).toBeDefined();
});

test('a failure whose words differ each time is a few Events, not one a step', async () => {
  const owner = await create();
  const reconcile = reconciler({ render: () => Promise.reject(new Error(unique('request'))) });
  for (let count = 0; count < 8; count++) await reconcile(owner);
  expect(await eventsAbout(admin, owner)).toHaveLength(5);
});

test.each([[[]], [undefined], [{ items: 1 }]])('a render that gives %j prunes nothing', async (rendered) => {
  const owner = await create();
  await reconciler()(owner);
  expect((await reconciler({ render: () => rendered })(owner)).conditions[0].reason).toBe('RenderFailed');
  expect(await admin.get(memberOf(owner))).toBeDefined();
});

test('an empty render is Applied for an owner with no members, and prunes under allowEmpty', async () => {
  const owner = await create();
  expect((await reconciler({ render: () => [] })(owner)).conditions[0].reason).toBe('Applied');
  await reconciler()(owner);
  await reconciler({ render: () => [], settings: () => ({ allowEmpty: true }) })(owner);
  expect(await admin.get(memberOf(owner))).toBeUndefined();
});

test("a step does not wait for a member's finalizer, and names it", async () => {
  const owner = await create();
  const reconcile = reconciler();
  const outcome = await reconcile(owner);
  await admin.patch(memberOf(owner), { metadata: { finalizers: ['example.com/slow'] } });
  await admin.delete(owner);
  const waiting = await reconcile(owner);
  expect(waiting.conditions).toMatchObject([
    { reason: 'Deleting', message: expect.stringContaining('example.com/slow') },
  ]);
  expect(waiting.requeueAfterMs).toBeLessThan(1000);
  expect(await admin.get(ledgerIn(outcome))).toBeDefined();
  await admin.patch(memberOf(owner), { metadata: { finalizers: null } });
  await reconcile(owner);
  expect(await admin.get(owner)).toBeUndefined();
});

test("a step does not wait for another run's lock", async () => {
  const owner = await create();
  const reconcile = reconciler();
  const ledger = ledgerIn(await reconcile(owner));
  const lock = { id: 'other', holder: 'elsewhere', ttlMs: 600_000, beat: 1, since: '2020-01-01T00:00:00Z' };
  await admin.patch(ledger, { data: { lock: JSON.stringify(lock) } });
  await admin.patch(owner, { spec: { size: 2 } });
  const outcome = await reconcile(owner);
  expect(outcome).toMatchObject({
    error: undefined,
    conditions: [{ status: 'Unknown', reason: 'Progressing' }],
  });
  const { resourceVersion } = (await admin.get(owner)).metadata;
  await reconcile(owner);
  expect((await admin.get(owner)).metadata.resourceVersion).toBe(resourceVersion);
  await admin.patch(ledger, { data: { lock: null } });
  await reconcile(owner);
  expect((await admin.get(memberOf(owner))).data.size).toBe('2');
});

test('objects that the render applied itself are recorded untouched, pruned and deleted', async () => {
  const owner = await create();
  const [first, second] = [
    await admin.create(configMap(unique('a'), ns)),
    await admin.create(clusterRole(unique('b'))),
  ];
  let record = [first, second];
  const reconcile = reconciler({ render: () => ({ record }) });
  expect((await reconcile(owner)).changes.map(({ action }) => action)).toEqual(['recorded', 'recorded']);
  expect(await admin.get(first)).toEqual(first);
  record = [second];
  await reconcile(owner);
  expect(await admin.get(first)).toBeUndefined();
  await admin.delete(owner);
  await reconcile(owner);
  expect(await admin.get(second)).toBeUndefined();
});

test('an owner that went without its finalizer is reported, and its namesake gets none of its members', async () => {
  const old = await create();
  const reconcile = reconciler();
  const { inventory } = await reconcile(old);
  const uid = await admin.uid(memberOf(old));
  await admin.patch(old, { metadata: { finalizers: null } });
  await admin.delete(old);
  const namesake = await kind.create(old.metadata.name);

  const stale = await reconcile(old);
  expect(stale.warnings).toEqual([
    expect.stringContaining(`inventory delete ${inventory.name} -n ${ledgerNamespace}`),
  ]);
  expect((await admin.get(namesake)).metadata.finalizers).toBeUndefined();
  const refused = await reconcile(namesake);
  expect(refused.conditions).toMatchObject([
    { reason: 'ApplyFailed', message: expect.stringContaining(inventory.name) },
  ]);
  expect(await admin.uid(memberOf(old))).toBe(uid);

  await succeed(plane.inventory(['delete', inventory.name, '-n', ledgerNamespace]));
  expect((await reconcile(namesake)).conditions[0].reason).toBe('Applied');
});

test('nothing is applied for an owner that was cleaned up while it rendered', async () => {
  const owner = await create();
  const render = async (rendered) => {
    await eventually(async () => readyOf(await admin.get(owner))?.reason === 'Progressing');
    await admin.delete(owner);
    await reconciler()(owner);
    return renderSize(rendered);
  };
  const outcome = await reconciler({ render })(owner);
  expect([await admin.get(memberOf(owner)), await admin.get(ledgerIn(outcome))]).toEqual([
    undefined,
    undefined,
  ]);
});

test('a render that ignores its deadline is RenderFailed, and any other abort rejects', async () => {
  const owner = await create();
  const endedBy = (reason) => {
    const abort = new AbortController();
    const render = () => new Promise(() => abort.abort(reason));
    return reconciler({ render })(owner, { signal: abort.signal });
  };
  await expect(endedBy(new Error('shutting down'))).rejects.toThrow('shutting down');
  expect(readyOf(await admin.get(owner))).toBeUndefined();
  await endedBy(new DOMException('too slow', 'TimeoutError'));
  expect(readyOf(await admin.get(owner))).toMatchObject({ reason: 'RenderFailed', message: 'too slow' });
});

const versionOf = (crd) => crd.spec.versions[0];
const statusSchema = (status) => (crd) => {
  const spec = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  versionOf(crd).schema.openAPIV3Schema = { type: 'object', properties: { spec, status } };
};

test.each([
  ['has no status subresource', (crd) => delete versionOf(crd).subresources],
  ['drops conditions', statusSchema({ type: 'object' })],
  ['refuses conditions', statusSchema({ type: 'object', properties: { conditions: { type: 'string' } } })],
])('an owner whose kind %s is applied, and then left at rest', async (_, adjust) => {
  const owner = await (await ownerKind(admin, adjust)).create('w');
  const proxy = await testProxy();
  const reconcile = reconciler({}, proxy);
  await reconcile(owner);
  proxy.reset();
  expect(await reconcile(owner)).toMatchObject({
    requeueAfterMs: 300_000,
    conditions: [{ reason: 'Applied' }],
  });
  expect(proxy.writes()).toEqual([]);
  expect((await admin.get(owner)).metadata.generation).toBe(1);
});

test("a Node's own Ready condition is left alone", async () => {
  const conditions = [{ type: 'Ready', status: 'True', reason: 'KubeletReady' }];
  const node = await admin.create(object('v1', 'Node', unique('node'), '', { status: { conditions } }));
  const reconcile = reconciler({ render: fail('broken') });
  await reconcile(node);
  expect(readyOf(await admin.get(node)).reason).toBe('KubeletReady');
  expect(await eventsAbout(admin, node)).toContainEqual(expect.objectContaining({ reason: 'RenderFailed' }));
  await admin.delete(node);
  await reconcile(node);
  expect(await admin.get(node)).toBeUndefined();
});

test('an owner with the longest name, and one with a name that only RBAC allows, each get a ledger', async () => {
  const render = () => [configMap(unique('member'), ns)];
  const owners = [await kind.create('w'.repeat(253)), await admin.create(clusterRole(unique('System:A_b')))];
  for (const owner of owners) {
    expect(await admin.get(ledgerIn(await reconciler({ render })(owner)))).toBeDefined();
  }
});

test('a seed is the same for one owner in every process, and differs between owners', async () => {
  const seedOf = async (owner) => {
    let seed;
    await reconciler({ render: async (_, context) => ((seed = await context.seed()), []) })(owner);
    return seed.toString('hex');
  };
  const [a, b] = [await create(), await create()];
  const [first, other] = await Promise.all([seedOf(a), seedOf(b)]);
  expect(first).toHaveLength(64);
  expect(await seedOf(a)).toBe(first);
  expect(other).not.toBe(first);
});

test('two operators with finalizers of their own each clean up after one owner', async () => {
  const owner = await create();
  const member = configMap(unique('second'), ns);
  const second = {
    ledgerNamespace: await admin.namespace(),
    finalizer: 'example.com/second',
    writeStatus: false,
  };
  const steps = [reconciler(), reconciler({ ...second, render: () => [member] })];
  for (const reconcile of steps) await reconcile(owner);
  expect((await admin.get(owner)).status.inventory.namespace).toBe(ledgerNamespace);
  expect(await admin.get(member)).toBeDefined();
  await admin.delete(owner);
  for (const reconcile of steps) await reconcile(owner);
  expect([await admin.get(owner), await admin.get(member)]).toEqual([undefined, undefined]);
});
