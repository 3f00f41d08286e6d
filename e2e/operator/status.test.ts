// What one step says and does, for the hooks and settings that decide an owner's status and its deletion.
import { expect, test, vi } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import {
  admin,
  configMap,
  deployment,
  eventually,
  plane,
  secret,
  testProxy,
  unique,
} from '../support/index.js';
import { ownerKind, renderSize } from '../support/operator-library.js';
import { readyOf, warningsAbout } from '../support/operator.js';

const kind = await ownerKind(admin);
const { ns, ledgerNamespace } = kind;
const reconciler = (hooks = {}, access = plane) =>
  createReconciler(connect(access.kubeConfig), { ledgerNamespace, render: renderSize, ...hooks });
const create = (extra?) => kind.create(unique('w'), extra);
const memberOf = (owner) => configMap(owner.metadata.name, ns);
const skipHooks = (owner) =>
  admin.patch(owner, { metadata: { annotations: { 'kube-inventory.dev/skip-hooks': 'true' } } });
const broken = () => {
  throw new Error('broken');
};

test("status gets each member's health and live object, and no Secret's data", async () => {
  const status = vi.fn();
  const objects = [secret('db'), deployment('app', undefined, { spec: { replicas: 1 } })];
  const owner = await create();
  await reconciler({ render: () => ({ objects, revision: 'abc' }), status })(owner);
  const [{ members, revision, ready }] = status.mock.lastCall;
  expect(members).toMatchObject([
    { kind: 'Secret', name: 'db', namespace: ns, health: 'ready', object: { type: 'Opaque' } },
    {
      kind: 'Deployment',
      health: 'waiting',
      healthMessage: expect.any(String),
      object: { spec: { replicas: 1 } },
    },
  ]);
  expect([members[0].object.data, revision, ready.reason]).toEqual([undefined, 'abc', 'Applied']);

  await reconciler({ render: broken, status })(owner);
  expect(status.mock.lastCall[0].members).toHaveLength(2);
  expect(status.mock.lastCall[0].revision).toBeUndefined();
});

test('an own status is written once, keeps its transition time, and loses the fields that it drops', async () => {
  const owner = await create();
  await admin.patch(owner, { status: { theirs: 1 } }, 'status');
  const proxy = await testProxy();
  const step = async (fields, message) => {
    const conditions = [{ type: 'Migrated', status: 'True', reason: 'Done', message }];
    proxy.reset();
    await reconciler({ status: () => ({ fields, conditions }) }, proxy)(owner);
    return { writes: proxy.seen({ path: /status$/ }).length, ...(await admin.get(owner)).status };
  };
  const fields = { url: 'a', at: new Date(0), ports: { http: 80, dns: 53 } };
  expect(await step(fields, '')).toMatchObject({ writes: 1, url: 'a' });
  expect(await step(fields, '')).toMatchObject({ writes: 0 });

  const lastTransitionTime = '2020-01-01T00:00:00Z';
  const time = { op: 'replace', path: '/status/conditions/0/lastTransitionTime', value: lastTransitionTime };
  await admin.patch(owner, [time], 'status');
  const { url, ports, theirs, conditions, writes } = await step({ ports: { http: 80 } }, 'again');
  expect({ url, ports, theirs, writes }).toEqual({ ports: { http: 80 }, theirs: 1, writes: 1 });
  expect(conditions[0]).toMatchObject({ message: 'again', lastTransitionTime, observedGeneration: 1 });
});

test.each([
  ['throws', broken, 'broken'],
  [
    'sets Ready',
    () => ({ conditions: [{ type: 'Ready', status: 'False', reason: 'Mine' }] }),
    "library's own",
  ],
])('a status that %s leaves the last one and Ready, and is tried again', async (_, status, words) => {
  const owner = await create();
  await reconciler({ status: () => ({ fields: { url: 'a' } }) })(owner);
  const { error, requeueAfterMs } = await reconciler({ status })(owner);
  expect([error.message, requeueAfterMs < 1000]).toEqual([expect.stringContaining(words), true]);
  expect((await admin.get(owner)).status).toMatchObject({ url: 'a', conditions: [{ reason: 'Applied' }] });
  expect(await warningsAbout(admin, owner)).toMatchObject([{ reason: 'HookFailed' }]);
});

test('an own field that the schema refuses does not keep Ready from being written', async () => {
  const strict = await ownerKind(admin, (crd) => {
    const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    const status = { ...open, properties: { url: { type: 'string' } } };
    crd.spec.versions[0].schema.openAPIV3Schema = { ...open, properties: { status } };
  });
  const owner = await strict.create('w');
  const { warnings } = await reconciler({ status: () => ({ fields: { url: 1 } }) })(owner);
  expect(warnings).toEqual([expect.stringContaining('url in body must be of type string')]);
  expect(readyOf(await admin.get(owner)).reason).toBe('Applied');
});

test('an owner that waits takes no lock, writes nothing and does not back off', async () => {
  const proxy = await testProxy();
  const render = ({ metadata }) => [deployment(metadata.name, undefined, { spec: { replicas: 1 } })];
  const reconcile = reconciler({ render, settings: () => ({ wait: true }) }, proxy);
  const owner = await create();
  await eventually(async () => /0 of 1 .*available/.test((await reconcile(owner)).conditions[0].message));
  await reconcile(owner);
  proxy.reset();
  const outcomes = [await reconcile(owner), await reconcile(owner), await reconcile(owner)];
  expect(proxy.writes().filter(({ path }) => !path.endsWith('/status'))).toEqual([]);
  expect(outcomes[2]).toMatchObject({
    error: undefined,
    requeueAfterMs: outcomes[0].requeueAfterMs,
    conditions: [{ status: 'Unknown', reason: 'Progressing' }],
  });
});

test('wait also holds for objects that the render applied itself', async () => {
  const app = await admin.create(deployment(unique('app'), ns, { spec: { replicas: 1 } }));
  const reconcile = reconciler({ render: () => ({ record: [app] }), settings: () => ({ wait: true }) });
  const owner = await create();
  expect((await reconcile(owner)).conditions[0].reason).toBe('Progressing');
  await admin.patch(app, { spec: { replicas: 0 } });
  await eventually(async () => (await reconcile(owner)).conditions[0].reason === 'Applied');
});

test('an owner that is created suspended says so, once, and gets no finalizer', async () => {
  const proxy = await testProxy();
  const reconcile = reconciler({ settings: () => ({ suspend: true }) }, proxy);
  const owner = await create();
  await reconcile(owner);
  await reconcile(owner);
  expect(proxy.writes()).toHaveLength(1);
  expect(readyOf(await admin.get(owner))).toMatchObject({ status: 'Unknown', reason: 'Suspended' });
});

test('an empty render with prune: false is Applied, and keeps the members', async () => {
  const owner = await create();
  await reconciler()(owner);
  const { conditions } = await reconciler({ render: () => [], settings: () => ({ prune: false }) })(owner);
  expect(conditions[0].reason).toBe('Applied');
  expect(await admin.get(memberOf(owner))).toBeDefined();
});

test("a refusal names the owner's setting, and never a flag", async () => {
  const [owner, rival] = [await create(), await create()];
  await admin.create(memberOf(owner));
  expect((await reconciler()(owner)).conditions[0].message).toMatch(/To take it, set adopt: true$/);
  await reconciler()(rival);
  const { message } = (await reconciler({ render: () => [memberOf(rival)] })(owner)).conditions[0];
  expect(message).toContain('belongs to the inventory');
  expect(message).not.toMatch(/--take-over|takeOver/);
});

test.each([0, -1, NaN])(
  'intervalMs: %d is refused and backed off, and does not hold up a deletion',
  async (intervalMs) => {
    const owner = await create();
    await reconciler()(owner);
    const reconcile = reconciler({ settings: () => ({ intervalMs }) });
    const { conditions, requeueAfterMs } = await reconcile(owner);
    expect(conditions).toMatchObject([
      { reason: 'PreflightFailed', message: expect.stringContaining('intervalMs') },
    ]);
    expect(requeueAfterMs).toBeGreaterThan(300);
    await admin.delete(owner);
    await reconcile(owner);
    expect(await admin.get(owner)).toBeUndefined();
  },
);

test('finalize runs until it returns nothing, before any member goes, and then never again', async () => {
  const owner = await create();
  const finalize = vi.fn().mockReturnValueOnce({ retryAfterMs: 1234 });
  await reconciler({ finalize })(owner);
  await admin.patch(memberOf(owner), { metadata: { finalizers: ['example.com/slow'] } });
  await admin.delete(owner);
  expect(await reconciler({ finalize })(owner)).toMatchObject({
    requeueAfterMs: 1234,
    conditions: [{ reason: 'Deleting' }],
  });
  expect((await admin.get(memberOf(owner))).metadata.deletionTimestamp).toBeUndefined();
  await reconciler({ finalize })(owner);
  await admin.patch(memberOf(owner), { metadata: { finalizers: null } });
  await reconciler({ finalize })(owner);
  expect([await admin.get(owner), finalize.mock.calls.length]).toEqual([undefined, 2]);
});

test('finalize also runs for an owner that is deleted during its first render', async () => {
  const owner = await create();
  const finalize = vi.fn();
  const reconcile = reconciler({ render: () => admin.delete(owner).then(broken), finalize });
  await reconcile(owner);
  await reconcile(owner);
  expect([await admin.get(owner), finalize.mock.calls.length]).toEqual([undefined, 1]);
});

test.each([
  ['finalize', {}, false],
  ['settings', {}, false],
  ['settings', { retain: true }, true],
])(
  'when %s throws, a deletion stops and says so, and skip-hooks ends it under %j',
  async (hook, settings, stays) => {
    const owner = await create();
    await reconciler()(owner);
    await reconciler({ settings: () => settings })(owner);
    await admin.delete(owner);
    const reconcile = reconciler({ [hook]: broken });
    await reconcile(owner);
    expect(readyOf(await admin.get(owner))).toMatchObject({
      reason: 'DeleteFailed',
      message: expect.stringMatching(/broken.*skip-hooks/),
    });
    expect(await admin.get(memberOf(owner))).toBeDefined();
    await skipHooks(owner);
    await reconcile(owner);
    expect([await admin.get(owner), (await admin.get(memberOf(owner))) !== undefined]).toEqual([
      undefined,
      stays,
    ]);
  },
);

test('an owner that another finalizer keeps says Deleting', async () => {
  const owner = await create({ metadata: { finalizers: ['example.com/theirs'] } });
  await reconciler()(owner);
  await admin.delete(owner);
  await reconciler()(owner);
  expect(readyOf(await admin.get(owner))).toMatchObject({ status: 'False', reason: 'Deleting' });
});

test('a healthy delete that waits for a child reports waiting, and no failure', async () => {
  const owner = await create();
  const held = deployment(unique('app'), ns, { metadata: { finalizers: ['example.com/slow'] } });
  const reconcile = reconciler({ render: () => [held, memberOf(owner)] });
  await reconcile(owner);
  await admin.delete(owner);
  const { changes, error } = await reconcile(owner);
  expect([changes.map(({ action }) => action), error]).toEqual([['waiting', 'waiting'], undefined]);
});

test('a render may return constructs that refer to their parent, as those of cdk8s do', async () => {
  const owner = await create();
  const chart = { children: [] };
  chart.children.push({ chart, toJson: () => memberOf(owner) });
  await reconciler({ render: () => chart.children })(owner);
  expect(await admin.get(memberOf(owner))).toBeDefined();
});

test('a read with no name fails the render, and says what is missing', async () => {
  const render = (_, { read }) => read({ apiVersion: 'v1', kind: 'Secret', name: undefined });
  expect((await reconciler({ render })(await create())).conditions).toMatchObject([
    { reason: 'RenderFailed', message: 'read needs an object with name' },
  ]);
});

test('an async onEvent that rejects fails the run, and not the process', async () => {
  const inventory = connect(plane.kubeConfig).inventory({ namespace: ns, name: unique('events') });
  const onEvent = () => Promise.reject(new Error('no logger'));
  await expect(inventory.apply([configMap(unique('a'))], { onEvent })).rejects.toThrow('no logger');
});

test('get reads discovery, lists and objects, and refuses subresources and watches', async () => {
  const source = await admin.create(configMap(unique('source'), ns));
  const path = await admin.path(source);
  const collection = `/api/v1/namespaces/${ns}/configmaps`;
  const expected = {
    ...{
      '/version': 200,
      '/apis/apps/v1': 200,
      [path]: 200,
      [`${collection}?limit=1`]: 200,
      [`${path}-none`]: 404,
    },
    ...{
      [`${collection}?watch=true`]: 403,
      '/api/v1/watch/configmaps': 403,
      '/healthz': 403,
      '/api/v1/../../healthz': 403,
    },
    ...{ [`/api/v1/namespaces/${ns}/pods/none/log`]: 403, [`${path}%2Fstatus`]: 403 },
  };
  const statuses = {};
  const render = async (_, { get }) => {
    for (const target of Object.keys(expected)) statuses[target] = (await get(target)).status;
    expect((await get(path)).body).toEqual(source);
    return [];
  };
  expect((await reconciler({ render })(await create())).error).toBeUndefined();
  expect(statuses).toEqual(expected);
});
