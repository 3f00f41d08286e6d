// What an author can say, and what an owner's user gets to see.
import { describe, expect, test, vi } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler, Stalled, statusSchema, Waiting } from '../../src/operator/index.js';
import {
  admin,
  clusterRole,
  configMap,
  deployment,
  eventually,
  inventory,
  job,
  namespaceObject,
  object,
  plane,
  secret,
  testProxy,
  unique,
} from '../support/index.js';
import { ownerKind, renderSize, testController } from '../support/operator-library.js';
import { reaches, readyOf } from '../support/operator.js';
import { annotated, eventsOf, hookJob, kubeletIn } from './site.js';

const kind = await ownerKind(admin, (crd) => {
  const status = { ...statusSchema, properties: { ...statusSchema.properties, url: { type: 'string' } } };
  crd.spec.versions[0].schema.openAPIV3Schema = {
    type: 'object',
    properties: { spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }, status },
  };
});

async function oneOwner(options, via = plane) {
  const site = await kind.apart();
  const owner = await site.create('w');
  const replica = (more = {}) => {
    const reconcile = createReconciler(connect(via.kubeConfig), {
      ledgerNamespace: site.ledgerNamespace,
      render: renderSize,
      ...options,
      ...more,
    });
    return () => reconcile(owner);
  };
  const condition = async (wanted) =>
    (await admin.get(owner)).status.conditions.find(({ type }) => type === wanted);
  return { ...site, owner, step: replica(), replica, condition, member: configMap('w', site.ns) };
}

const sizeOf = async (member) => (await admin.get(member))?.data.size;
const requests = (proxy) => proxy.seen(({ watch, query }) => !watch && !query.has('labelSelector'));
const atRest = (proxy, controller) =>
  eventually(
    async () => {
      proxy.requests.length = 0;
      await controller.steps(3);
      expect(requests(proxy).map(({ method, path }) => `${method} ${path}`)).toEqual([]);
    },
    { timeoutMs: 20_000 },
  );

describe.each(['render', 'preflight'])('thrown from %s', (thrower) => {
  test.each([
    ['Waiting', Waiting, 'Unknown'],
    ['Stalled', Stalled, 'False'],
  ])(
    '%s makes no request at rest, repairs drift, and ends when what was read changes',
    async (name, Pause, status) => {
      const [site, proxy] = [await kind.apart(), await testProxy()];
      const check = vi.fn(async (owner, { read }) => {
        if (!(await read({ apiVersion: 'v1', kind: 'Secret', name: 'tls' })))
          throw new Pause('no TLS Secret', { reason: 'NoCertificate' });
        return renderSize(owner);
      });
      const controller = await testController(proxy, site, {
        [thrower]: check,
        settings: () => ({ intervalMs: 100 }),
      });
      const paused = await reaches(admin, await site.create('w'), 'NoCertificate', /^no TLS Secret$/);
      expect(paused.status.conditions).toMatchObject([
        ...(Pause === Stalled ? [{ type: 'Stalled', status: 'True', reason: 'NoCertificate' }] : []),
        { type: 'Ready', status },
      ]);
      await atRest(proxy, controller);
      check.mockClear();
      await controller.steps(3);
      expect(check.mock.calls.length > 0).toBe(name === 'Waiting');
      expect(await eventsOf(paused)).toHaveLength(name === 'Waiting' ? 0 : 1);

      await admin.create(secret('tls', site.ns));
      expect((await reaches(admin, paused, 'Applied')).status.conditions).toHaveLength(1);
      await admin.delete(secret('tls', site.ns));
      await reaches(admin, paused, 'NoCertificate');
      await admin.delete(configMap('w', site.ns));
      await eventually(async () => (await sizeOf(configMap('w', site.ns))) === '1');
      await atRest(proxy, controller);
    },
  );
});

test('Waiting is no failure, and asks for its retryAfterMs each time', async () => {
  const { step } = await oneOwner({
    render: () => Promise.reject(new Waiting('soon', { retryAfterMs: 1234 })),
  });
  for (const outcome of [await step(), await step(), await step()])
    expect(outcome).toMatchObject({
      error: undefined,
      requeueAfterMs: 1234,
      conditions: [{ status: 'Unknown', reason: 'Progressing' }],
    });
});

test('under a loop, retryAfterMs and requeueAfterMs each bring another render', async () => {
  const site = await kind.apart();
  const render = vi.fn((owner) => ({ objects: renderSize(owner), requeueAfterMs: 100 }));
  for (let count = 0; count < 4; count++)
    render.mockRejectedValueOnce(new Waiting('soon', { retryAfterMs: 100 }));
  await testController(plane, site, { render });
  await reaches(admin, await site.create('w'), 'Applied');
  await eventually(() => render.mock.calls.length > 10);
});

describe('while render fails', () => {
  const render = (owner) => (owner.spec.size === 0 ? Promise.reject(new Error('broken')) : renderSize(owner));

  test('drift is repaired from the last render, and nothing is pruned', async () => {
    const { owner, ns, step, replica, member } = await oneOwner({ render });
    await replica({ render: () => [configMap('extra')] })();
    const keeping = replica({ settings: ({ spec }) => ({ prune: spec.size === 0 }) });
    await keeping();
    await admin.patch(owner, { spec: { size: 0 } });
    await admin.patch(member, { data: { size: 'edited' } });
    await step();
    expect(await sizeOf(member)).toBe('edited');
    expect((await keeping()).conditions).toMatchObject([{ reason: 'RenderFailed', message: 'broken' }]);
    expect([await sizeOf(member), await admin.uid(configMap('extra', ns))]).toEqual([
      '1',
      expect.any(String),
    ]);
  });

  test("a replica's old render does not undo another's newer one", async () => {
    const { owner, step, replica, member } = await oneOwner({ render });
    await step();
    await admin.patch(owner, { spec: { size: 2 } });
    await replica()();
    await admin.patch(owner, { spec: { size: 0 } });
    await step();
    expect(await sizeOf(member)).toBe('2');
  });
});

test('a member whose change is behind a gate is waiting, and not up to date', async () => {
  const status = vi.fn();
  const render = ({ spec }) => {
    const [db, migrate] = [
      deployment('db', undefined, { spec: { replicas: spec.size - 1 } }),
      job('migrate'),
    ];
    db.spec.template.spec.containers[0].image = 'db:hang';
    migrate.spec.template.spec.containers[0].image = `app:${spec.size}`;
    migrate.metadata.annotations = {
      'kube-inventory.dev/depends-on': 'deployment/db',
      'kube-inventory.dev/recreate': 'true',
    };
    return [db, migrate];
  };
  const { owner, ns, step } = await oneOwner({ render, status, settings: () => ({ wait: true }) });
  await kubeletIn(ns);
  const member = (wanted) => status.mock.lastCall[0].members.find(({ name }) => name === wanted);
  await eventually(async () => (await step()).conditions[0].reason === 'Applied');
  expect(member('migrate')).toMatchObject({ health: 'ready', upToDate: true });
  await admin.patch(owner, { spec: { size: 2 } });
  await step();
  expect([member('db'), member('migrate')]).toMatchObject([
    { health: 'waiting', upToDate: true },
    { health: 'waiting', upToDate: false, healthMessage: expect.stringContaining('db') },
  ]);
  expect(await eventsOf(owner, 'Applied')).toHaveLength(1);
});

describe('status', () => {
  test('gets the state and a context whose reads are watched, and lowers Ready', async () => {
    const [site, proxy] = [await kind.apart(), await testProxy()];
    const controller = await testController(proxy, site, {
      settings: ({ spec }) => ({ intervalMs: spec.size === 1 ? undefined : 100 }),
      render: (owner) => ({ objects: renderSize(owner), state: { primary: 'db-1' } }),
      status: async ({ state }, { read }) => {
        const lag = await read({ apiVersion: 'v1', kind: 'ConfigMap', name: 'lag' });
        return {
          fields: { url: state.primary },
          ready: lag && { status: 'False', reason: 'Lagging', message: 'behind' },
        };
      },
    });
    const owner = await reaches(admin, await site.create('w'), 'Applied');
    expect(owner.status.url).toBe('db-1');
    await controller.settled();
    await admin.create(configMap('lag', site.ns));
    expect(readyOf(await reaches(admin, owner, 'Lagging', /behind/)).status).toBe('False');
    await admin.patch(owner, { spec: { size: 2 } });
    await atRest(proxy, controller);
  });

  test('never raises Ready, not even by failing', async () => {
    const status = vi.fn(() => ({ ready: { status: 'Unknown', reason: 'Warming' } }));
    const { step, replica } = await oneOwner({ status });
    const reasonAfter = async (next) => (await next()).conditions[0].reason;
    expect(await reasonAfter(step)).toBe('Warming');
    status.mockRejectedValueOnce(new Error('broken')).mockRejectedValueOnce(new Error('broken'));
    expect([await reasonAfter(step), await reasonAfter(replica())]).toEqual(['Warming', 'Warming']);
    expect(await reasonAfter(replica({ render: () => Promise.reject(new Error('broken')) }))).toBe(
      'RenderFailed',
    );
  });

  test.each([
    ['refuses', { url: 1 }, 'must be of type string'],
    ['drops', { uri: 'a' }, 'status.uri'],
  ])('that the server %s is one Warning Event', async (_, fields, words) => {
    const { owner, step } = await oneOwner({ status: () => ({ fields }) });
    await step();
    await step();
    expect(await eventsOf(owner, 'StatusRefused')).toMatchObject([
      { count: 1, message: expect.stringContaining(words) },
    ]);
    expect(readyOf(await admin.get(owner)).reason).toBe('Applied');
  });

  test('and Events are made to fit, and hold no sensitive value', async () => {
    const message = `hunter2 ${'😀'.repeat(400_000)}`;
    const { owner, step, condition } = await oneOwner({
      render: (given, { event }) => (
        event({ type: 'Info', reason: 'a b'.repeat(200), message }),
        { objects: renderSize(given), sensitive: ['hunter2'] }
      ),
      status: () => ({
        conditions: [
          { type: 'Twice', status: 'False', reason: 'A' },
          { type: 'Twice', status: true, reason: 'B', message },
        ],
        ready: { status: 'False', reason: 'far behind', message },
      }),
    });
    expect((await step()).warnings).toEqual([]);
    const told = [
      await condition('Twice'),
      await condition('Ready'),
      ...(await eventsOf(owner)).filter(({ type }) => type === 'Warning'),
    ];
    expect(told).toMatchObject([
      { status: 'True', reason: 'B' },
      { reason: 'FarBehind' },
      { reason: expect.stringMatching(/^\w{128}$/) },
    ]);
    for (const { message: text } of told)
      expect([text.slice(0, 4), text.length <= 32_768]).toEqual(['*** ', true]);
  });
});

test('a repeated event raises the count of one Event, and a flood is cut short', async () => {
  let messages = ['db-1 is the primary now'];
  const render = (owner, { event }) => {
    for (const message of messages) event({ type: 'Normal', reason: 'Failover', message });
    return renderSize(owner);
  };
  const { owner, step } = await oneOwner({ render });
  for (let count = 0; count < 3; count++) await step();
  expect(await eventsOf(owner, 'Failover')).toMatchObject([{ type: 'Normal', count: 3 }]);
  messages = Array.from({ length: 100 }, (_, index) => `db-${index}`);
  await step();
  const counts = (await eventsOf(owner, 'Failover')).map(({ count }) => count);
  expect([counts.length, counts.reduce((sum, count) => sum + count)]).toEqual([10, 25]);
});

test('an owner that changes while its Events are written loses none, and fails nothing', async () => {
  const [site, proxy] = [await kind.apart(), await testProxy()];
  const render = vi.fn((owner, { event }) => {
    if (owner.spec.size === 1)
      for (const reason of ['First', 'Second']) event({ type: 'Normal', reason, message: 'm' });
    return renderSize(owner);
  });
  const change = async () => {
    await admin.patch(render.mock.lastCall[0], { spec: { size: 2 } });
    await eventually(() => steps[0].signal.aborted);
  };
  proxy.rule({ match: { method: 'POST', path: /events$/ }, nth: 1, before: change });
  const steps = [];
  const controller = await testController(
    proxy,
    site,
    { render, onStatus: () => {} },
    {},
    (reconcile) => (owner, step) => (steps.push(step), reconcile(owner, step)),
  );
  const owner = await site.create('w');
  await eventually(async () => (await sizeOf(configMap('w', site.ns))) === '2');
  expect(await eventsOf(owner, 'Second')).toHaveLength(1);
  expect(controller.seen('step').flatMap(({ outcome }) => outcome.warnings)).toEqual([]);
});

test('each rollout is one Applied Event, and a repair or a restart is none', async () => {
  const { owner, step, replica, member } = await oneOwner({});
  const applied = async () => (await eventsOf(owner, 'Applied')).reduce((sum, { count }) => sum + count, 0);
  await step();
  await admin.patch(member, { data: { size: 'edited' } });
  await step();
  await admin.delete(member);
  await step();
  await replica()();
  expect(await applied()).toBe(1);
  await admin.patch(owner, { spec: { size: 2 } });
  await step();
  expect(await applied()).toBe(2);
});

test('a healthy rollout with hooks is one row of the history, and says what it wrote while it waits', async () => {
  const web = deployment('web', undefined, { spec: { replicas: 1 } });
  const render = () => [hookJob('before', 'pre-install'), web, hookJob('after', 'post-install')];
  const { ns, step } = await oneOwner({ render, settings: () => ({ wait: true }) });
  const kubelet = await kubeletIn(ns);
  const changes = [];
  const { inventory: id } = await eventually(async () => {
    const outcome = await step();
    changes.push(...outcome.changes.filter(({ name }) => name === 'web'));
    return outcome.conditions[0].reason === 'Applied' && outcome;
  });
  expect(kubelet.order()).toHaveLength(3);
  expect(changes.filter(({ wrote }) => wrote)).toMatchObject([{ wrote: 'created' }]);
  const { json } = await inventory(['list', id.name, '-n', id.namespace, '--history', '-o', 'json']);
  expect(json.history).toMatchObject([{ verb: 'apply', ok: true, counts: { created: 3 } }]);
});

test('a member that is waited for is "waiting", and says that it was created', async () => {
  const render = () => [deployment('web', undefined, { spec: { replicas: 1 } })];
  const { step } = await oneOwner({ render, settings: () => ({ wait: true }) });
  expect((await step()).changes).toMatchObject([{ action: 'waiting', wrote: 'created' }]);
});

test("the advice on another owner's object moves it, and deletes nothing", async () => {
  const render = ({ spec }) => [
    configMap(`own-${spec.size}`),
    ...(spec.size > 0 ? [configMap('disputed')] : []),
  ];
  const { owner, ns, ledgerNamespace, create, step } = await oneOwner({ render });
  const rival = await create('rival', { spec: { size: 2 } });
  const reconcile = createReconciler(connect(plane.kubeConfig), {
    ledgerNamespace,
    render,
    settings: () => ({ adopt: true }),
  });
  await step();
  const disputed = await admin.get(configMap('disputed', ns));
  const { message } = (await reconcile(rival)).conditions[0];
  expect(message).toContain('kube-inventory.dev/keep: "true", and stop rendering it for the other owner');
  expect(message).not.toMatch(/--\w|inventory release|Release it/);

  await admin.patch(disputed, annotated('keep'));
  await admin.patch(owner, { spec: { size: 0 } });
  await step();
  expect((await reconcile(rival)).conditions[0].reason).toBe('Applied');
  expect(await admin.uid(disputed)).toBe(disputed.metadata.uid);
});

test("finalize's message is in Ready", async () => {
  const { owner, step, condition } = await oneOwner({
    finalize: () => ({ retryAfterMs: 5000, message: 'the backup is at 40%' }),
  });
  await step();
  await admin.delete(owner);
  await step();
  expect(await condition('Ready')).toMatchObject({
    reason: 'Deleting',
    message: expect.stringContaining('at 40%'),
  });
});

test('maxPrune refuses a render that would delete more, and does not limit a deletion', async () => {
  const render = ({ spec }) => ['a', 'b', 'c'].slice(spec.size - 1).map((name) => configMap(name));
  const { owner, ns, step } = await oneOwner({ render, settings: () => ({ maxPrune: 1 }) });
  await step();
  await admin.patch(owner, { spec: { size: 3 } });
  expect((await step()).conditions[0].message).toContain('set maxPrune: 2');
  expect(await admin.get(configMap('a', ns))).toBeDefined();
  await admin.delete(owner);
  await step();
  expect([await admin.get(owner), await admin.get(configMap('a', ns))]).toEqual([undefined, undefined]);
});

describe('a cluster-scoped owner', () => {
  async function tenantWith(options) {
    const [owner, ledgerNamespace] = [
      await admin.create(clusterRole(unique('tenant'))),
      await admin.namespace('ledgers'),
    ];
    const reconcile = createReconciler(connect(plane.kubeConfig), { ledgerNamespace, ...options });
    return { owner, ledgerNamespace, step: () => reconcile(owner) };
  }

  test('is warned of objects that name no namespace', async () => {
    const { owner, step } = await tenantWith({
      render: () => [configMap('stray', undefined, annotated('wave', '1'))],
    });
    await step();
    await step();
    expect(await eventsOf(owner, 'NoNamespace')).toMatchObject([
      { count: 1, message: expect.stringContaining('Rendered.namespace') },
    ]);
  });

  describe('that lets go of a Namespace with limits', () => {
    async function limitedTenant() {
      const namespace = unique('tenant');
      const limits = [
        object('v1', 'ResourceQuota', 'pods', namespace, { spec: { hard: { pods: '1' } } }),
        object('v1', 'LimitRange', 'sizes', namespace, { spec: { limits: [] } }),
        object('networking.k8s.io/v1', 'NetworkPolicy', 'closed', namespace, { spec: { podSelector: {} } }),
      ];
      const objects = [namespaceObject(namespace), configMap('ours', namespace), ...limits];
      const render = vi.fn(() => objects);
      const tenant = await tenantWith({ render, settings: () => ({ allowEmpty: true }) });
      await tenant.step();
      const theirs = await admin.create(configMap('theirs', namespace));
      const left = async () =>
        (await Promise.all(objects.map((one) => admin.get(one)))).flatMap((one) => one?.kind ?? []);
      return { ...tenant, namespace, render, theirs, left };
    }
    const held = ['Namespace', 'ResourceQuota', 'LimitRange', 'NetworkPolicy'];

    test('holds them for as long as a stranger holds the Namespace', async () => {
      const { owner, step, render, theirs, left } = await limitedTenant();
      render.mockReturnValue([]);
      await step();
      await step();
      expect(await left()).toEqual(held);
      expect(await eventsOf(owner, 'Held')).toMatchObject([
        { message: expect.stringMatching(/^Namespace.*theirs/) },
      ]);
      await admin.delete(theirs);
      await eventually(async () => (await step(), (await left()).length === 0));
    });

    test('leaves them in a Namespace that outlives it', async () => {
      const { owner, step, left } = await limitedTenant();
      await admin.delete(owner);
      await eventually(async () => !(await step()).requeueAfterMs);
      expect(await left()).toEqual(held);
      expect(await eventsOf(owner, 'LeftBehind')).toMatchObject([
        { message: expect.stringMatching(/^Namespace.*theirs/) },
      ]);
    });

    test('deletes them and the Namespace if the stranger goes while the members do', async () => {
      const { owner, ledgerNamespace, theirs, left } = await limitedTenant();
      const proxy = await testProxy();
      proxy.rule({
        match: { method: 'DELETE', path: /configmaps\/ours/ },
        before: () => admin.delete(theirs),
      });
      const reconcile = createReconciler(connect(proxy.kubeConfig), { ledgerNamespace, render: () => [] });
      await admin.delete(owner);
      await eventually(async () => !(await reconcile(owner)).requeueAfterMs);
      expect(await left()).toEqual([]);
    });

    test('prunes one that the render has replaced', async () => {
      const { step, render, namespace, left } = await limitedTenant();
      render.mockReturnValue([
        object('v1', 'ResourceQuota', 'more', namespace, { spec: { hard: { pods: '2' } } }),
      ]);
      await step();
      expect(await left()).toEqual(['Namespace', 'LimitRange', 'NetworkPolicy']);
    });
  });

  test.each([false, true])(
    "whose Namespace holds a stranger's object says that it stays, unless dangerousDeleteContents: %s",
    async (dangerousDeleteContents) => {
      const namespace = unique('tenant');
      const { owner, step } = await tenantWith({
        render: () => ({ objects: [namespaceObject(namespace), configMap('ours')], namespace }),
        settings: () => ({ dangerousDeleteContents }),
      });
      expect((await step()).warnings).toEqual([]);
      expect(await admin.get(configMap('ours', namespace))).toBeDefined();
      await admin.create(configMap('theirs', namespace));
      await admin.delete(owner);
      await eventually(async () => !(await step()).requeueAfterMs);
      expect((await admin.get(namespaceObject(namespace))) === undefined).toBe(dangerousDeleteContents);
      const warning = {
        type: 'Warning',
        message: expect.stringMatching(/theirs.*set dangerousDeleteContents: true/),
      };
      expect(await eventsOf(owner, 'LeftBehind')).toMatchObject(dangerousDeleteContents ? [] : [warning]);
    },
  );
});
