import { beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { outcomes, whatRuns } from './legacy/checks.js';
import { listedAs, markedBy, recordCrds, tools, type LegacyTool } from './legacy/records.js';
import {
  clusterRole,
  configMap,
  customKind,
  deployment,
  eventually,
  ledgerOf,
  manifestFile,
  namespaceObject,
  object,
  ownPlane,
  restrictedAccount,
  role,
  secret,
  service,
  serviceAccount,
  succeed,
  testProxy,
  unique,
  type Access,
  type Json,
} from '../support/index.js';

const plane = await ownPlane();
const { admin } = plane;
const cluster = connect(plane.kubeConfig);

beforeAll(async () => {
  for (const crd of recordCrds) await admin.create(crd);
});

/** Members applied as the tool would, and its record of them and of `stale`. */
async function install(tool: LegacyTool, ns: string, members: Json[], stale: Json[] = []) {
  for (const member of members) await admin.apply(markedBy(tool, ns, member), tool.manager);
  return admin.create(tool.record(ns, [...members, ...stale].map(listedAs)));
}

const adopt = (access: Access, ns: string, from: string, ...flags: string[]) =>
  access.inventory(['adopt', 'web', '-n', ns, '--from', from, '-o', 'json', ...flags]);

describe.each(Object.entries(tools))('%s', (name, tool: LegacyTool) => {
  test('its members are adopted, its stale entries and children are not, and its record goes', async () => {
    const ns = await admin.namespace();
    const reader = clusterRole(unique('web:reader'));
    const settings = configMap('settings', ns, { data: { a: '1', b: '2' } });
    const members = [deployment('api', ns), service('api', ns), settings, reader];
    const record = await install(tool, ns, members, [configMap('gone', ns)]);
    const { metadata } = await admin.get(members[0]);
    const owner = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      name: 'api',
      uid: metadata.uid,
      controller: true,
    };
    const inherited = { ...tool.marks(ns, listedAs(members[0])), ownerReferences: [owner] };
    await admin.create(configMap('child', ns, { metadata: inherited }));
    await eventually(async () => !!(await admin.get(object('v1', 'Endpoints', 'api', ns))));
    const before = await whatRuns(admin, ns);

    const { untracked } = await cluster.untracked({ namespace: ns });
    expect(untracked.filter(({ name }) => name !== 'old').map(({ managedBy }) => managedBy)).toEqual(
      Array(3).fill(`${name}:old`),
    );

    const { json } = await succeed(adopt(plane, ns, `${name}:old`, '--retire'));

    const adopted = Object.fromEntries(members.map((m) => [`${m.kind}/${m.metadata.name}`, 'adopted']));
    expect(outcomes({ changes: json.changes })).toEqual(adopted);
    expect(outcomes(json)).toMatchObject(
      tool.lists
        ? { 'ConfigMap/gone': 'not-found' }
        : { 'ConfigMap/child': 'controlled', 'Endpoints/api': 'controlled' },
    );
    expect(json.retirement.done).toBe(true);
    expect(await admin.get(record)).toBeUndefined();
    expect(await whatRuns(admin, ns)).toEqual(before);

    const next = [members[0], members[1], { ...settings, data: { a: '1' } }];
    await succeed(plane.inventory(['apply', 'web', '-n', ns, '-f', manifestFile(next)]));
    expect(await admin.get(reader)).toBeUndefined();
    expect((await admin.get(settings)).data).toEqual(name === 'kapp' ? { a: '1', b: '2' } : { a: '1' });
    expect(await whatRuns(admin, ns)).toEqual(before);
  });

  test('a dry run writes nothing, and the steps that it prints retire the tool by hand', async () => {
    const ns = await admin.namespace();
    const record = await install(tool, ns, [configMap('settings', ns)]);
    const proxy = await testProxy(plane);

    const { json } = await succeed(adopt(proxy, ns, `${name}:old`, '--retire', '--dry-run'));

    expect(outcomes(json)).toEqual({ 'ConfigMap/settings': 'adopted' });
    expect(json.retirement.done).toBe(false);
    expect(proxy.writes()).toEqual([]);
    await succeed(plane.run('sh', ['-ec', json.retirement.steps.join('\n')]));
    expect(await admin.get(record)).toBeUndefined();
  });

  test('a run killed after any write is finished by the next', async () => {
    for (let nth = 1, killed = true; killed; nth++) {
      const ns = await admin.namespace();
      const record = await install(tool, ns, [configMap('settings', ns)]);
      const proxy = await testProxy(plane);
      const flags = ['--retire', '--lock-ttl', '3s'];
      proxy.rule({ match: { write: true }, nth, after: () => running.kill(), fault: 'lose-reply' });
      const running = adopt(proxy, ns, `${name}:old`, ...flags);
      killed = (await running).signal !== null;

      const { json } = await succeed(adopt(plane, ns, `${name}:old`, ...flags));

      expect(json.retirement.done).toBe(true);
      expect(await admin.get(record)).toBeUndefined();
      const { data } = await admin.get(ledgerOf('web', ns));
      expect(data.lock).toBeUndefined();
      expect(JSON.parse(data.entries).uid).toBe(await admin.uid(configMap('settings', ns)));
    }
  });
});

test.each(['cli-utils', 'kpt', 'flux', 'argocd'] as const)(
  'an object that %s lists but that has passed to another record is left alone',
  async (name) => {
    const ns = await admin.namespace();
    const passed = configMap('passed', ns);
    await admin.create(
      name === 'argocd'
        ? configMap('passed', ns, { metadata: tools.argocd.marks(ns, listedAs(configMap('settings', ns))) })
        : markedBy(tools[name], 'elsewhere', passed),
    );
    await install(tools[name], ns, [configMap('settings', ns)], [passed]);
    const { json } = await succeed(adopt(plane, ns, `${name}:old`));
    expect(outcomes(json)).toEqual({ 'ConfigMap/settings': 'adopted', 'ConfigMap/passed': 'not-member' });
  },
);

test("a copy of kapp's identity on another object makes it no member", async () => {
  const ns = await admin.namespace();
  const settings = configMap('settings', ns);
  await install(tools.kapp, ns, [settings]);
  await admin.create(configMap('copy', ns, { metadata: tools.kapp.marks(ns, listedAs(settings)) }));
  const { json } = await succeed(adopt(plane, ns, 'kapp:old'));
  expect(outcomes(json)).toEqual({ 'ConfigMap/settings': 'adopted', 'ConfigMap/copy': 'not-member' });
});

test("a Deployment with kapp's label in its selector is applied with no rollout under ignore-fields", async () => {
  const ns = await admin.namespace();
  const installed = deployment('api', ns);
  const { labels } = tools.kapp.marks(ns, listedAs(installed));
  Object.assign(installed.spec.selector.matchLabels, labels);
  Object.assign(installed.spec.template.metadata.labels, labels);
  await install(tools.kapp, ns, [installed]);
  const before = await whatRuns(admin, ns);
  await succeed(adopt(plane, ns, 'kapp:old', '--retire'));
  const apply = (annotations: Json) => {
    const file = manifestFile([deployment('api', ns, { metadata: { annotations } })]);
    return plane.inventory(['apply', 'web', '-n', ns, '-f', file, '-o', 'json']);
  };

  expect((await apply({})).json.changes).toMatchObject([{ reason: 'immutable' }]);
  await succeed(apply({ 'kube-inventory.dev/ignore-fields': '/spec/selector' }));

  expect(await whatRuns(admin, ns)).toEqual(before);
});

test("a StatefulSet with kapp's label in its claim templates is applied under the same ignore-fields", async () => {
  const ns = await admin.namespace();
  const statefulSet = (labels: Json, metadata?: Json) => {
    const { spec } = deployment('db');
    Object.assign(spec.selector.matchLabels, labels);
    Object.assign(spec.template.metadata.labels, labels);
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const volumeClaimTemplates = [{ metadata: { name: 'data', ...(labels && { labels }) }, spec: claim }];
    return object('apps/v1', 'StatefulSet', 'db', ns, { metadata, spec: { ...spec, volumeClaimTemplates } });
  };
  const installed = statefulSet(tools.kapp.marks(ns, listedAs(deployment('db'))).labels);
  await install(tools.kapp, ns, [installed]);
  const { spec } = await admin.get(installed);
  const web = cluster.inventory({ namespace: ns, name: 'web' });
  await web.adopt({ from: 'kapp:old' }, { retire: true });
  await web.apply([
    statefulSet(undefined, { annotations: { 'kube-inventory.dev/ignore-fields': '/spec/selector' } }),
  ]);
  expect((await admin.get(installed)).spec).toEqual(spec);
});

test.each(['argocd.argoproj.io/instance', 'example.com/app'])(
  'Argo CD that tracks by %s is retired only once all that it lists is adopted',
  async (label) => {
    const ns = await admin.namespace();
    if (label.startsWith('example'))
      await admin.create(configMap('argocd-cm', ns, { data: { 'application.instanceLabelKey': label } }));
    const labels = { [label]: 'old', 'app.kubernetes.io/instance': 'the-chart' };
    const members = [configMap('labelled', ns, { metadata: { labels } }), configMap('bare', ns)];
    for (const each of members) await admin.create(each);
    const record = await admin.create(tools.argocd.record(ns, members.map(listedAs)));

    const { code, json } = await adopt(plane, ns, 'argocd:old', '--retire');

    expect([code, outcomes(json)]).toEqual([
      1,
      { 'ConfigMap/labelled': 'adopted', 'ConfigMap/bare': 'not-member' },
    ]);
    expect(json.error).toContain(`it lists ConfigMap ${ns}/bare`);
    expect(await admin.get(record)).toBeDefined();
    await cluster.inventory({ namespace: ns, name: 'web' }).adopt({ names: ['cm/bare'] });
    await succeed(adopt(plane, ns, 'argocd:old', '--retire'));
    expect(await admin.get(record)).toBeUndefined();
  },
);

test.each(['argocd.argoproj.io/instance', 'app.kubernetes.io/instance'])(
  'an Application that another tracks by %s is not retired',
  async (label) => {
    const ns = await admin.namespace();
    const record = await install(tools.argocd, ns, [configMap('settings', ns)]);
    await admin.patch(record, { metadata: { labels: { [label]: 'root' } } });
    const { code, json } = await adopt(plane, ns, 'argocd:old', '--retire');
    expect([code, json.error]).toEqual([
      1,
      expect.stringContaining('Application root would bring the record back'),
    ]);
    expect(await admin.get(record)).toBeDefined();
  },
);

test('what Flux or Argo CD would never prune is kept when it is adopted and dropped', async () => {
  const ns = await admin.namespace();
  const markers = [
    { annotations: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' } },
    { labels: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' } },
    { annotations: { 'kustomize.toolkit.fluxcd.io/ssa': 'Ignore' } },
    { annotations: { 'argocd.argoproj.io/sync-options': 'Prune=confirm' } },
    { annotations: { 'argocd.argoproj.io/sync-options': 'Delete=confirm' } },
    { annotations: { 'kustomize.toolkit.fluxcd.io/ssa': 'Merge' } },
  ];
  const objects = markers.map((metadata, index) => configMap(`c${index}`, ns, { metadata }));
  for (const each of objects) await admin.create(each);
  const web = cluster.inventory({ namespace: ns, name: 'web' });
  await web.adopt(objects);
  const actions = async (running: Promise<Json>) => Object.values(outcomes(await running)).slice(3);
  expect(await actions(web.delete({ dryRun: true }))).toEqual(['deleted', 'released', 'deleted']);
  await web.apply([], { allowEmpty: true });
  const left = await Promise.all(objects.map(async (each) => !!(await admin.get(each))));
  expect(left).toEqual([true, true, true, true, false, false]);
});

describe('OpenShift', () => {
  const rbac = 'rbac.authorization.k8s.io';
  const defaults = (ns: string) => [
    ...['builder', 'deployer'].map((name) => serviceAccount(name, ns)),
    secret('builder-dockercfg-x7k2p', ns),
    ...['system:deployers', 'system:image-builders', 'system:image-pullers'].map((name) =>
      object(`${rbac}/v1`, 'RoleBinding', name, ns, {
        roleRef: { apiGroup: rbac, kind: 'ClusterRole', name },
      }),
    ),
  ];
  const inventoryIn = async () => cluster.inventory({ namespace: await admin.namespace(), name: 'web' });

  test("a Project that holds a stranger's object is guarded as a Namespace is", async () => {
    const { crd } = customKind({ kind: 'Project', scope: 'Cluster' });
    const group = 'project.openshift.io';
    await admin.create({ ...crd, metadata: { name: `projects.${group}` }, spec: { ...crd.spec, group } });
    const [ns, web] = [await admin.namespace(), await inventoryIn()];
    const project = await admin.create(object(`${group}/v1`, 'Project', ns));
    await admin.create(configMap('theirs', ns));
    await web.record([project, namespaceObject(ns)]);

    const { changes } = await web.delete();

    expect(changes).toMatchObject(
      Array(2).fill({ reason: 'in-use', message: expect.stringContaining('theirs') }),
    );
    expect(await admin.get(project)).toBeDefined();
  });

  test('its default accounts are neither untracked nor foreign, and elsewhere a deployer is both', async () => {
    const [ns, plain, web] = [await admin.namespace(), await admin.namespace(), await inventoryIn()];
    for (const each of [...defaults(ns), serviceAccount('deployer', plain)]) await admin.create(each);
    const untracked = async (namespace: string) => (await cluster.untracked({ namespace })).untracked.length;
    expect([await untracked(ns), await untracked(plain)]).toEqual([0, 1]);
    await web.record([ns, plain].map((name) => namespaceObject(name)));
    expect(outcomes(await web.delete({ dryRun: true }))).toEqual({
      [`Namespace/${ns}`]: 'deleted',
      [`Namespace/${plain}`]: 'released',
    });
  });
});

test('"__" in a key stands for ":" or for itself', async () => {
  const ns = await admin.namespace();
  await install(tools['cli-utils'], ns, [role('a:b', ns), role('c__d_e', ns)]);
  const { json } = await succeed(adopt(plane, ns, 'cli-utils:old'));
  expect(outcomes(json)).toEqual({ 'Role/a:b': 'adopted', 'Role/c__d_e': 'adopted' });
});

test("Argo CD's CRDs and label-tracked objects are members, and its hooks are not", async () => {
  const ns = await admin.namespace();
  const { crd } = customKind();
  const labelled = configMap('labelled', ns, {
    metadata: { labels: { 'app.kubernetes.io/instance': 'old' } },
  });
  const hook = markedBy(tools.argocd, ns, configMap('hook', ns));
  for (const each of [crd, labelled, hook]) await admin.create(each);
  const record = tools.argocd.record(ns, [crd, labelled, hook].map(listedAs));
  record.status.resources[2].hook = true;
  await admin.create(record);

  const { json } = await succeed(adopt(plane, ns, 'argocd:old'));

  expect(outcomes(json)).toEqual({
    [`CustomResourceDefinition/${crd.metadata.name}`]: 'adopted',
    'ConfigMap/labelled': 'adopted',
    'ConfigMap/hook': 'not-member',
  });
});

test('a Kustomization in another namespace is suspended before it is deleted', async () => {
  const [ns, system] = [await admin.namespace(), await admin.namespace()];
  const record = await install(tools.flux, system, [configMap('settings', ns)]);
  await admin.patch(record, { metadata: { finalizers: ['finalizers.fluxcd.io'] } });
  const proxy = await testProxy(plane);
  let atDelete: Json;
  proxy.rule({ match: { method: 'DELETE' }, before: async () => (atDelete = await admin.get(record)) });

  expect(await adopt(plane, ns, 'flux:old')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/NAMESPACE\/NAME/),
  });
  const { stderr } = await succeed(adopt(proxy, ns, `flux:${system}/old`, '--retire'));

  expect(atDelete.spec.suspend).toBe(true);
  expect(stderr).toContain('waits for a finalizer');
});

test('a finalizer that comes back before the delete is removed again', async () => {
  const ns = await admin.namespace();
  const record = await install(tools.argocd, ns, [configMap('settings', ns)]);
  const proxy = await testProxy(plane);
  const finalizers = ['resources-finalizer.argocd.argoproj.io/background'];
  proxy.rule({
    match: { method: 'DELETE' },
    nth: 1,
    before: () => admin.patch(record, { metadata: { finalizers } }),
  });
  await succeed(adopt(proxy, ns, 'argocd:old', '--retire'));
  expect(await admin.get(record)).toBeUndefined();
});

test('a member that the old tool adds during the adoption stops the retirement', async () => {
  const ns = await admin.namespace();
  const [settings, late] = [configMap('settings', ns), configMap('late', ns)];
  const record = await install(tools.kpt, ns, [settings]);
  const proxy = await testProxy(plane);
  const add = async () => {
    await admin.create(late);
    await admin.patch(record, { spec: { resources: [settings, late].map(listedAs) } });
  };
  proxy.rule({ match: { method: 'DELETE' }, nth: 1, before: add });

  const { code, json } = await adopt(proxy, ns, 'kpt:old', '--retire');

  expect([code, json.retirement.done]).toEqual([1, false]);
  expect(json.error).toContain(`ConfigMap ${ns}/late is not adopted`);
  await succeed(adopt(plane, ns, 'kpt:old', '--retire'));
  expect(await admin.get(record)).toBeUndefined();
});

test('a member that its record owns is freed before the record is deleted', async () => {
  const ns = await admin.namespace();
  const settings = configMap('settings', ns);
  const { apiVersion, kind, metadata } = await install(tools.eunomia, ns, [settings]);
  const ownerReferences = [{ apiVersion, kind, name: 'old', uid: metadata.uid, controller: true }];
  await admin.patch(settings, { metadata: { ownerReferences } });
  const proxy = await testProxy(plane);
  let atDelete: Json;
  proxy.rule({ match: { method: 'DELETE' }, before: async () => (atDelete = await admin.get(settings)) });

  const { json } = await succeed(adopt(proxy, ns, 'eunomia:old', '--retire'));

  expect(outcomes(json)).toEqual({ 'ConfigMap/settings': 'adopted' });
  expect(atDelete.metadata.ownerReferences).toBeUndefined();
});

test('a record that its parent would bring back is not retired', async () => {
  const ns = await admin.namespace();
  const record = await install(tools.flux, ns, [configMap('settings', ns)]);
  await admin.patch(record, { metadata: tools.flux.marks('flux-system') });
  const { code, json } = await adopt(plane, ns, 'flux:old', '--retire');
  expect([code, outcomes(json)]).toEqual([1, { 'ConfigMap/settings': 'adopted' }]);
  expect(json.error).toContain('Kustomization flux-system/old would bring the record back');
  expect((await admin.get(record)).spec.suspend).toBeUndefined();
});

test.each([
  ['flux', { kubeConfig: { secretRef: { name: 'remote' } } }],
  ['argocd', { destination: { server: 'https://remote.invalid' } }],
] as const)('a record of %s for another cluster is refused', async (name, spec) => {
  const ns = await admin.namespace();
  await admin.patch(await install(tools[name], ns, [configMap('settings', ns)]), { spec });
  expect(await adopt(plane, ns, `${name}:old`)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/another cluster/),
  });
});

test.each(['cli-utils', 'kapp'] as const)('%s stays while a member may be out of sight', async (name) => {
  const [ns, other] = [await admin.namespace(), await admin.namespace()];
  const record = await install(tools[name], ns, [configMap('settings', ns), configMap('hidden', other)]);
  const user = await restrictedAccount(plane, ns, [{ namespace: ns }]);

  const { code, json } = await adopt(user, ns, `${name}:old`, '--retire');

  expect([code, json.retirement.done]).toEqual([1, false]);
  expect(outcomes(json)['ConfigMap/settings']).toBe('adopted');
  expect(json.skipped).toEqual([]);
  expect(await admin.get(record)).toBeDefined();
});

test('a kind that is gone is a stale entry, and one that is only unserved is not', async () => {
  const ns = await admin.namespace();
  const [removed, unserved] = [customKind(), customKind({ kind: 'Gadget' })];
  unserved.crd.spec.versions[0].served = false;
  await admin.create(unserved.crd);
  const stale = [removed.instance('w', ns), unserved.instance('g', ns)];
  const record = await install(tools.kpt, ns, [configMap('settings', ns)], stale);

  const { json } = await adopt(plane, ns, 'kpt:old', '--retire');

  expect(outcomes(json)).toEqual({
    'ConfigMap/settings': 'adopted',
    'Widget/w': 'not-found',
    'Gadget/g': 'failed',
  });
  expect(await admin.get(record)).toBeDefined();
});

test('a member whose API is down keeps the old tool in place', async () => {
  const ns = await admin.namespace();
  const group = `${unique('down')}.example.com`;
  const spec = {
    group,
    version: 'v1',
    groupPriorityMinimum: 1,
    versionPriority: 1,
    insecureSkipTLSVerify: true,
  };
  const apiService = await admin.create(
    object('apiregistration.k8s.io/v1', 'APIService', `v1.${group}`, '', {
      spec: { ...spec, service: { namespace: ns, name: 'none' } },
    }),
  );
  const record = await install(
    tools.kpt,
    ns,
    [configMap('settings', ns)],
    [object(`${group}/v1`, 'Thing', 't', ns)],
  );
  await eventually(async () => (await adopt(plane, ns, 'kpt:old', '--dry-run')).code === 1);

  const { json } = await adopt(plane, ns, 'kpt:old', '--retire');

  await admin.delete(apiService);
  expect(json.changes).toContainEqual(expect.objectContaining({ name: 't', reason: 'unavailable' }));
  expect(await admin.get(record)).toBeDefined();
});

test.each(Object.keys(tools))('a misspelt name is refused for %s, also with --retire', async (name) => {
  const ns = await admin.namespace();
  await succeed(plane.inventory(['apply', 'web', '-n', ns, '-f', manifestFile([configMap('settings')])]));
  expect((await adopt(plane, ns, `${name}:typo`, '--retire')).code).toBe(2);
});
