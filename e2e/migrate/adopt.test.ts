import { expect, test } from 'vitest';
import { outcomes } from './legacy/checks.js';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  deployment,
  eventually,
  inventory,
  kubectl,
  ledgerOf,
  manifestFile,
  object,
  plane,
  restrictedAccount,
  role,
  secret,
  service,
  serviceAccount,
  succeed,
  testProxy,
  unique,
  type Json,
} from '../support/index.js';

const web = (verb: string, ns: string, ...args: string[]) =>
  inventory([verb, 'web', '-n', ns, '-o', 'json', ...args]);
const adopted = async (ns: string, ...args: string[]) =>
  outcomes((await succeed(web('adopt', ns, ...args))).json);
const exists = async (manifest: Json, ns: string) =>
  !!(await admin.get({ ...manifest, metadata: { ...manifest.metadata, namespace: ns } }));

test('bare objects from a List are adopted, pruned by a later apply, and deleted', async () => {
  const ns = await admin.namespace();
  const [account, ...rest] = [
    serviceAccount('bare'),
    configMap('settings'),
    service('api'),
    deployment('api'),
  ];
  const list = manifestFile([{ apiVersion: 'v1', kind: 'List', items: [account, ...rest] }]);
  await succeed(kubectl(['create', '-n', ns, '-f', list]));

  expect(Object.values(await adopted(ns, '-f', list))).toEqual(Array(4).fill('adopted'));
  await succeed(web('list', ns, '--check'));
  await succeed(web('apply', ns, '-f', manifestFile(rest)));
  expect(await exists(account, ns)).toBe(false);
  await succeed(web('delete', ns));
  for (const each of rest) expect(await exists(each, ns)).toBe(false);
});

test('adoption keeps UID and generation, and adopting again writes nothing', async () => {
  const ns = await admin.namespace();
  const { crd, instance } = customKind();
  await admin.create(crd);
  const { spec } = deployment('db');
  const objects = [instance('w', ns), object('apps/v1', 'StatefulSet', 'db', ns, { spec })];
  const file = manifestFile(objects);
  await succeed(kubectl(['apply', '-f', file]));
  const versions = () =>
    Promise.all(
      objects.map((each) => admin.get(each).then(({ metadata }) => [metadata.uid, metadata.generation])),
    );
  const before = await versions();

  await adopted(ns, '-f', file);

  expect(await versions()).toEqual(before);
  const proxy = await testProxy();
  const { json } = await succeed(proxy.inventory(['adopt', 'web', '-n', ns, '-f', file, '-o', 'json']));
  expect(outcomes(json)).toEqual({ 'Widget/w': 'unchanged', 'StatefulSet/db': 'unchanged' });
  expect(proxy.writes()).toEqual([]);
});

test("names are read in kubectl's spellings, and one given twice counts once", async () => {
  const [ns, other] = [await admin.namespace(), await admin.namespace()];
  const reader = clusterRole(unique('a:b'));
  for (const each of [deployment('api', ns), role('r', ns), configMap('far', other), reader])
    await admin.create(each);
  const names = ['deploy/api', 'Deployment.apps/api', 'roles.rbac.authorization.k8s.io/r', `cm/${other}/far`];
  const { json } = await succeed(
    web('adopt', ns, ...names, `clusterrole/${reader.metadata.name}`, 'svc/gone'),
  );
  expect(json.changes.map(({ action }: Json) => action)).toEqual(Array(4).fill('adopted'));
  expect(json.skipped).toMatchObject([{ kind: 'Service', name: 'gone', reason: 'not-found' }]);
});

/** A Deployment, a Service and a StatefulSet under one label, once their controllers have made the rest. */
async function labelledApp(ns: string) {
  const app = unique('x');
  const metadata = { labels: { app } };
  await eventually(() => exists(serviceAccount('default'), ns));
  const { spec } = await admin.create(deployment(app, ns, { metadata, spec: { replicas: 1 } }));
  await admin.create(service(app, ns, { metadata }));
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const { selector, template } = spec;
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim }];
  await admin.create(
    object('apps/v1', 'StatefulSet', 'db', ns, {
      metadata,
      spec: { selector, template, volumeClaimTemplates },
    }),
  );
  await admin.create(object('v1', 'PersistentVolumeClaim', 'uploads', ns, { metadata, spec: claim }));
  const count = async (apiVersion: string, kind: string) => (await admin.list(apiVersion, kind, ns)).length;
  await eventually(async () => {
    const made = [
      count('v1', 'Pod'),
      count('v1', 'Endpoints'),
      count('discovery.k8s.io/v1', 'EndpointSlice'),
    ];
    expect(await Promise.all(made)).toEqual([2, 1, 1]);
  });
  const members = [`Deployment/${app}`, `Service/${app}`, 'StatefulSet/db', 'PersistentVolumeClaim/uploads'];
  return { app, members: Object.fromEntries(members.map((member) => [member, 'adopted'])) };
}

const kindsOf = (skipped: Json[], reason: string) =>
  [...new Set(skipped.filter((each) => each.reason === reason).map(({ kind }) => kind))].sort();

test('a selector takes what people made, and leaves what controllers made', async () => {
  const ns = await admin.namespace();
  const { app, members } = await labelledApp(ns);
  const proxy = await testProxy();
  const dry = await succeed(
    proxy.inventory(['adopt', 'web', '-n', ns, '-l', `app=${app}`, '--dry-run', '-o', 'json']),
  );
  expect(proxy.writes()).toEqual([]);

  const { json } = await succeed(web('adopt', ns, '-l', `app=${app}`));

  expect(outcomes({ changes: json.changes })).toEqual(members);
  expect(kindsOf(json.skipped, 'controlled')).toEqual([
    'ControllerRevision',
    'EndpointSlice',
    'Endpoints',
    'PersistentVolumeClaim',
    'Pod',
    'ReplicaSet',
  ]);
  expect(outcomes(dry.json)).toEqual(outcomes(json));
});

test("a dump of a namespace gives neither controllers' objects nor the control plane's nor ledgers", async () => {
  const ns = await admin.namespace();
  const { members } = await labelledApp(ns);
  await eventually(() => exists(configMap('kube-root-ca.crt'), ns));
  await succeed(inventory(['apply', 'other', '-n', ns, '-f', manifestFile([role('r')])]));
  const kinds = 'all,cm,sa,pvc,endpoints,endpointslices,events';
  const dump = await succeed(kubectl(['get', kinds, '-n', ns, '-o', 'yaml']));

  const { json } = await succeed(
    inventory(['adopt', 'web', '-n', ns, '-f', '-', '-o', 'json'], { stdin: dump.stdout }),
  );

  expect(outcomes({ changes: json.changes })).toEqual(members);
  expect(outcomes(json)).toMatchObject({
    'ConfigMap/inventory.other': 'protected',
    'ConfigMap/kube-root-ca.crt': 'protected',
    'ServiceAccount/default': 'protected',
  });
});

test("a claim outlives its StatefulSet as a controller's, and is adopted only by name", async () => {
  const ns = await admin.namespace();
  const { app } = await labelledApp(ns);
  await admin.delete(object('apps/v1', 'StatefulSet', 'db', ns));
  await succeed(kubectl(['label', '-n', ns, 'pvc/data-db-0', 'backup=daily']));
  expect((await adopted(ns, '-l', `app=${app}`))['PersistentVolumeClaim/data-db-0']).toBe('controlled');
  expect(await adopted(ns, 'pvc/data-db-0')).toEqual({ 'PersistentVolumeClaim/data-db-0': 'adopted' });
});

test("hand-made Endpoints are adopted, and a child with a copy of a member's marks is not", async () => {
  const ns = await admin.namespace();
  const labels = { app: unique('x') };
  const external = service('db', ns, { metadata: { labels }, spec: { selector: undefined } });
  await succeed(web('apply', ns, '-f', manifestFile([JSON.parse(JSON.stringify(external))])));
  const { annotations } = (await admin.get(external)).metadata;
  await admin.create(object('v1', 'Endpoints', 'db', ns, { metadata: { labels } }));
  await admin.create(secret('child', ns, { metadata: { labels, annotations } }));

  expect(await adopted(ns, '-l', `app=${labels.app}`)).toEqual({
    'Service/db': 'unchanged',
    'Endpoints/db': 'adopted',
    'Secret/child': 'controlled',
  });
});

test('a selector works with rights in one namespace, and says where it could not look', async () => {
  const ns = await admin.namespace();
  await admin.create(configMap('settings', ns, { metadata: { labels: { app: 'x' } } }));
  const user = await restrictedAccount(plane, ns, [{ namespace: ns }]);
  const { json } = await succeed(user.inventory(['adopt', 'web', '-n', ns, '-l', 'app=x', '-o', 'json']));
  expect(outcomes(json)).toEqual({ 'ConfigMap/settings': 'adopted' });
  expect(json.notice).toContain('you may not list');
});

test("another inventory's member is refused by name, and nothing is written", async () => {
  const ns = await admin.namespace();
  await succeed(inventory(['apply', 'first', '-n', ns, '-f', manifestFile([configMap('taken')])]));
  await admin.create(configMap('free', ns));
  const proxy = await testProxy();

  const { code, stderr } = await proxy.inventory(['adopt', 'web', '-n', ns, 'cm/free', 'cm/taken']);

  expect([code, stderr]).toEqual([2, expect.stringContaining(`${ns}/first`)]);
  expect(proxy.writes()).toEqual([]);
  expect(await adopted(ns, 'cm/taken', '--take-over')).toEqual({ 'ConfigMap/taken': 'adopted' });
  await succeed(inventory(['delete', 'first', '-n', ns]));
  expect(await exists(configMap('taken'), ns)).toBe(true);
});

test.each([
  ['deleted', (ledger: Json) => admin.delete(ledger)],
  ['damaged', (ledger: Json) => admin.patch(ledger, { data: { entries: '{"name":' } })],
])('a %s ledger is rebuilt from the manifests, and pruning works again', async (_, harm) => {
  const ns = await admin.namespace();
  await eventually(() => exists(serviceAccount('default'), ns));
  const objects = [configMap('old'), configMap('kept'), serviceAccount('default')];
  await succeed(web('apply', ns, '-f', manifestFile(objects), '--adopt'));
  await harm(ledgerOf('web', ns));

  await adopted(ns, '-f', manifestFile(objects));

  expect((await succeed(web('list', ns, '--check'))).json.entries).toHaveLength(3);
  await succeed(web('apply', ns, '-f', manifestFile(objects.slice(1))));
  expect([await exists(objects[0], ns), await exists(objects[1], ns)]).toEqual([false, true]);
});

test('an object that is being deleted is skipped', async () => {
  const ns = await admin.namespace();
  await admin.create(configMap('settings', ns));
  await admin.delete(
    await admin.create(configMap('going', ns, { metadata: { finalizers: ['example.com/hold'] } })),
  );
  expect(await adopted(ns, 'cm/settings', 'cm/going')).toEqual({
    'ConfigMap/settings': 'adopted',
    'ConfigMap/going': 'terminating',
  });
});

test.each([
  [['cm/gone'], 'does not exist'],
  [['-l', 'app=nothing-has-this'], 'nothing to adopt'],
  [['-l', 'app!=x'], 'requires no label'],
  [['-l', 'app=x y'], 'selector'],
  [['nonsense/x'], 'nonsense'],
  [['cm/gone', '--retire'], '--from'],
  [['--from', 'puppet:x'], 'helm'],
  [['--from', 'helm:a,b=c'], 'cannot name a record'],
  [['--from', 'helm:gone'], 'no Helm release'],
])('adopt %j is refused with no write', async (args, cause) => {
  const proxy = await testProxy();
  const { code, stderr } = await proxy.inventory(['adopt', 'web', '-n', await admin.namespace(), ...args]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
  expect(proxy.writes()).toEqual([]);
});
