import fc from 'fast-check';
import { expect, test } from 'vitest';
import { connectionOf } from '../../src/cluster/connection.js';
import { inventoryAt } from '../../src/cluster/inventory.js';
import { connect, type InventoryEvent } from '../../src/index.js';
import { fieldChanges } from '../../src/inventory/merge/field-changes.js';
import { CONFIG_MAPS, refTo } from '../../src/kube/resource.js';
import { adoptForOwner } from '../../src/migrate/for-owner.js';
import { contentsOf, outcomes, whatRuns } from './legacy/checks.js';
import { helmIn } from './legacy/helm.js';
import {
  admin,
  configMap,
  deployment,
  eventually,
  inventory,
  job,
  kubectl,
  ledgerOf,
  manifestFile,
  object,
  plane,
  secret,
  succeed,
  testProxy,
  unique,
  type Json,
} from '../support/index.js';

const cluster = connect(plane.kubeConfig);
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

async function site() {
  const ns = await admin.namespace();
  const warnings: string[] = [];
  const onEvent = (event: InventoryEvent) => void (event.type === 'warning' && warnings.push(event.message));
  return { ns, web: cluster.inventory({ namespace: ns, name: 'web' }), warnings, onEvent };
}

async function createAs(manager: string, manifest: Json) {
  const collection = (await admin.path(manifest)).replace(/\/[^/]+$/, '');
  const { status, body } = await admin.request('POST', `${collection}?fieldManager=${manager}`, manifest);
  expect(status, body.message).toBe(201);
}

/** The requests that kubectl sends, which migrate-kubectl.test.ts checks with the real program. */
const WAYS: Record<string, (manifest: Json) => Promise<unknown>> = {
  create: (manifest) => createAs('kubectl-create', manifest),
  'client-side apply': (manifest) => {
    const annotations = { ...manifest.metadata.annotations, [LAST_APPLIED]: JSON.stringify(manifest) };
    return createAs('kubectl-client-side-apply', {
      ...manifest,
      metadata: { ...manifest.metadata, annotations },
    });
  },
  'server-side apply': (manifest) => admin.apply(manifest, 'kubectl'),
  'no managedFields': (manifest) => createAs('kubectl-create', manifest),
};

const withContainer = (ns: string, container: Json, pod: Json = {}) => {
  const api = deployment('api', ns);
  Object.assign(api.spec.template.spec.containers[0], container);
  Object.assign(api.spec.template.spec, pod);
  delete api.spec.replicas;
  return api;
};
const containerOf = async (ns: string) =>
  (await admin.get(deployment('api', ns))).spec.template.spec.containers[0];
const env = (...names: string[]) => ({ env: names.map((name) => ({ name, value: '1' })) });
const keys = (ns: string, ...names: string[]) =>
  configMap('settings', ns, { data: Object.fromEntries(names.map((name) => [name, '1'])) });
const keysIn = async (ns: string) => Object.keys((await admin.get(keys(ns))).data);

async function claimWithVolume(ns: string) {
  const spec = { accessModes: ['ReadWriteOnce'], storageClassName: ns };
  const volume = { ...spec, capacity: { storage: '1Gi' }, hostPath: { path: '/none' } };
  const created = await admin.create(object('v1', 'PersistentVolume', ns, '', { spec: volume }));
  // A claim that comes sooner waits for the binder's next round.
  await eventually(async () => (await admin.get(created)).status.phase === 'Available');
  return object('v1', 'PersistentVolumeClaim', 'data', ns, {
    spec: { ...spec, resources: { requests: { storage: '1Gi' } } },
  });
}

const POD = ['spec', 'template', 'spec'];
/** By the index of the object that each edits. */
const EDITS: [number, string[], unknown][] = [
  [0, ['spec', 'replicas'], 0],
  [0, ['spec', 'template', 'metadata', 'annotations'], { 'kubectl.kubernetes.io/restartedAt': 'noon' }],
  [0, [...POD, 'nodeSelector'], { disk: 'ssd' }],
  [0, [...POD, 'containers', '0', 'env', '-'], { name: 'DEBUG', value: '1' }],
  [0, [...POD, 'containers', '-'], { name: 'sidecar', image: 'example.invalid/proxy' }],
  [1, ['spec', 'ports', '-'], { name: 'debug', port: 53, protocol: 'UDP' }],
  [1, ['spec', 'sessionAffinity'], 'ClientIP'],
  [2, ['data', 'extra'], 'x'],
  [2, ['metadata', 'labels'], { team: 'a' }],
  [3, ['data', 'extra'], 'eA=='],
  [3, ['metadata', 'finalizers'], ['example.com/hold']],
];

test.each(Object.keys(WAYS))(
  'after %s and any edits, adoption and the same manifests change only our marks',
  async (way) => {
    const paths = ['apply --adopt', 'adopt -f', 'a dump', 'names', 'export'] as const;
    const edits = fc.subarray(EDITS, { minLength: 3 });
    let round = 0;
    const property = fc.asyncProperty(edits, fc.boolean(), async (chosen, probes) => {
      const path = paths[round++ % paths.length];
      const { ns, web } = await site();
      const ports = [{ name: 'dns', port: 53 }];
      const objects = [
        withContainer(ns, { ...env('A'), ...(probes && { readinessProbe: { httpGet: { port: 80 } } }) }),
        object('v1', 'Service', 'api', ns, { spec: { type: 'NodePort', selector: { app: 'api' }, ports } }),
        keys(ns, 'a'),
        secret('login', ns),
        job('once', ns, { spec: { suspend: true } }),
        await claimWithVolume(ns),
      ];
      for (const each of objects) await WAYS[way](each);
      for (const [index, at, value] of chosen)
        await admin.patch(objects[index], [{ op: 'add', path: `/${at.join('/')}`, value }]);
      await eventually(async () => (await admin.get(objects[5])).status.phase === 'Bound');
      const running = await whatRuns(admin, ns);
      if (way === 'no managedFields')
        for (const each of objects) await admin.patch(each, { metadata: { managedFields: [{}] } });
      const before = await contentsOf(admin, objects);

      if (path === 'adopt -f') await web.adopt(objects);
      else if (path === 'a dump') await web.adopt(await Promise.all(objects.map((each) => admin.get(each))));
      else if (path !== 'apply --adopt')
        await web.adopt({ names: objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`) });
      const manifests = path === 'export' ? await web.export({ showSecrets: true }) : objects;
      const options = { adopt: path === 'apply --adopt' };
      expect((await web.diff(manifests, options)).changes.flatMap(({ fields = [] }) => fields)).toEqual([]);
      await web.apply(manifests, options);
      await web.apply(manifests, { full: true });

      expect(await contentsOf(admin, objects)).toEqual(before);
      expect(await whatRuns(admin, ns)).toEqual(running);
    });
    await fc.assert(property, {
      seed: Object.keys(WAYS).indexOf(way) + 1,
      numRuns: paths.length,
      endOnFailure: true,
    });
  },
);

test.each(['create', 'apply'])(
  'a bound claim that "kubectl %s" made from a dump is untouched by a manifest with no volumeName',
  async (verb) => {
    const { ns, web, warnings, onEvent } = await site();
    const claim = await claimWithVolume(ns);
    await succeed(
      kubectl([verb, '-f', manifestFile([{ ...claim, spec: { ...claim.spec, volumeName: ns } }])]),
    );
    await eventually(async () => (await admin.get(claim)).status.phase === 'Bound');
    const before = await contentsOf(admin, [claim]);
    await web.adopt([await admin.get(claim)]);
    await web.apply([claim], { onEvent });
    await web.apply([claim], { absorbManagers: ['kubectl-create'] });
    expect([await contentsOf(admin, [claim]), warnings]).toEqual([before, []]);
  },
);

test('a field with no proof stays and is named, until its manager is absorbed', async () => {
  const ns = await admin.namespace();
  const api = withContainer(ns, env('A'));
  await succeed(kubectl(['create', '-f', manifestFile([{ ...api, spec: { ...api.spec, replicas: 0 } }])]));
  const run = (verb: string, ...flags: string[]) =>
    inventory([verb, 'web', '-n', ns, '-f', manifestFile([api]), '-o', 'json', ...flags]);
  const replicas = async () => (await admin.get(api)).spec.replicas;

  const { stderr } = await succeed(run('apply', '--adopt'));
  expect(stderr).toMatch(/kubectl-create keeps spec\.replicas\. .*--absorb-manager kubectl-create/);
  expect(await replicas()).toBe(0);

  const absorb = ['--absorb-manager', 'kubectl-create', '--absorb-manager', 'nobody'];
  expect((await run('diff', ...absorb)).json.changes[0].fields).toEqual([
    { path: '/spec/replicas', before: 0, after: 1 },
  ]);
  await succeed(run('apply', ...absorb));
  expect(await replicas()).toBe(1);
  expect(outcomes((await succeed(run('apply', ...absorb))).json)).toEqual({ 'Deployment/api': 'unchanged' });
});

test('a field that our manifest has set once goes when it is dropped, and so do its defaults', async () => {
  const { ns, web } = await site();
  const probe = { readinessProbe: { httpGet: { port: 80 } } };
  await WAYS.create(withContainer(ns, { ...env('A', 'B'), ...probe }));
  await web.apply([withContainer(ns, { ...env('A'), ...probe })], { adopt: true });
  await web.apply([withContainer(ns, { ...env('A', 'B'), ...probe })]);
  await web.apply([withContainer(ns, env('A'))]);
  const { env: left, readinessProbe } = await containerOf(ns);
  expect([left, readinessProbe]).toEqual([env('A').env, undefined]);
});

test("another applier's field goes if the adopted manifest has it, and is named if not", async () => {
  const { ns, web, warnings, onEvent } = await site();
  await admin.apply(withContainer(ns, env('A', 'B', 'C')), 'eno');
  await web.adopt([withContainer(ns, env('A', 'B'))], { onEvent });
  await web.apply([withContainer(ns, env('A'))]);
  expect((await containerOf(ns)).env).toEqual(env('A', 'C').env);
  expect(warnings).toEqual([
    expect.stringMatching(/eno keeps .*env\[name=C\].*may restart pods.*absorbManagers: \["eno"\]/),
  ]);

  await succeed(inventory(['adopt', 'web', '-n', ns, 'deploy/api', '--absorb-manager', 'eno']));
  await web.apply([withContainer(ns, env('A'))]);
  expect((await containerOf(ns)).env).toEqual(env('A').env);
});

test('what kubectl applies to a member of long standing is not taken for an old manifest', async () => {
  const { ns, web } = await site();
  await web.apply([keys(ns, 'a')]);
  await succeed(kubectl(['apply', '-f', manifestFile([keys(ns, 'a', 'byHand')])]));
  await web.apply([keys(ns, 'a', 'b')]);
  expect(await keysIn(ns)).toEqual(['a', 'b', 'byHand']);
});

test.each(['client-side apply', 'server-side apply'])(
  'after %s, diff --adopt shows just what the apply changes',
  async (way) => {
    const { ns, web } = await site();
    const sidecar = { name: 'sidecar', image: 'example.invalid/proxy' };
    const old = withContainer(ns, { ...env('A', 'B'), readinessProbe: { httpGet: { port: 80 } } });
    old.spec.template.spec.containers.push(sidecar);
    old.spec.replicas = 0;
    const login = (stringData: Json) => secret('login', ns, { stringData });
    for (const each of [old, keys(ns, 'a', 'b'), login({ a: '1', b: '2' })]) await WAYS[way](each);
    await admin.patch(keys(ns), { data: { byHand: '1' } });
    const next = [
      withContainer(ns, { ...env('A'), readinessProbe: { tcpSocket: { port: 80 } } }),
      keys(ns, 'a'),
      login({ a: '1' }),
    ];
    const proxy = await testProxy();

    const { changes } = await connect(proxy.kubeConfig)
      .inventory({ namespace: ns, name: 'web' })
      .diff(next, { adopt: true });

    expect(proxy.writes()).toEqual([]);
    const before = await Promise.all(next.map((each) => admin.get(each)));
    await web.apply(next, { adopt: true });
    for (const [index, each] of next.entries()) {
      const identity = { group: '', kind: each.kind, namespace: ns, name: each.metadata.name };
      const done = fieldChanges(identity, before[index], await admin.get(each)).filter(
        ({ path }) => !path.startsWith('/metadata'),
      );
      expect(done).not.toEqual([]);
      expect(changes.find(({ kind }) => kind === each.kind)?.fields).toEqual(done);
    }
    expect(await keysIn(ns)).toEqual(['a', 'byHand']);
  },
);

test('after an adopt, diff, a dry run and the apply agree', async () => {
  const { ns, web } = await site();
  const objects = [withContainer(ns, env('A')), keys(ns, 'a', 'b')];
  for (const each of objects) await WAYS.create(each);
  await web.adopt(objects);
  const next = [objects[0], keys(ns, 'a')];
  const results = [await web.diff(next), await web.apply(next, { dryRun: true }), await web.apply(next)];
  for (const result of results)
    expect(outcomes(result)).toEqual({ 'Deployment/api': 'unchanged', 'ConfigMap/settings': 'updated' });
});

test('after a restore with "kubectl create", a dropped key is named at first, and removed once it was applied', async () => {
  const { ns, web, warnings, onEvent } = await site();
  await web.apply([keys(ns, 'a', 'b', 'c')]);
  const { stdout } = await succeed(
    kubectl(['get', 'cm/settings', 'cm/inventory.web', '-n', ns, '-o', 'yaml']),
  );
  for (const each of [keys(ns), ledgerOf('web', ns)]) await admin.delete(each);
  await succeed(kubectl(['create', '-f', '-'], { stdin: stdout }));

  await web.apply([keys(ns, 'a', 'b')], { onEvent });
  expect(warnings).toEqual([expect.stringContaining('kubectl-create keeps data.c.')]);
  await web.apply([keys(ns, 'a')]);
  expect(await keysIn(ns)).toEqual(['a', 'c']);
});

test.each([
  ['helm', 'apply --adopt'],
  ['Go-http-client', 'adopt --from'],
])(
  'a key that Helm 3 wrote as %s goes after %s, on the proof of its stored manifest',
  async (manager, path) => {
    const { ns, web } = await site();
    await succeed(helmIn(plane, 3, ns).upgrade([keys(ns, 'a', 'b')]));
    await admin.patch(keys(ns), [
      { op: 'replace', path: '/metadata/managedFields/0/manager', value: manager },
    ]);
    await admin.patch(keys(ns), { data: { byHand: '1' } });
    if (path === 'adopt --from') await web.adopt({ from: 'helm:shop' }, { retire: true });
    await web.apply([keys(ns, 'a')], { adopt: true });
    expect(await keysIn(ns)).toEqual(['a', 'byHand']);
  },
);

test("an operator adopts what its ledger's owner controls, and skips what anything else holds", async () => {
  const { ns, web } = await site();
  const [parent, stranger] = [
    await admin.create(configMap('parent', ns)),
    await admin.create(configMap('stranger', ns)),
  ];
  const reference = ({ metadata: { name, uid } }: Json) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    name,
    uid,
  });
  const child = (name: string, owner: Json) =>
    admin.apply(
      configMap(name, ns, { metadata: { ownerReferences: [{ ...reference(owner), controller: true }] } }),
      'pepr',
    );
  await Promise.all([
    child('named', parent),
    child('listed', parent),
    child('theirs', stranger),
    web.apply([configMap('held')]),
  ]);
  const target = {
    ...connectionOf(cluster),
    id: { namespace: ns, name: unique('owner') },
    owner: { ...reference(parent), namespace: ns },
  };

  expect(outcomes(await inventoryAt(target).adopt({ names: ['cm/named'] }))).toEqual({
    'ConfigMap/named': 'adopted',
  });
  const refs = ['listed', 'theirs', 'held'].map((name) => refTo(CONFIG_MAPS, ns, name));
  expect(outcomes(await adoptForOwner(target, refs, { absorbManagers: ['pepr'] }))).toEqual({
    'ConfigMap/listed': 'adopted',
    'ConfigMap/theirs': 'controlled',
    'ConfigMap/held': 'managed',
  });
  const { managedFields } = (await admin.get(configMap('listed', ns))).metadata;
  expect(managedFields.map(({ manager }: Json) => manager)).not.toContain('pepr');
});
