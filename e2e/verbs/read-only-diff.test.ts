import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  deployment,
  eventually,
  inventory,
  job,
  manifestFile,
  object,
  plane,
  role,
  secret,
  service,
  succeed,
  testProxy,
  unique,
  type Json,
} from '../support/index.js';
import { viewer } from '../support/viewer.js';

const account = await viewer(plane, await admin.namespace());
const actions = ({ changes }: Json) => Object.fromEntries(changes.map(({ name, action }) => [name, action]));

async function site() {
  const namespace = await admin.namespace();
  const args = (verb: string, objects: Json[]) => [verb, 'web', '-n', namespace, '-f', manifestFile(objects)];
  return { namespace, args, web: connect(plane.kubeConfig).inventory({ namespace, name: 'web' }) };
}

const container = (fields: object) => ({ name: 'main', image: 'example.invalid/app:1', ...fields });
const template = (spec: object) => ({ metadata: { labels: { app: 'api' } }, spec });
const api = (fields: object, podSpec = {}, spec = {}) =>
  deployment('api', '', {
    spec: { template: template({ containers: [container(fields)], ...podSpec }), ...spec },
  });

test('with the role view a diff names --read-only, which sends only reads and shows the change', async () => {
  const { namespace, args } = await site();
  await succeed(inventory(args('apply', [api({}), configMap('old'), secret('login')])));
  const next = args('diff', [api({ image: 'example.invalid/app:2' }), configMap('new'), secret('login')]);
  expect(await account.inventory(next)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('pass --read-only'),
  });

  const proxy = await testProxy(account);
  const { code, stdout, stderr } = await proxy.inventory([...next, '--read-only']);

  expect(code).toBe(1);
  expect(stdout).toMatch(/^- +image: example.invalid\/app:1\n\+ +image: example.invalid\/app:2$/m);
  expect(stdout).toContain(`ConfigMap ${namespace}/new created`);
  expect(stdout).toContain(`ConfigMap ${namespace}/old deleted`);
  expect(stdout).toMatch(/Secret \S+login skipped .*not compared/);
  expect(stderr).toMatch(/defaults.*admission were not consulted/);
  expect(proxy.seen(({ method }) => method !== 'GET')).toEqual([]);
});

test('what may not be read goes by the ledger, and holds up no prune', async () => {
  const { namespace, web } = await site();
  const { crd } = customKind();
  const hook = job('backup', '', { metadata: { annotations: { 'kube-inventory.dev/hook': 'pre-delete' } } });
  const wide = clusterRole(unique('same'));
  const before = [crd, wide, role('edited'), role('dropped'), secret('login'), configMap('old'), hook];
  await web.apply(before);
  const viewed = connect(account.kubeConfig).inventory({ namespace, name: 'web' });
  expect(actions(await viewed.diff(before, { readOnly: true }))).toEqual({ old: 'unchanged' });

  const after = [wide, role('edited', '', { rules: [] }), role('added'), secret('login'), hook];
  const result = await viewed.diff(after, { readOnly: true });

  const changed = { edited: 'updated', added: 'created', dropped: 'deleted', old: 'deleted' };
  expect(actions(result)).toEqual({ ...changed, [crd.metadata.name]: 'deleted' });
  expect(actions(await web.diff(after))).toMatchObject(actions(result));
  expect(result.skipped?.map(({ name, reason }) => [name, reason]).sort()).toEqual([
    ['login', 'not-compared'],
    [wide.metadata.name, 'not-compared'],
  ]);
});

const touched = (manifest: Json) => ({ ...manifest, metadata: { ...manifest.metadata, labels: { a: 'b' } } });
const claimTemplate = {
  metadata: { name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1024Mi' } } },
};
const rbac = 'rbac.authorization.k8s.io';
const spelt = {
  resources: { requests: { cpu: 0.5, memory: '0.5Gi' }, limits: { cpu: '1000m', memory: '1e9' } },
  env: [
    { name: 'EMPTY', value: '' },
    { name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
  ],
  ports: [{ containerPort: 80 }],
  args: [],
  volumeMounts: [{ name: 'token', mountPath: '/token', readOnly: false }],
};
const volumes = [{ name: 'token', projected: { sources: [{ serviceAccountToken: { path: 'token' } }] } }];
const NOISY = [
  api(spelt, { hostNetwork: false, nodeSelector: {}, volumes }),
  { ...deployment('db', '', { spec: { volumeClaimTemplates: [claimTemplate] } }), kind: 'StatefulSet' },
  service('api', '', { spec: { clusterIP: '', ports: [{ port: 80 }] } }),
  secret('login'),
  object('v1', 'ResourceQuota', 'quota', '', { spec: { hard: { pods: 1000 } } }),
  object('networking.k8s.io/v1', 'NetworkPolicy', 'policy', '', {
    spec: { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] },
  }),
  object(`${rbac}/v1`, 'RoleBinding', 'binding', '', {
    roleRef: { kind: 'ClusterRole', name: 'view' },
    subjects: [{ kind: 'User', name: 'dev' }],
  }),
];

const argument = (value: string) => api({ args: [value], env: [{ name: 'A', value }] });
const policy = (...ports: number[]) =>
  object('networking.k8s.io/v1', 'NetworkPolicy', 'policy', '', {
    spec: {
      podSelector: {},
      ingress: ports.map((port) => ({ from: [{ podSelector: {} }], ports: [{ port }] })),
    },
  });
const limited = (cpu: string) => api({ resources: { limits: { cpu } } });
const setting = (value: string) => configMap('settings', '', { data: { value } });

test.each<[string, Json[], Json[]]>([
  ['nothing', NOISY, NOISY],
  ['a label, beside defaults and respelt values', NOISY, NOISY.map(touched)],
  ['the spelling of a quantity', [limited('1')], [limited('1000m')]],
  ['a list by an item with no key', [policy(1, 2)], [policy(3, 1, 2)]],
  ['a quantity', [limited('1')], [limited('1001m')]],
  ['text that looks like a quantity', [argument('1'), setting('1')], [argument('1000m'), setting('1000m')]],
  ['a value to an empty one', [argument('1'), setting('1')], [argument(''), setting('')]],
  ['a default from written to left out', [api({ imagePullPolicy: 'IfNotPresent' })], [api({})]],
  [
    'a field and a list item, which are dropped',
    [api({ workingDir: '/', ...argument('1').spec.template.spec.containers[0] })],
    [api({})],
  ],
  ['a flag to false that was unset', [api({})], [api({}, { automountServiceAccountToken: false })]],
  ["a Secret's value", [secret('login')], [secret('login', '', { stringData: { password: 'other' } })]],
])('a change of %s shows the same fields as in the real diff', async (_, before, after) => {
  const { web } = await site();
  await web.apply(before);
  const shown = ({ changes }: Json) => changes.map(({ name, action, fields }) => ({ name, action, fields }));
  expect(shown(await web.diff(after, { readOnly: true }))).toEqual(shown(await web.diff(after)));
});

test("an edit by hand and an adoption show as in the real diff, and another manager's field does not", async () => {
  const { namespace, web } = await site();
  await web.apply([api({}, {}, { replicas: 1 })]);
  await admin.patch(deployment('api', namespace), { spec: { replicas: 0, minReadySeconds: 5 } });
  await admin.create(configMap('stray', namespace, { data: { key: 'old', extra: 'theirs' } }));
  const objects = [api({}, {}, { replicas: 1 }), configMap('stray')];

  const { changes } = await web.diff(objects, { readOnly: true, adopt: true });

  expect(changes).toEqual((await web.diff(objects, { adopt: true })).changes);
  expect(changes.flatMap(({ fields }) => fields?.map(({ path }) => path))).toEqual([
    '/spec/replicas',
    '/data/key',
  ]);
});

test('patches and shared members show as in the real diff, and as not compared where they may not be read', async () => {
  const { namespace, web } = await site();
  const marked = (word: string, fields = {}) => ({
    metadata: { annotations: { [`kube-inventory.dev/${word}`]: 'true' } },
    ...fields,
  });
  for (const theirs of [deployment('api', namespace), role('theirs', namespace)]) await admin.create(theirs);
  const patches = (image: string) => [
    object(
      'apps/v1',
      'Deployment',
      'api',
      '',
      marked('patch', { spec: { template: { spec: { containers: [{ name: 'main', image }] } } } }),
    ),
    object(`${rbac}/v1`, 'Role', 'theirs', '', marked('patch', { rules: [] })),
    role('common', '', marked('shared')),
  ];
  const viewed = connect(account.kubeConfig).inventory({ namespace, name: 'web' });
  const first = await viewed.diff(patches('a'), { readOnly: true });
  expect(actions(first)).toEqual(actions(await web.diff(patches('a'))));
  await web.apply(patches('a'));
  expect(actions(await viewed.diff(patches('a'), { readOnly: true }))).toEqual({ api: 'unchanged' });

  const { changes } = await viewed.diff(patches('b'), { readOnly: true });

  expect(changes).toEqual((await web.diff(patches('b'))).changes.filter(({ name }) => name === 'api'));
  expect(changes[0].fields).toMatchObject([{ before: 'a', after: 'b' }]);
});

test("a custom kind's defaults inside a list are no change", async () => {
  const { namespace, web } = await site();
  const { crd, group, instance } = customKind();
  const items = {
    type: 'object',
    properties: { to: { type: 'string' }, weight: { type: 'integer', default: 1 } },
  };
  const spec = {
    type: 'object',
    properties: { size: { type: 'integer' }, routes: { type: 'array', items } },
  };
  crd.spec.versions[0].schema.openAPIV3Schema = { type: 'object', properties: { spec } };
  await admin.create(crd);
  const widget = (size: number) => [instance('shop', namespace, { spec: { size, routes: [{ to: 'api' }] } })];
  await web.apply(widget(1));
  await eventually(async () => (await admin.request('GET', `/openapi/v3/apis/${group}/v1`)).status === 200);

  const { changes } = await web.diff(widget(2), { readOnly: true });

  expect(changes[0].fields).toEqual([{ path: '/spec/size', before: 1, after: 2 }]);
});
