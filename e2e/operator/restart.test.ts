// What a new owner and a restart cost, and what a cache that lists have filled is never trusted with.
import { expect, onTestFinished, test, vi } from 'vitest';
import { Stalled } from '../../src/operator/index.js';
import { startEventProxy } from '../support/event-proxy.js';
import {
  admin,
  clusterRole,
  configMap,
  eventually,
  fiveKinds,
  plane,
  restrictedAccount,
  secret,
  testProxy,
  unique,
} from '../support/index.js';
import { ownerKind, renderSize, testController } from '../support/operator-library.js';
import { ledgerFor, reaches, tenant } from '../support/operator.js';
import { annotated, hookJob } from './site.js';

const kind = await ownerKind(admin);
const tenMembers = ({ metadata }) =>
  fiveKinds(10).map((member) => ({
    ...member,
    metadata: { name: `${metadata.name}-${member.metadata.name}` },
  }));
const asTenant = () => ({ serviceAccountName: 'deployer' });
const lines = (requests) => requests.map(({ method, path }) => `${method} ${path}`);

/** Without discovery, and the lists and watches that all owners share. */
const forOwners = (proxy, { ledgerNamespace }) =>
  proxy.seen(
    ({ method, path, watch }) =>
      !watch &&
      (method !== 'GET' ||
        (path.includes('/namespaces/') && !path.endsWith(`${ledgerNamespace}/configmaps`))),
  );

/** Has a controller apply these owners, and stops it. */
async function installed(site, hooks, names, extra?) {
  const controller = await testController(plane, site, hooks);
  const owners = await Promise.all(
    names.map(async (name) => reaches(admin, await site.create(name, extra), 'Applied')),
  );
  await controller.stop();
  return owners;
}

async function restarted(site, hooks) {
  const proxy = await testProxy();
  const controller = await testController(proxy, site, hooks);
  await eventually(() => controller.seen('step').length > 0);
  await controller.settled();
  return { proxy, controller };
}

test('a new owner of ten members of five kinds costs at most 22 requests, and none after its first step', async () => {
  const site = await kind.apart();
  const proxy = await testProxy();
  const controller = await testController(proxy, site, { render: tenMembers });
  // The first starts the watches, and the second finds them running.
  for (const name of ['first', 'second']) {
    proxy.requests.length = 0;
    await reaches(admin, await site.create(name), 'Applied');
    await controller.settled();
    const asked = lines(forOwners(proxy, site));
    expect(asked.length, asked.join('\n')).toBeLessThanOrEqual(22);
    expect(
      asked.slice(asked.findIndex((line) => line.includes(`PATCH`) && line.includes(`${name}-`))),
    ).not.toContainEqual(expect.stringMatching(/^GET/));
  }
});

test('after a restart, unchanged owners cost a few lists for all of them, and no request of their own', async () => {
  const site = await kind.apart();
  const names = Array.from({ length: 6 }, (_, at) => `w${at}`);
  await installed(site, { render: tenMembers }, names);
  const render = vi.fn(tenMembers);
  const { proxy, controller } = await restarted(site, { render });
  expect(lines(forOwners(proxy, site))).toEqual([]);
  const lists = proxy.seen(({ watch, query }) => !watch && query.has('limit') && !query.has('continue'));
  expect(lists.length, lines(lists).join('\n')).toBeLessThanOrEqual(10);
  expect(render).toHaveBeenCalledTimes(names.length);
  for (const { outcome } of controller.seen('step'))
    expect([outcome.conditions[0].reason, outcome.changes.length]).toEqual(['Applied', 10]);
});

test('a restart finds what was edited, deleted or dropped while no controller ran, and renders each owner once', async () => {
  const site = await kind.apart();
  const names = ['edited', 'deleted', 'dropped', 'lost', 'reported'];
  let extra = ['extra'];
  const render = vi.fn((owner) => [
    ...renderSize(owner),
    ...(owner.metadata.name === 'dropped' ? extra : []).map((name) => configMap(name)),
  ]);
  const [, , , lost, reported] = await installed(site, { render }, names);
  await admin.patch(configMap('edited', site.ns), { data: { size: 'edited' } });
  await admin.delete(configMap('deleted', site.ns));
  extra = [];
  await admin.delete(ledgerFor(lost));
  await admin.request('PUT', `${await admin.path(reported)}/status`, {
    ...reported,
    status: { ...reported.status, conditions: [] },
  });

  render.mockClear();
  await restarted(site, { render });
  await eventually(async () => {
    const members = (await admin.list('v1', 'ConfigMap', site.ns)).filter(
      ({ data }) => data.size ?? data.key,
    );
    expect(members.map(({ metadata, data }) => [metadata.name, data.size])).toEqual(
      names.toSorted().map((name) => [name, '1']),
    );
    expect(await admin.get(ledgerFor(lost))).toBeDefined();
  });
  await reaches(admin, reported, 'Applied');
  expect(render).toHaveBeenCalledTimes(names.length);
});

test('no write rests on the cache: a member whose deletion no event has shown is created again before a prune', async () => {
  const site = await kind.apart();
  let names = ['kept', 'old'];
  const hooks = { render: () => names.map((name) => secret(name)), settings: () => ({ intervalMs: 200 }) };
  await installed(site, hooks, ['w']);
  const proxy = await testProxy();
  const deaf = await startEventProxy(proxy, () => 'drop');
  onTestFinished(deaf.close);
  const controller = await testController(deaf, site, hooks);
  await controller.steps(1);
  await admin.delete(secret('kept', site.ns));
  await controller.steps(3);
  expect(proxy.writes()).toEqual([]);

  names = ['kept'];
  await admin.gone(secret('old', site.ns));
  expect(lines(proxy.seen({ write: true, path: '/secrets/' }))).toEqual([
    expect.stringMatching(/^PATCH.*kept$/),
    expect.stringMatching(/^DELETE.*old$/),
  ]);
});

test("after a restart, a tenant's owners cost one read of the account and one review of its rights in each scope", async () => {
  const ns = await tenant(plane, (namespace) => [{ namespace }, { resources: ['clusterroles'] }]);
  const site = await kind.apart();
  const render = (owner) => [
    ...tenMembers(owner),
    clusterRole(`${ns}-${owner.metadata.name}`, { rules: undefined }),
  ];
  await installed(site, { render, settings: asTenant }, ['w'], { metadata: { namespace: ns } });
  const { proxy } = await restarted(site, { render, settings: asTenant });
  const asked = lines(forOwners(proxy, site)).map((line) => line.split('/').at(-1));
  expect([asked, proxy.writes()]).toEqual([
    ['deployer', 'selfsubjectrulesreviews', 'selfsubjectrulesreviews'],
    [],
  ]);
});

test.each([
  [
    'a member',
    (namespace) => [{ namespace, resources: ['configmaps'] }, { resources: ['clusterroles'] }],
    /Secret/,
  ],
  ['a cluster-scoped member', (namespace) => [{ namespace }], /ClusterRole/],
])(
  'after a restart, the lists tell a tenant nothing of %s that it may no longer read',
  async (_, grants, named) => {
    const ns = await tenant(plane, (namespace) => [{ namespace }, { resources: ['clusterroles'] }]);
    const site = await kind.apart();
    const role = clusterRole(unique('role'), { rules: undefined });
    const hooks = { render: () => [configMap('a'), secret('b'), role], settings: asTenant };
    const [owner] = await installed(site, hooks, ['w'], { metadata: { namespace: ns } });
    // Another account of the same namespace stands for rights that were taken away.
    const { name } = await restrictedAccount(plane, ns, grants(ns));
    await testController(plane, site, { ...hooks, settings: () => ({ serviceAccountName: name }) });
    const { status } = await reaches(admin, owner, 'ApplyFailed', /forbidden/);
    expect(status.conditions[0].message).toMatch(named);
  },
);

test("a source that the cache holds for one owner is not given to another's account", async () => {
  const ns = await tenant(plane);
  const site = await kind.apart();
  const hidden = await admin.create(configMap('hidden', site.ns));
  const readers = new Set(['trusted']);
  const seen = [];
  const render = async (owner, { read, list }) => {
    const query = { apiVersion: 'v1', kind: 'ConfigMap', namespace: site.ns };
    const asking = readers.has(owner.metadata.name)
      ? [read({ ...query, name: hidden.metadata.name }), list(query)]
      : [];
    for (const { status } of await Promise.allSettled(asking)) seen.push(`${owner.metadata.name} ${status}`);
    return [secret('a')];
  };
  const controller = await testController(plane, site, {
    render,
    settings: ({ spec }) => ({ intervalMs: 200, ...spec }),
  });
  await reaches(admin, await site.create('trusted'), 'Applied');
  await reaches(
    admin,
    await site.create('tenant', { metadata: { namespace: ns }, spec: asTenant() }),
    'Applied',
  );
  await controller.steps(6);
  // No change to the owner tells of this, so its next render is a resync's.
  readers.add('tenant');
  await eventually(() => seen.filter((one) => one.startsWith('tenant')).length >= 6);
  expect(new Set(seen)).toEqual(new Set(['trusted fulfilled', 'tenant rejected']));
});

test.each([
  ['has delete hooks', { render: () => [configMap('a'), hookJob('bye', 'pre-delete')] }],
  [
    'asks for capabilities',
    { render: async (_, { capabilities }) => (await capabilities(), [configMap('a')]) },
  ],
  ['is stalled by preflight', { preflight: vi.fn(() => Promise.reject(new Stalled('no'))) }],
])('a resync of an owner that %s makes no request', async (_, hooks) => {
  const site = await kind.apart();
  const proxy = await testProxy();
  const controller = await testController(proxy, site, { ...hooks, settings: () => ({ intervalMs: 100 }) });
  await site.create('w');
  await eventually(
    async () => {
      proxy.requests.length = 0;
      await controller.steps(3);
      expect(lines(proxy.seen({ watch: false }))).toEqual([]);
    },
    { timeoutMs: 20_000 },
  );
  if (hooks.preflight) expect(hooks.preflight).toHaveBeenCalledTimes(1);
});

test('an owner that joins a shared member costs its other holders no step and no request, also with a status', async () => {
  const site = await kind.apart();
  const proxy = await testProxy();
  const controller = await testController(proxy, site, {
    render: () => [configMap('common', undefined, annotated('shared'))],
    settings: ({ metadata }) => ({ intervalMs: metadata.name === 'resyncing' ? 200 : 60_000 }),
    status: ({ members }) => ({ fields: { key: members[0]?.object?.data.key } }),
  });
  for (const name of ['resting', 'resyncing']) await reaches(admin, await site.create(name), 'Applied');
  await controller.steps(6);
  const stepsOf = (name) => controller.seen('step').filter(({ owner }) => owner.name === name).length;
  const before = stepsOf('resting');
  proxy.requests.length = 0;
  await reaches(admin, await site.create('joining'), 'Applied');
  await controller.steps(4);
  expect(lines(proxy.seen({ path: /resting|resyncing/ }))).toEqual([]);
  expect(stepsOf('resting')).toBe(before);
});
