import { expect, test, vi } from 'vitest';
import { connect } from '../../src/index.js';
import { runController } from '../../src/operator/index.js';
import { admin, configMap, deployment, eventually, fiveKinds, plane, testProxy } from '../support/index.js';
import { ownerKind, renderSize, testController } from '../support/operator-library.js';
import { eventsAbout, FINALIZER, ledgerFor, reaches } from '../support/operator.js';

const sizeIs = (name, ns, size) =>
  eventually(async () => (await admin.get(configMap(name, ns)))?.data.size === size);

test('drift is repaired from the last render, and a changed owner or source renders again', async () => {
  const kind = await ownerKind(admin);
  const source = configMap('source', kind.ns, { data: { size: '7' } });
  const render = vi.fn(async (owner, { read }) => {
    const found = await read({ apiVersion: 'v1', kind: 'ConfigMap', name: 'source' });
    return renderSize({ ...owner, spec: found?.data ?? owner.spec });
  });
  await testController(plane, kind, { render });
  const owner = await reaches(admin, await kind.create('w'), 'Applied');
  await admin.patch(configMap('w', kind.ns), { data: { size: 'edited' } });
  await sizeIs('w', kind.ns, '1');
  await admin.delete(configMap('w', kind.ns));
  await sizeIs('w', kind.ns, '1');
  expect(render).toHaveBeenCalledTimes(1);

  await admin.patch(owner, { spec: { size: 2 } });
  await sizeIs('w', kind.ns, '2');
  await admin.create(source);
  await sizeIs('w', kind.ns, '7');
  await admin.patch(source, { data: { size: '8' } });
  await sizeIs('w', kind.ns, '8');
  await admin.patch(owner, { metadata: { annotations: { again: 'please' } } });
  await eventually(() => expect(render.mock.lastCall[0].metadata.annotations).toEqual({ again: 'please' }));
});

test('frequent repairs do not put off the next render', async () => {
  const kind = await ownerKind(admin);
  const render = vi.fn(renderSize);
  await testController(plane, kind, { render, settings: () => ({ intervalMs: 2000 }) });
  await reaches(admin, await kind.create('w'), 'Applied');
  await eventually(async () => {
    await admin.patch(configMap('w', kind.ns), { data: { size: 'edited' } });
    return render.mock.calls.length >= 3;
  });
});

test("neither its own status writes nor a member's wake an owner", async () => {
  const kind = await ownerKind(admin);
  const controller = await testController(plane, kind, { render: () => [deployment('app')] });
  const owner = await reaches(admin, await kind.create('w'), 'Applied');
  const touch = (value) =>
    admin.patch(deployment('app', kind.ns), { status: { collisionCount: value } }, 'status');
  await touch(1);
  await controller.settled();
  const steps = controller.seen('step').length;
  await touch(2);
  await admin.patch(owner, { status: { note: 'from elsewhere' } }, 'status');
  await controller.settled();
  expect(controller.seen('step')).toHaveLength(steps);
});

test('watches grow with kinds and not with owners, read metadata only, and end with the last member', async () => {
  const kind = await ownerKind(admin);
  const proxy = await testProxy();
  const render = ({ metadata }) =>
    fiveKinds(5).map((member) => ({ ...member, metadata: { name: metadata.name } }));
  const controller = await testController(proxy, kind, { render });
  const owners = await Promise.all(['a', 'b', 'c', 'd', 'e', 'f'].map((name) => kind.create(name)));
  for (const owner of owners) await reaches(admin, owner, 'Applied');
  await controller.settled();
  const reopened = async (count) => {
    proxy.reset();
    proxy.disconnect();
    await eventually(() => proxy.seen({ watch: true }).length >= count);
    await controller.settled();
    return proxy.seen({ watch: true });
  };
  const watches = await reopened(6);
  expect(watches).toHaveLength(6);
  expect(watches.filter(({ headers }) => headers.accept.includes('PartialObjectMetadata'))).toHaveLength(5);

  for (const owner of owners) await admin.delete(owner);
  await eventually(() => controller.seen('gone').length === 6);
  expect(await reopened(1)).toHaveLength(1);
});

test('steps are bounded, and one owner never has two at once', async () => {
  const kind = await ownerKind(admin);
  const running = [];
  const sizes = new Map();
  let [most, overlaps] = [0, 0];
  const reconcile = async ({ metadata: { name }, spec }) => {
    if (running.includes(name)) overlaps++;
    most = Math.max(most, running.push(name));
    await new Promise((resolve) => setTimeout(resolve, 100));
    running.splice(running.indexOf(name), 1);
    sizes.set(name, spec.size);
  };
  const owners = await Promise.all(['a', 'b', 'c', 'd', 'e'].map((name) => kind.create(name)));
  await testController(plane, kind, {}, { reconcile, concurrency: 2 });
  for (const size of [2, 3, 4])
    await Promise.all(owners.map((owner) => admin.patch(owner, { spec: { size } })));
  await eventually(() => expect([...sizes.values()]).toEqual([4, 4, 4, 4, 4]));
  expect({ most, overlaps }).toEqual({ most: 2, overlaps: 0 });
});

test('a hanging render holds no worker, and is aborted when its owner changes or is deleted', async () => {
  const kind = await ownerKind(admin);
  const signals = [];
  const render = (owner, { signal }) =>
    owner.spec.hang ? new Promise(() => signals.push(signal)) : renderSize(owner);
  await testController(plane, kind, { render }, { concurrency: 1 });
  const hanging = [];
  for (const name of ['a', 'b']) {
    hanging.push(await reaches(admin, await kind.create(name, { spec: { hang: true } }), 'Progressing'));
  }
  await reaches(admin, await kind.create('healthy'), 'Applied');
  expect(signals.map(({ aborted }) => aborted)).toEqual([false, false]);
  await admin.patch(hanging[0], { spec: { hang: false } });
  await reaches(admin, hanging[0], 'Applied');
  await admin.delete(hanging[1]);
  await admin.gone(hanging[1]);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
});

test('an apply that the cluster does not answer holds no worker', async () => {
  const kind = await ownerKind(admin);
  const proxy = await testProxy();
  const hanging = proxy.rule({ match: { write: true, path: '/configmaps/slow' }, fault: 'hang' });
  const controller = await testController(proxy, kind, { lockTtlMs: 600_000 }, { concurrency: 1 });
  await kind.create('slow');
  await eventually(() => hanging.hits > 0);
  await reaches(admin, await kind.create('healthy'), 'Applied');
  expect(controller.seen('step').filter(({ owner }) => owner.name === 'slow')).toEqual([]);
});

test('a step that passes its deadline is reported, and tried again', async () => {
  const kind = await ownerKind(admin);
  let hang = true;
  const render = (owner) => (hang ? new Promise(() => {}) : renderSize(owner));
  await testController(plane, kind, { render }, { timeoutMs: 3000 });
  const owner = await reaches(admin, await kind.create('w'), 'RenderFailed', /within 3 s/);
  hang = false;
  await reaches(admin, owner, 'Applied');
});

test('a reconcile function that throws is called again, and so is an onEvent that throws', async () => {
  const kind = await ownerKind(admin);
  await kind.create('w');
  const reconcile = vi.fn(() => Promise.reject(new Error('broken')));
  const stop = new AbortController();
  const options = {
    ...kind.type,
    reconcile,
    onEvent: reconcile.getMockImplementation(),
    signal: stop.signal,
  };
  const running = runController(connect(plane.kubeConfig), options);
  await eventually(() => reconcile.mock.calls.length >= 3);
  stop.abort();
  await running;
});

test('a finalizer that was taken off a live owner is put back', async () => {
  const kind = await ownerKind(admin);
  const controller = await testController(plane, kind);
  const owner = await reaches(admin, await kind.create('w'), 'Applied');
  await controller.settled();
  await admin.patch(owner, { metadata: { finalizers: null } });
  await eventually(async () => expect((await admin.get(owner)).metadata.finalizers).toEqual([FINALIZER]));
});

test('a ledger whose owner went while no controller ran is reported, and its members stay', async () => {
  const kind = await ownerKind(admin);
  const first = await testController(plane, kind);
  const owner = await reaches(admin, await kind.create('w'), 'Applied');
  await reaches(admin, await kind.create('other'), 'Applied');
  await first.stop();
  await admin.patch(owner, { metadata: { finalizers: null } });
  await admin.delete(owner);

  const second = await testController(plane, kind);
  await eventually(() =>
    expect(second.seen('orphans')[0].orphans).toMatchObject([{ inventory: owner.status.inventory }]),
  );
  expect(await eventsAbout(admin, await admin.get(ledgerFor(owner)))).toMatchObject([{ reason: 'Orphaned' }]);
  expect(await admin.get(configMap('w', kind.ns))).toBeDefined();
});

test('an owner that has left the selector keeps its members, and can still be deleted', async () => {
  const kind = await ownerKind(admin);
  const controller = await testController(plane, kind, {}, { selector: 'mine' });
  const other = await kind.create('other');
  const owner = await reaches(
    admin,
    await kind.create('w', { metadata: { labels: { mine: '' } } }),
    'Applied',
  );
  await admin.patch(owner, { metadata: { labels: null } });
  await eventually(() => controller.seen('gone').length === 1);
  await controller.stop();
  expect(await admin.get(configMap('w', kind.ns))).toBeDefined();

  await admin.delete(owner);
  await testController(plane, kind, {}, { selector: 'mine' });
  await admin.gone(owner);
  expect(await admin.get(configMap('w', kind.ns))).toBeUndefined();
  expect(await admin.get(other)).toEqual(other);
});

test('a leader that cannot renew its Lease stops before the next one starts, and stands by', async () => {
  const kind = await ownerKind(admin);
  const lease = { namespace: kind.ledgerNamespace, name: 'lease', durationMs: 6000 };
  const proxy = await testProxy();
  const first = await testController(proxy, kind, {}, { lease });
  const second = await testController(plane, kind, {}, { lease });
  expect([first.seen('leading').length, second.seen('standby').length]).toEqual([1, 1]);

  const cut = proxy.rule({ match: { path: '/leases/' }, fault: 'hang' });
  await eventually(() => second.seen('leading').length === 1);
  expect(first.seen('standby')).toHaveLength(1);
  cut.remove();
  await reaches(admin, await kind.create('w'), 'Applied');
  expect(first.seen('step')).toEqual([]);

  await second.stop();
  await admin.delete(configMap('w', kind.ns));
  await sizeIs('w', kind.ns, '1');
});

test('a controller that cannot start says why', async () => {
  const start = (options) =>
    runController(connect(plane.kubeConfig), {
      apiVersion: 'v1',
      kind: 'Namespace',
      reconcile: vi.fn(),
      ...options,
    });
  await expect(start({ kind: 'Nothing' })).rejects.toThrow('does not serve Nothing in v1');
  await expect(start({ selector: '!!' })).rejects.toThrow('unable to parse');
  await expect(start({ lease: { namespace: 'nowhere', name: 'lease' } })).rejects.toThrow(
    '"nowhere" not found',
  );
});
