import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { contentsOf, outcomes, whatRuns } from './legacy/checks.js';
import { helmIn } from './legacy/helm.js';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  deployment,
  eventually,
  inventory,
  job,
  kubectl,
  ledgerOf,
  manifestFile,
  object,
  plane,
  restrictedAccount,
  role,
  secret,
  serviceAccount,
  succeed,
  testProxy,
  unique,
  type Json,
} from '../support/index.js';

const PASSWORD = 'tr0ub4dor-and-3';
const cluster = connect(plane.kubeConfig);
const web = (verb: string, ns: string, ...args: string[]) =>
  inventory([verb, 'web', '-n', ns, '-o', 'json', ...args]);
const nameOf = (each: Json) => `${each.kind}/${(each.metadata ?? each).name}`;
const byName = (items: Json[], field: string) =>
  Object.fromEntries(items.map((each) => [nameOf(each), each[field]]));

/** What `kubectl create` made, once the controllers have added their part. */
async function forgotten(ns: string) {
  const { crd, instance } = customKind();
  crd.spec.versions[0].schema.openAPIV3Schema.properties = {
    spec: {
      type: 'object',
      properties: {
        size: { type: 'integer' },
        mode: { type: 'string', default: 'auto' },
        tls: { type: 'object', properties: { port: { type: 'integer', default: 443 } } },
      },
    },
  };
  await admin.create(crd);
  await eventually(async () => !!(await admin.get(serviceAccount('default', ns))));
  const claim = {
    accessModes: ['ReadWriteOnce'],
    storageClassName: ns,
    resources: { requests: { storage: '1Gi' } },
  };
  const volume = {
    ...claim,
    resources: undefined,
    capacity: { storage: '1Gi' },
    hostPath: { path: '/none' },
  };
  await admin.create(object('v1', 'PersistentVolume', ns, '', { spec: volume }));
  const { spec } = deployment('db', ns, { spec: { replicas: 1 } });
  const rbac = 'rbac.authorization.k8s.io';
  const objects = [
    deployment('api', ns, { spec: { replicas: 2 } }),
    object('apps/v1', 'StatefulSet', 'db', ns, {
      spec: {
        ...spec,
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: { ...claim, storageClassName: 'none' } }],
      },
    }),
    job('once', ns),
    object('v1', 'Pod', 'single', ns, { spec: spec.template.spec }),
    object('v1', 'Service', 'api', ns, {
      spec: { type: 'NodePort', selector: { app: 'api' }, ports: [{ port: 80 }] },
    }),
    object('v1', 'PersistentVolumeClaim', 'uploads', ns, { spec: claim }),
    serviceAccount('api', ns),
    role('reader', ns),
    object(`${rbac}/v1`, 'RoleBinding', 'reader', ns, {
      roleRef: { apiGroup: rbac, kind: 'Role', name: 'reader' },
      subjects: [{ kind: 'ServiceAccount', name: 'api' }],
    }),
    secret('login', ns, { stringData: { password: PASSWORD } }),
    instance('w', ns, { spec: { tls: {} } }),
  ];
  await succeed(kubectl(['create', '-f', manifestFile(objects)]));
  await eventually(async () => {
    expect(await admin.list('v1', 'Pod', ns)).toHaveLength(5);
    expect((await admin.get(objects[5])).status.phase).toBe('Bound');
  });
  return objects;
}

test('forgotten objects become clean manifests under a ledger, and nothing changes or restarts', async () => {
  const ns = await admin.namespace();
  const hook = configMap('hook', undefined, { metadata: { annotations: { 'helm.sh/hook': 'pre-install' } } });
  await succeed(helmIn(plane, 4, ns).upgrade([configMap('charted'), hook]));
  await cluster.inventory({ namespace: ns, name: 'other' }).apply([configMap('applied')]);
  await cluster
    .inventory({ namespace: ns, name: 'third' })
    .record([await admin.create(configMap('recorded', ns))]);
  await admin.create(secret('hooks', ns, { metadata: { labels: { 'kube-inventory.dev/ledger': 'true' } } }));
  const objects = await forgotten(ns);
  const state = async () => [
    await contentsOf(admin, objects),
    await whatRuns(admin, ns),
    (await admin.list('v1', 'Pod', ns)).map(({ metadata }) => metadata.uid),
    (await admin.list('apps/v1', 'ControllerRevision', ns)).length,
  ];
  const before = await state();
  const each = (value: unknown) => Object.fromEntries(objects.map((one) => [nameOf(one), value]));

  const { untracked } = (await succeed(inventory(['list', '--untracked', '-n', ns, '-o', 'json']))).json;
  const helms = { 'ConfigMap/charted': 'helm:shop', 'ConfigMap/hook': 'helm:shop' };
  expect(byName(untracked, 'managedBy')).toStrictEqual({ ...each(undefined), ...helms });
  const { stdout: table } = await succeed(inventory(['list', '--untracked', '-n', ns]));
  expect(table).toMatch(/Deployment +\S+ +api +kubectl-create +\d+s/);
  expect(table).toMatch(/charted +helm +\d+s +--from helm:shop/);

  const { json } = await succeed(web('adopt', ns, '--untracked'));
  expect(outcomes(json)).toEqual({
    ...each('adopted'),
    'ConfigMap/charted': 'managed',
    'ConfigMap/hook': 'managed',
  });

  const { stdout } = await succeed(inventory(['export', 'web', '-n', ns]));
  const exported = Object.fromEntries((loadAll(stdout) as Json[]).map((one) => [nameOf(one), one]));
  const ignoring = { 'kube-inventory.dev/ignore-fields': '/data' };
  const original = Object.fromEntries(objects.map((one) => [nameOf(one), structuredClone(one)]));
  original['Secret/login'] = object('v1', 'Secret', 'login', ns, { metadata: { annotations: ignoring } });
  delete original['StatefulSet/db'].spec.replicas;
  expect(exported).toEqual(original);

  const applied = await succeed(
    inventory(['apply', 'web', '-n', ns, '-f', '-', '-o', 'json'], { stdin: stdout }),
  );
  expect(outcomes(applied.json)).toEqual({ ...each('unchanged'), 'Secret/login': 'updated' });
  expect(applied.stderr).not.toContain('warning');
  expect(await state()).toEqual(before);
  expect((await succeed(inventory(['export', 'web', '-n', ns]))).stdout).toBe(stdout);
  expect((await succeed(web('adopt', ns, '--untracked'))).json.changes).toEqual([]);
});

test("an export shows a Secret's values only when asked, also those in an annotation", async () => {
  const ns = await admin.namespace();
  const annotations = { copy: JSON.stringify({ password: PASSWORD }), note: 'rotate in May' };
  const login = secret('login', ns, { stringData: { password: PASSWORD }, metadata: { annotations } });
  await admin.apply(login, 'kubectl');
  const before = await contentsOf(admin, [login]);
  const members = cluster.inventory({ namespace: ns, name: 'web' });
  await members.adopt({ untracked: true });

  const { json } = await succeed(web('export', ns, '--show-secrets'));
  expect(json.items).toMatchObject([{ data: { password: btoa(PASSWORD) }, metadata: { annotations } }]);
  const hidden = await members.export();
  for (const value of [PASSWORD, btoa(PASSWORD)]) expect(JSON.stringify(hidden)).not.toContain(value);
  const { stderr } = await succeed(web('apply', ns, '-f', manifestFile(hidden)));
  expect(stderr).not.toContain('warning');
  expect(await contentsOf(admin, [login])).toEqual(before);
});

test("an export has no controller's fields, and an object with a hook's annotation stays a member", async () => {
  const ns = await admin.namespace();
  const { metadata } = await admin.create(configMap('parent', ns));
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'parent', uid: metadata.uid }];
  const annotations = { 'helm.sh/hook': 'pre-upgrade' };
  const settings = configMap('settings', ns, {
    metadata: { annotations, ownerReferences, finalizers: ['example.com/hold'] },
  });
  await admin.create(settings);
  await admin.apply(
    object('v1', 'ConfigMap', 'settings', ns, { data: { ca: 'x' } }),
    'cert-manager-cainjector',
  );
  const before = await contentsOf(admin, [settings]);
  const members = cluster.inventory({ namespace: ns, name: 'web' });
  await members.adopt({ names: ['cm/settings'] });

  const exported = await members.export();

  const ignoring = { 'kube-inventory.dev/ignore-fields': '/metadata/annotations/helm.sh~1hook' };
  expect(exported).toEqual([configMap('settings', ns, { metadata: { annotations: ignoring } })]);
  await members.apply(exported);
  expect(await contentsOf(admin, [settings])).toEqual(before);
});

test.each(['create', 'apply'])(
  'after "kubectl %s", a list item that is there twice is named and left as it is',
  async (verb) => {
    const ns = await admin.namespace();
    const api = deployment('api', ns);
    const env = ['A', 'B', 'A', 'C'].map((name, index) => ({ name, value: String(index) }));
    const ports = ['http', 'metrics'].map((name) => ({ name, containerPort: 80 }));
    Object.assign(api.spec.template.spec.containers[0], { env, ports });
    await succeed(kubectl([verb, '-f', manifestFile([api])]));
    const before = await whatRuns(admin, ns);

    const adopted = await succeed(web('adopt', ns, '--untracked'));
    const exported = await succeed(web('export', ns));
    await succeed(inventory(['apply', 'web', '-n', ns, '-f', '-'], { stdin: exported.stdout }));

    expect(await whatRuns(admin, ns)).toEqual(before);
    expect(adopted.stderr).toContain(`kubectl-${verb === 'apply' ? 'client-side-apply' : verb} keeps`);
    expect(exported.stderr).toMatch(/env\[name=A\], .*ports\[containerPort=80,protocol=TCP\]/);
    expect(exported.json.items[0].spec.template.spec.containers[0].env).toEqual([env[1], env[3]]);
  },
);

test('an object that was applied in an older API version keeps the finalizer of its manifest', async () => {
  const ns = await admin.namespace();
  const scaler = object('autoscaling/v1', 'HorizontalPodAutoscaler', 'api', ns, {
    metadata: { finalizers: ['example.com/hold'] },
    spec: { maxReplicas: 3, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'api' } },
  });
  await admin.apply(scaler, 'kubectl');
  const read = () => contentsOf(admin, [{ ...scaler, apiVersion: 'autoscaling/v2' }]);
  const before = await read();
  const members = cluster.inventory({ namespace: ns, name: 'web' });
  await members.adopt({ untracked: true });
  await members.apply(await members.export());
  expect(await read()).toEqual(before);
});

test('the container of "kubectl debug" is not exported, since no pod can be created with one', async () => {
  const ns = await admin.namespace();
  await eventually(async () => !!(await admin.get(serviceAccount('default', ns))));
  const pod = object('v1', 'Pod', 'single', ns, { spec: deployment('api').spec.template.spec });
  await admin.create(pod);
  await succeed(kubectl(['debug', 'single', '-n', ns, '--image', 'example.invalid/shell']));
  const members = cluster.inventory({ namespace: ns, name: 'web' });
  await members.adopt({ untracked: true });
  expect(await members.export()).toEqual([pod]);
});

test.each(['kube-inventory.dev/hook', 'helm.sh/hook'])(
  'a Secret that ran as a %s outlives an apply of the export',
  async (annotation) => {
    const ns = await admin.namespace();
    const login = secret('login', ns, {
      metadata: { annotations: { [annotation]: 'pre-install,pre-upgrade' } },
    });
    const members = cluster.inventory({ namespace: ns, name: 'web' });
    await members.apply([login, configMap('settings')]);
    const before = await contentsOf(admin, [login]);

    const { json, stderr } = await succeed(web('export', ns));
    await members.apply(json.items);
    await members.apply([...json.items, configMap('later')]);

    expect(stderr).toContain(`Secret ${ns}/login is a hook`);
    expect(await contentsOf(admin, [login])).toEqual(before);
  },
);

test('an export that cannot read a member prints nothing, and one that lacks a member says so', async () => {
  const ns = await admin.namespace();
  await cluster.inventory({ namespace: ns, name: 'web' }).apply([configMap('gone'), secret('login')]);
  await admin.delete(configMap('gone', ns));
  const user = await restrictedAccount(plane, ns, [{ namespace: ns, resources: ['configmaps'] }]);

  const refused = await user.inventory(['export', 'web', '-n', ns, '-o', 'json']);
  expect(refused).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(`Secret ${ns}/login`),
  });
  expect((await succeed(web('export', ns))).stderr).toContain(`ConfigMap ${ns}/gone is left out`);
  expect(await inventory(['export', 'typo', '-n', ns])).toMatchObject({ code: 1, stdout: '' });
});

test('the members that a restored ledger has lost are listed, and adopted again wherever they are', async () => {
  const [ns, other] = [await admin.namespace(), await admin.namespace()];
  const members = cluster.inventory({ namespace: ns, name: 'web' });
  await members.apply([configMap('first')]);
  const { data } = await admin.get(ledgerOf('web', ns));
  const later = [configMap('near', ns), configMap('far', other), clusterRole(unique('reader'))];
  await members.apply([configMap('first'), ...later]);
  await admin.patch(ledgerOf('web', ns), { data });

  expect((await cluster.untracked({ namespace: ns })).untracked).toMatchObject([
    { name: 'near', markedFor: `${ns}/web` },
  ]);
  const stranger = cluster.inventory({ namespace: ns, name: 'stranger' }).adopt({ untracked: true });
  await expect(stranger).rejects.toThrow(`inventory adopt web -n ${ns} --untracked`);
  const { untracked } = (await succeed(inventory(['list', '--untracked', '-A', '-o', 'json']))).json;
  expect(untracked.filter(({ markedFor }: Json) => markedFor === `${ns}/web`)).toHaveLength(3);
  const system = ({ name, namespace = name }: Json) =>
    /^(default$|kube-|system|v1\.|cluster-admin$)/.test(namespace);
  const ofOtherTests = ({ createdBy }: Json) => ['by-hand', 'kube-inventory'].includes(createdBy);
  expect(untracked.filter((each: Json) => system(each) && !ofOtherTests(each))).toEqual([]);

  expect(outcomes(await members.adopt({ untracked: true }))).toEqual(
    Object.fromEntries(later.map((each) => [nameOf(each), 'adopted'])),
  );
});

test("a member's clone in another namespace is untracked there, and its adoption leaves the original", async () => {
  const [ns, other] = [await admin.namespace(), await admin.namespace()];
  const original = cluster.inventory({ namespace: ns, name: 'web' });
  await original.apply([configMap('settings')]);
  const { stdout } = await succeed(kubectl(['get', 'cm/settings', '-n', ns, '-o', 'yaml']));
  await succeed(
    kubectl(['create', '-f', '-'], { stdin: stdout.replace(`namespace: ${ns}`, `namespace: ${other}`) }),
  );

  expect((await cluster.untracked({ namespace: other })).untracked.map(nameOf)).toEqual([
    'ConfigMap/settings',
  ]);
  const clone = cluster.inventory({ namespace: other, name: 'web' });
  await clone.adopt({ untracked: true });
  expect(await clone.export()).toEqual([configMap('settings', other)]);
  await clone.delete();
  expect((await original.list()).entries).toMatchObject([{ state: 'present' }]);
});

test('the search reads metadata in pages, and names each kind that it could not read', async () => {
  const ns = await admin.namespace();
  await admin.create(configMap('settings', ns));
  const proxy = await testProxy();
  proxy.rule({ match: { path: /\/(secrets|deployments)$/ }, respond: { status: 403 } });

  const { json, stderr } = await succeed(proxy.inventory(['list', '--untracked', '-n', ns, '-o', 'json']));

  expect(json.untracked.map(nameOf)).toEqual(['ConfigMap/settings']);
  expect(json.unread).toContain(`you may not list deployments in ${ns}, secrets in ${ns}`);
  expect(stderr).toContain('you may not list deployments');
  const lists = proxy.seen({ path: `/namespaces/${ns}/` });
  expect(lists.length).toBeGreaterThan(20);
  for (const { headers, query } of lists)
    expect([headers.accept, query.has('limit')]).toEqual([
      expect.stringContaining('PartialObjectMetadata'),
      true,
    ]);
});

test("a dump leaves Helm's and another inventory's objects, and one that is named is taken with a warning", async () => {
  const ns = await admin.namespace();
  await succeed(helmIn(plane, 4, ns).upgrade([configMap('charted'), configMap('named')]));
  await cluster.inventory({ namespace: ns, name: 'other' }).apply([configMap('applied')]);
  await admin.create(configMap('free', ns));
  const { stdout: dump } = await succeed(kubectl(['get', 'cm,secrets', '-n', ns, '-o', 'yaml']));

  const { json } = await succeed(
    inventory(['adopt', 'web', '-n', ns, '-f', '-', '-o', 'json'], { stdin: dump }),
  );

  expect(json.changes.map(nameOf)).toEqual(['ConfigMap/free']);
  expect(outcomes(json)).toMatchObject({ 'ConfigMap/charted': 'managed', 'ConfigMap/applied': 'managed' });
  expect(byName(json.skipped, 'message')).toMatchObject({
    'ConfigMap/charted': expect.stringContaining('--from helm:shop'),
    'ConfigMap/applied': expect.stringContaining('--from inventory:other'),
  });
  const named = await succeed(web('adopt', ns, 'cm/named'));
  const applied = await succeed(web('apply', ns, '--adopt', '-f', manifestFile([configMap('charted')])));
  expect([outcomes(named.json)['ConfigMap/named'], outcomes(applied.json)['ConfigMap/charted']]).toEqual([
    'adopted',
    'adopted',
  ]);
  for (const { stderr } of [named, applied])
    expect(stderr).toMatch(/warning: .*--from helm:\S*shop --retire/);
});

test("what an uninstalled release has kept is nobody's", async () => {
  const ns = await admin.namespace();
  const { helm, upgrade } = helmIn(plane, 4, ns);
  await succeed(
    upgrade([configMap('kept', ns, { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } })]),
  );
  await succeed(helm('uninstall', 'shop', '--keep-history'));
  expect(byName((await cluster.untracked({ namespace: ns })).untracked, 'managedBy')).toStrictEqual({
    'ConfigMap/kept': undefined,
  });
});

test.each([
  ['whose CRD is deleted during the search hides nothing', true],
  ['that is still served, but answers 404, is named as not searched', false],
])('a kind %s', async (_, deleted) => {
  const [ns, proxy, { crd, group }] = [await admin.namespace(), await testProxy(), customKind()];
  await admin.create(crd);
  await admin.create(configMap('old', ns, { metadata: { labels: { app: 'old' } } }));
  await eventually(async () => (await kubectl(['get', crd.metadata.name, '-n', ns])).code === 0);
  const remove = async () => (await admin.delete(crd), admin.gone(crd));
  const fault = deleted ? { nth: 1, before: remove } : { respond: { status: 404 } };
  const rule = proxy.rule({ match: { path: `/apis/${group}/` }, ...fault });
  const { changes, notice } = await connect(proxy.kubeConfig)
    .inventory({ namespace: ns, name: 'web' })
    .adopt({ selector: 'app=old' });
  expect(rule.hits).toBeGreaterThan(0);
  expect(changes.map(({ name }) => name)).toEqual(['old']);
  expect(notice).toEqual(deleted ? undefined : expect.stringContaining('may have been missed: widgets'));
});
