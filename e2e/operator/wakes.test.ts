// What wakes an owner under a loop, and what a loop accepts.
import { expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/index.js';
import { createLoop, createReconciler, runController } from '../../src/operator/index.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  job,
  plane,
  serviceAccount,
  testProxy,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { ownerKind, renderSize, testController } from '../support/operator-library.js';
import { reaches, readyOf, tenant } from '../support/operator.js';

const kind = await ownerKind(admin);
const sizeIs = (site, size) =>
  eventually(async () => (await admin.get(configMap('w', site.ns)))?.data.size === size);
const hookJob = (hook, image) => {
  const { template } = job('').spec;
  template.spec.containers[0].image = image;
  return job(hook, undefined, {
    metadata: { annotations: { 'kube-inventory.dev/hook': hook } },
    spec: { backoffLimit: 0, template },
  });
};

async function kubeletIn(namespace) {
  const kubelet = await startKubelet(plane, { namespace });
  onTestFinished(kubelet.stop);
  return kubelet;
}

function testLoop({ ledgerNamespace }, hooks, onEvent?) {
  const cluster = connect(plane.kubeConfig);
  const reconcile = createReconciler(cluster, { ledgerNamespace, ...hooks });
  const stop = new AbortController();
  const loop = createLoop(cluster, { reconcile, signal: stop.signal, onEvent });
  onTestFinished(() => (stop.abort(), loop.stopped));
  return loop;
}

const documented = ({ inventory, conditions, requeueAfterMs, changes, error, warnings }) => ({
  inventory,
  conditions,
  requeueAfterMs,
  changes,
  error,
  warnings,
});

test.each([
  ['passes its step on', (reconcile) => async (owner, step) => documented(await reconcile(owner, step))],
  [
    'passes on the signal alone',
    (reconcile) =>
      async (owner, { signal }) =>
        documented(await reconcile(owner, { signal })),
  ],
])('a wrapper that %s and rebuilds the outcome keeps drift repair', async (_, wrap) => {
  const site = await kind.apart();
  const controller = await testController(plane, site, {}, {}, wrap);
  await reaches(admin, await site.create('w'), 'Applied');
  await controller.settled();
  await admin.patch(configMap('w', site.ns), { data: { size: 'edited' } });
  await sizeIs(site, '1');
});

test('a render follows what it lists, as objects join, change and leave', async () => {
  const site = await kind.apart();
  const render = vi.fn(async (owner, { list }) => {
    const parts = await list({ apiVersion: 'v1', kind: 'ConfigMap', selector: 'part=yes' });
    return renderSize({ ...owner, spec: { size: `[${parts.map(({ kind, data }) => kind + data.key)}]` } });
  });
  await testController(plane, site, { render });
  await site.create('w');
  await sizeIs(site, '[]');
  await admin.create(configMap('unrelated', site.ns));
  const part = await admin.create(
    configMap('part', site.ns, { metadata: { labels: { part: 'yes' } }, data: { key: '1' } }),
  );
  await sizeIs(site, '[ConfigMap1]');
  await admin.patch(part, { data: { key: '2' } });
  await sizeIs(site, '[ConfigMap2]');
  await admin.patch(part, { metadata: { labels: null } });
  await sizeIs(site, '[]');
  expect(render).toHaveBeenCalledTimes(4);
});

test('a render follows whether a kind is served, and a member waits for its kind', async () => {
  const site = await kind.apart();
  const { crd, group, instance } = customKind({ kind: 'Monitor' });
  const render = async (owner, { serves, capabilities }) => {
    const served = await serves({ apiVersion: `${group}/v1`, kind: 'Monitor' });
    const listed = (await capabilities()).apiVersions.includes(`${group}/v1/Monitor`);
    return renderSize({ ...owner, spec: { size: `${served} ${listed}` } });
  };
  const waiter = await kind.apart();
  const annotations = { 'kube-inventory.dev/depends-on': 'configmap/first' };
  await testController(plane, site, { render });
  await testController(plane, waiter, {
    render: () => [configMap('first'), instance('m', undefined, { metadata: { annotations } })],
  });
  await site.create('w');
  await sizeIs(site, 'false false');
  const waiting = await reaches(admin, await waiter.create('w'), 'Progressing', /Monitor/);
  await admin.create(crd);
  await sizeIs(site, 'true true');
  await reaches(admin, waiting, 'Applied');
  await admin.delete(crd);
  await sizeIs(site, 'false false');
});

test("Ready follows a member's status with no render, and the watches outlive a failed render", async () => {
  const site = await kind.apart();
  const kubelet = await kubeletIn(site.ns);
  const render = vi.fn(({ spec }) =>
    spec.size === 1 ? [deployment('app', undefined, { spec: { replicas: 1 } })] : undefined,
  );
  const status = ({ members: [app] }) => ({ fields: { app: app?.health } });
  await testController(plane, site, { render, status, settings: () => ({ wait: true }) });
  const owner = await reaches(admin, await site.create('w'), 'Applied');
  const [{ pod }] = kubelet.started;
  await kubelet.play(pod, 'hang');
  await reaches(admin, owner, 'Progressing');
  await kubelet.play(pod, 'ok');
  await reaches(admin, owner, 'Applied');
  expect(render).toHaveBeenCalledTimes(1);

  await admin.patch(owner, { spec: { size: 2 } });
  await reaches(admin, owner, 'RenderFailed');
  await kubelet.play(pod, 'hang');
  await eventually(async () => (await admin.get(owner)).status.app === 'waiting');
});

test('a failed hook is tried again on a backoff that grows, and skip-hooks gets past it', async () => {
  const site = await kind.apart();
  const kubelet = await kubeletIn(site.ns);
  const render = (owner) => [hookJob('pre-install', 'app:fail'), ...renderSize(owner)];
  const controller = await testController(plane, site, { render });
  const owner = await site.create('w');
  const pauses = () =>
    controller.seen('step').flatMap(({ outcome }) => (outcome.error ? [outcome.requeueAfterMs] : []));
  await eventually(() => pauses().some((ms) => ms > 3000));
  expect(kubelet.started.length).toSatisfy((runs) => runs >= 2 && runs <= 4);
  expect(await admin.get(configMap('w', site.ns))).toBeUndefined();
  await admin.patch(owner, { metadata: { annotations: { 'kube-inventory.dev/skip-hooks': 'true' } } });
  await reaches(admin, owner, 'Applied');
});

test("a delete hook runs as the tenant, and is skipped with a warning once the tenant's account is gone", async () => {
  const ns = await tenant(plane);
  const kubelet = await kubeletIn(ns);
  const reconcile = createReconciler(connect(plane.kubeConfig), {
    ledgerNamespace: kind.ledgerNamespace,
    settings: () => ({ serviceAccountName: 'deployer' }),
    render: ({ metadata }) => [configMap(`of-${metadata.name}`), hookJob('pre-delete', 'app:1')],
  });
  const [first, second] = [await admin.create(configMap('a', ns)), await admin.create(configMap('b', ns))];
  for (const owner of [first, second]) await reconcile(owner);
  await admin.delete(first);
  await eventually(async () => !(await reconcile(first)).requeueAfterMs);
  await admin.delete(serviceAccount('deployer', ns));
  await admin.delete(second);
  expect((await reconcile(second)).warnings).toEqual([
    expect.stringMatching(/hooks.*skipped|skipped.*hooks/),
  ]);
  expect([await admin.get(second), kubelet.order()]).toEqual([undefined, ['pre-delete']]);
});

test.each([
  ['fails', () => Promise.reject(new Error('no such branch')), 'RenderFailed'],
  ['hangs', () => new Promise(() => {}), 'Progressing'],
])(
  'an owner whose first render %s, and that leaves the selector, can still be deleted',
  async (_, render, reason) => {
    const site = await kind.apart();
    const controller = await testController(plane, site, { render });
    const owner = await reaches(admin, await site.create('w'), reason);
    await admin.patch(owner, { metadata: { labels: null } });
    await eventually(() => controller.seen('gone').length === 1);
    await controller.stop();
    await admin.delete(owner);
    await testController(plane, site, { render });
    await admin.gone(owner);
    expect(await site.ledgers()).toEqual([]);
  },
);

test('with one enqueue for each change of the owner, drift is repaired and a delayed deletion finishes', async () => {
  const site = await kind.apart();
  const render = vi.fn(renderSize);
  const finalize = vi.fn().mockReturnValueOnce({ retryAfterMs: 200 });
  const loop = testLoop(site, { render, finalize });
  const owner = await site.create('w');
  expect(() => loop.enqueue({ metadata: owner.metadata })).toThrow('pass { ...item, apiVersion, kind }');
  loop.enqueue(owner);
  await sizeIs(site, '1');
  const member = await admin.patch(configMap('w', site.ns), {
    data: { size: 'edited' },
    metadata: { finalizers: ['example.com/slow'] },
  });
  await sizeIs(site, '1');
  loop.enqueue(owner);
  await eventually(() => render.mock.calls.length === 2);

  await admin.delete(owner);
  loop.enqueue(await admin.get(owner));
  await eventually(async () => readyOf(await admin.get(owner)).message.includes('example.com/slow'));
  await admin.patch(member, { metadata: { finalizers: null } });
  await admin.gone(owner);
});

test('an enqueue renders again while the owner waits for a member', async () => {
  const site = await kind.apart();
  let replicas = 1;
  const render = () => [deployment('app', undefined, { spec: { replicas } })];
  const loop = testLoop(site, { render, settings: () => ({ wait: true }) });
  const owner = await site.create('w');
  loop.enqueue(owner);
  const waiting = await reaches(admin, owner, 'Progressing', /Deployment/);
  replicas = 0;
  loop.enqueue(waiting);
  await reaches(admin, owner, 'Applied');
});

test('the status writes of a failing owner, enqueued as a watch would, do not defeat its backoff', async () => {
  const site = await kind.apart();
  const owner = await site.create('w');
  const pauses = [];
  const render = () => Promise.reject(new Error(`attempt ${pauses.length}`));
  const loop = testLoop(site, { render }, async ({ outcome }) => {
    pauses.push(outcome.requeueAfterMs);
    loop.enqueue(await admin.get(owner));
  });
  loop.enqueue(owner);
  await eventually(() => pauses.some((ms) => ms > 3000));
  expect(pauses.length).toBeLessThanOrEqual(10);
});

test('two controllers of one process share a Lease, which outlives the first of them', async () => {
  const sites = [await kind.apart(), await kind.apart()];
  const lease = { namespace: kind.ledgerNamespace, name: 'shared' };
  const holder = async () =>
    (await admin.get({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', ...lease })).spec.holderIdentity;
  const [first, second] = [
    await testController(plane, sites[0], {}, { lease }),
    await testController(plane, sites[1], {}, { lease }),
  ];
  for (const site of sites) await reaches(admin, await site.create('w'), 'Applied');
  await first.stop();
  await reaches(admin, await sites[1].create('next'), 'Applied');
  expect([second.seen('standby'), await holder()]).toEqual([[], expect.stringMatching(/./)]);
  await second.stop();
  expect(await holder()).toBe('');
});

test.each([
  [{ concurrency: NaN }, 'concurrency'],
  [{ concurrency: 0 }, 'concurrency'],
  [{ timeoutMs: NaN }, 'timeoutMs'],
  [{ lease: { namespace: 'default', name: 'unused', durationMs: 0 } }, 'durationMs'],
])('a controller with %o rejects at once, also with a Lease', async (options, named) => {
  const lease = { namespace: kind.ledgerNamespace, name: 'unused' };
  const running = runController(connect(plane.kubeConfig), {
    ...kind.type,
    reconcile: vi.fn(),
    lease,
    ...options,
  });
  await expect(running).rejects.toThrow(named);
});

test('a controller runs on when the longest timer that Node has fires, after 24.8 days', async () => {
  const { setTimeout } = globalThis;
  const longest = [];
  const spy = vi.spyOn(globalThis, 'setTimeout').mockImplementation((task, ms, ...args) => {
    if (ms >= 2 ** 31 - 1) longest.push(task);
    return setTimeout(task, ms, ...args).unref();
  });
  const site = await kind.apart();
  await testController(plane, site).finally(() => spy.mockRestore());
  expect(longest).not.toEqual([]);
  for (const fire of longest) fire();
  await reaches(admin, await site.create('w'), 'Applied');
});

test('a status write that a change to the owner cuts short is no cause for a warning', async () => {
  const site = await kind.apart();
  const proxy = await testProxy();
  proxy.rule({ match: { method: 'PATCH', path: '/w/status' }, times: 1, fault: 'hang' });
  const controller = await testController(proxy, site, { render: renderSize });
  const owner = await site.create('w', { spec: { size: 'small' } });
  await eventually(() => proxy.seen({ method: 'PATCH', path: '/w/status' }).length > 0);
  await admin.patch(owner, { spec: { size: 'large' } });
  await sizeIs(site, 'large');
  await reaches(admin, owner, 'Applied');
  expect(controller.seen('step').flatMap(({ outcome }) => outcome.warnings)).toEqual([]);
});
