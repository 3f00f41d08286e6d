import { V1ConfigMap } from '@kubernetes/client-node';
import { expect, test, vi } from 'vitest';
import { clusterRole, configMap, deployment, object } from '../../e2e/support/objects.js';
import { Waiting } from '../../src/operator/index.js';
import { testRender } from '../../src/testing/index.js';

const owner = { apiVersion: 'example.com/v1', kind: 'Db', metadata: { name: 'shop', namespace: 'test' } };
const rendering = (...objects) => testRender({ render: () => objects }, owner);
const annotated = (name, value) => ({ metadata: { annotations: { [`kube-inventory.dev/${name}`]: value } } });

/** What a render gets from its context. */
async function asked(question, options) {
  let answer;
  await testRender(
    { render: async (_, context) => ((answer = await question(context)), []) },
    owner,
    options,
  );
  return answer;
}

test('it gives plain manifests, in the namespace that they would go into', async () => {
  const model = Object.assign(new V1ConfigMap(), configMap('model', 'other'));
  const objects = [
    model,
    { apiVersion: 'v1', kind: 'List', items: [configMap('listed')] },
    clusterRole('global'),
  ];
  const manifests = await testRender({ render: () => ({ objects, namespace: 'tenant' }) }, owner);
  expect(manifests.map(({ metadata }) => metadata.namespace)).toEqual(['other', 'tenant', undefined]);
  expect(Object.getPrototypeOf(manifests[0])).toBe(Object.prototype);
  expect(await rendering(configMap('a'))).toMatchObject([{ metadata: { namespace: 'test' } }]);
});

test.each([
  [
    'a mistyped depends-on',
    [deployment('db'), configMap('a', undefined, annotated('depends-on', 'deployment/bd'))],
    /"deployment\/bd"/,
  ],
  ['a cycle', [configMap('a', undefined, annotated('depends-on', 'cm/a'))], /cycle/],
  ['a wave that is no number', [configMap('a', undefined, annotated('wave', 'late'))], /wave/],
  ['two objects of one name', [configMap('a'), configMap('a', 'test', { data: { b: 'c' } })], /twice/],
  ['an object with no name', [{ apiVersion: 'v1', kind: 'Secret', metadata: {} }], /metadata.name/],
])('it rejects %s', async (_, objects, message) => {
  await expect(rendering(...objects)).rejects.toThrow(message);
});

test("it takes kubectl's spellings in depends-on, also for a kind that it does not know", async () => {
  const after = annotated('depends-on', 'deploy/db, policies.example.com/p, clusterrole/r');
  const objects = [deployment('db'), object('example.com/v1', 'Policy', 'p'), clusterRole('r')];
  expect(await rendering(...objects, configMap('a', undefined, after))).toHaveLength(4);
});

test('it rejects with what preflight throws, and for mistyped settings or a render that returns nothing', async () => {
  const [waiting, render] = [new Waiting('soon'), vi.fn()];
  await expect(testRender({ preflight: () => Promise.reject(waiting), render }, owner)).rejects.toBe(waiting);
  expect(render).not.toHaveBeenCalled();
  await expect(testRender({ settings: () => ({ retian: true }), render }, owner)).rejects.toThrow(/retain/);
  await expect(testRender({ render }, owner)).rejects.toThrow(/must return a list/);
});

test('read and get find a given object as the server would hold it', async () => {
  const objects = [
    object('v1', 'Secret', 'tls', undefined, { stringData: { key: 'k' } }),
    { ...deployment('db', 'other'), status: { readyReplicas: 1 } },
    clusterRole('global'),
  ];
  const answers = await asked(
    ({ read, get }) =>
      Promise.all([
        read({ apiVersion: 'v1', kind: 'Secret', name: 'tls' }),
        read({ apiVersion: 'apps/v1', kind: 'Deployment', name: 'db' }),
        read({ apiVersion: 'apps/v1', kind: 'Deployment', name: 'db', namespace: 'other' }),
        read({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'global' }),
        get('/api/v1/namespaces/test/secrets/tls'),
        get('/apis/apps/v1/namespaces/test/deployments'),
        get('/api/v1/namespaces/none'),
      ]),
    { objects },
  );
  expect(answers).toMatchObject([
    { data: { key: 'aw==' } },
    undefined,
    { status: { readyReplicas: 1 } },
    { kind: 'ClusterRole' },
    { status: 200, body: { kind: 'Secret' } },
    { status: 200, body: { items: [] } },
    { status: 404 },
  ]);
});

test.each([
  ['', 'abc'],
  ['tier', 'ab'],
  ['!tier', 'c'],
  ['tier=web', 'a'],
  ['tier!=web', 'bc'],
  ['tier in (web, db),tier notin (web)', 'b'],
])('list with the selector %j', async (selector, names) => {
  const labelled = (name, tier) => configMap(name, undefined, { metadata: { labels: { tier } } });
  const objects = [labelled('a', 'web'), labelled('b', 'db'), configMap('c'), configMap('d', 'other')];
  const found = await asked(({ list }) => list({ apiVersion: 'v1', kind: 'ConfigMap', selector }), {
    objects,
  });
  expect(found.map(({ metadata }) => metadata.name).join('')).toBe(names);
});

test('a custom kind is served only if the test says so', async () => {
  const monitor = { apiVersion: 'monitoring.coreos.com/v1', kind: 'ServiceMonitor' };
  const question = ({ serves }) =>
    Promise.all([serves({ apiVersion: 'apps/v1', kind: 'Deployment' }), serves(monitor)]);
  expect(await asked(question)).toEqual([true, false]);
  const capabilities = { apiVersions: ['monitoring.coreos.com/v1/ServiceMonitor'] };
  expect(await asked(question, { capabilities })).toEqual([true, true]);
});

test('the seed is the same each time, and events are handed over', async () => {
  const seed = await asked(({ seed }) => seed());
  expect([seed.length, await asked(({ seed }) => seed())]).toEqual([32, seed]);
  const [onEvent, failover] = [vi.fn(), { type: 'Normal', reason: 'Failover', message: 'db-1' }];
  await asked(({ event }) => event(failover), { onEvent });
  expect(onEvent.mock.calls).toEqual([[failover]]);
});
