import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { outcomes, whatRuns } from './legacy/checks.js';
import { helmIn } from './legacy/helm.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  inventory,
  ledgerOf,
  manifestFile,
  object,
  plane,
  restrictedAccount,
  secret,
  service,
  succeed,
  testProxy,
  toYaml,
  type Access,
  type Json,
} from '../support/index.js';

const PASSWORD = 'tr0ub4dor-and-3';
const settings = (data: Json) => configMap('settings', undefined, { data });
const invalid = service('invalid', undefined, { spec: { ports: [{ port: 99999 }] } });
const shop = [
  deployment('api'),
  service('api'),
  secret('login', undefined, { stringData: { password: PASSWORD } }),
];

const adopt = (access: Access, ns: string, ...flags: string[]) =>
  access.inventory(['adopt', 'web', '-n', ns, '--from', 'helm:shop', '-o', 'json', ...flags]);
const revision = (ns: string, number: number) =>
  object('v1', 'Secret', `sh.helm.release.v1.shop.v${number}`, ns);

describe.each([3, 4] as const)('Helm %i', (major) => {
  test('an upgraded release is adopted and retired with no rollout, and a dropped key is removed', async () => {
    const ns = await admin.namespace();
    const helm = helmIn(plane, major, ns);
    await succeed(helm.upgrade([...shop, settings({ a: '1' }), configMap('dropped')]));
    await succeed(helm.upgrade([...shop, settings({ a: '1', b: '2' })]));
    const before = await whatRuns(admin, ns);
    const uid = await admin.uid(configMap('settings', ns));

    const { json, stdout, stderr } = await succeed(adopt(plane, ns, '--retire'));

    expect(outcomes(json)).toEqual({
      'Deployment/api': 'adopted',
      'Service/api': 'adopted',
      'Secret/login': 'adopted',
      'ConfigMap/settings': 'adopted',
    });
    expect(await helm.releases()).toEqual([]);
    expect(await whatRuns(admin, ns)).toEqual(before);
    const said = stdout + stderr + JSON.stringify(await admin.get(ledgerOf('web', ns)));
    for (const value of [PASSWORD, btoa(PASSWORD)]) expect(said).not.toContain(value);

    await succeed(inventory(['apply', 'web', '-n', ns, '-f', manifestFile([...shop, settings({ a: '1' })])]));
    const { data, metadata } = await admin.get(configMap('settings', ns));
    expect([data, metadata.uid]).toEqual([{ a: '1' }, uid]);
    expect(await whatRuns(admin, ns)).toEqual(before);
  });

  test('what a failed upgrade made is adopted too, and a hook is not', async () => {
    const ns = await admin.namespace();
    const helm = helmIn(plane, major, ns);
    const hook = configMap('hook', undefined, {
      metadata: { annotations: { 'helm.sh/hook': 'pre-install' } },
    });
    await succeed(helm.upgrade([configMap('first'), hook]));
    expect((await helm.upgrade([configMap('second'), invalid])).code).toBe(1);

    const { json } = await succeed(adopt(plane, ns, '--retire'));

    expect(outcomes(json)).toEqual({
      'ConfigMap/first': 'adopted',
      'ConfigMap/second': 'adopted',
      'Service/invalid': 'not-found',
    });
    expect(await admin.list('v1', 'Secret', ns)).toEqual([]);
  });
});

test("a chart's hooks and CRDs are named, and the guide's recipe keeps them and its password", async () => {
  const ns = await admin.namespace();
  const { helm, chart } = helmIn(plane, 4, ns);
  const { crd } = customKind();
  const hook = (name: string, event: string) =>
    configMap(name, undefined, { metadata: { annotations: { 'helm.sh/hook': event } } });
  const folder = chart(
    [deployment('api'), hook('installed', 'pre-install'), hook('upgraded', 'pre-install,pre-upgrade')],
    {
      'crds/widgets.yaml': toYaml([crd]),
      'templates/login.yaml': [
        '{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}',
        'apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\ndata:',
        '  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old | quote }}',
      ].join('\n'),
    },
  );
  await succeed(helm('install', 'shop', folder));
  const state = async () => [
    await Promise.all([crd, configMap('installed', ns)].map((each) => admin.uid(each))),
    (await admin.get(secret('login', ns))).data,
    await whatRuns(admin, ns),
  ];
  const before = await state();
  const apply = async () => {
    const { stdout } = await succeed(
      helm('template', 'shop', folder, '--include-crds', '--dry-run=server', '--take-ownership'),
    );
    return (await succeed(inventory(['apply', 'web', '-n', ns, '-f', '-', '-o', 'json'], { stdin: stdout })))
      .json;
  };

  const { json } = await succeed(adopt(plane, ns, '--retire'));
  const [, command, caution] = json.notice.split('\n');
  expect(caution).toContain('--include-crds');
  const taken = await succeed(inventory([...command.split(' ').slice(1), '-o', 'json']));
  expect(taken.json.changes.map(({ name }: Json) => name)).toEqual([
    'installed',
    'upgraded',
    crd.metadata.name,
  ]);
  await apply();
  expect(await state()).toEqual(before);
  expect(new Set((await apply()).changes.map(({ action }: Json) => action))).toEqual(new Set(['unchanged']));
  expect((await succeed(inventory(['list', '--untracked', '-n', ns, '-o', 'json']))).json.untracked).toEqual(
    [],
  );
});

test('a release in ConfigMaps is adopted by a user who may not read Secrets', async () => {
  const ns = await admin.namespace();
  const helm = helmIn(plane, 4, ns, { HELM_DRIVER: 'configmap' });
  await succeed(helm.upgrade([settings({ a: '1' })]));
  const user = await restrictedAccount(plane, ns, [{ namespace: ns, resources: ['configmaps'] }]);
  const { json } = await succeed(adopt(user, ns, '--retire'));
  expect(outcomes(json)).toEqual({ 'ConfigMap/settings': 'adopted' });
  expect(await helm.releases()).toEqual([]);
});

test('Secrets that may not be listed do not count as no release', async () => {
  const ns = await admin.namespace();
  const user = await restrictedAccount(plane, ns, [{ namespace: ns, resources: ['configmaps'] }]);
  const { code, json } = await adopt(user, ns);
  expect([code, json.error]).toEqual([1, expect.stringContaining('forbidden')]);
});

test('Helm stays until --retire, which works after an apply has removed its marks', async () => {
  const ns = await admin.namespace();
  const helm = helmIn(plane, 4, ns);
  await succeed(helm.upgrade([settings({ a: '1' })]));

  const { json } = await succeed(adopt(plane, ns));
  expect(json.retirement).toEqual({
    steps: [expect.stringContaining('sh.helm.release.v1.shop.v1')],
    done: false,
  });
  expect(await helm.releases()).toHaveLength(1);

  await succeed(inventory(['apply', 'web', '-n', ns, '-f', manifestFile([settings({ a: '1' })])]));
  expect(
    (await admin.get(configMap('settings', ns))).metadata.annotations['meta.helm.sh/release-name'],
  ).toBeUndefined();
  expect(outcomes((await succeed(adopt(plane, ns, '--retire'))).json)).toEqual({
    'ConfigMap/settings': 'unchanged',
  });
  expect(await helm.releases()).toEqual([]);
});

test('what Helm sets between adopt and --retire is absorbed too', async () => {
  const ns = await admin.namespace();
  const helm = helmIn(plane, 3, ns);
  await succeed(helm.upgrade([settings({ a: '1' })]));
  await succeed(adopt(plane, ns));
  await succeed(helm.upgrade([settings({ a: '1', b: '2' })]));
  await succeed(adopt(plane, ns, '--retire'));
  await succeed(inventory(['apply', 'web', '-n', ns, '-f', manifestFile([settings({ a: '1' })])]));
  expect((await admin.get(configMap('settings', ns))).data).toEqual({ a: '1' });
});

test('Helm stays if one member is refused, and goes only after the ledger is committed', async () => {
  const ns = await admin.namespace();
  const helm = helmIn(plane, 4, ns);
  await succeed(helm.upgrade(shop));
  const proxy = await testProxy();
  proxy.rule({ match: { method: 'PATCH', path: '/services/' }, respond: { status: 403 } });
  expect((await adopt(proxy, ns, '--retire')).code).toBe(1);
  expect(await helm.releases()).toHaveLength(1);

  proxy.reset();
  let ledger: Json;
  proxy.rule({
    match: { method: 'DELETE' },
    before: async () => (ledger = await admin.get(ledgerOf('web', ns))),
  });
  const uid = await admin.uid(revision(ns, 1));
  await succeed(adopt(proxy, ns, '--retire'));

  expect(ledger.data.lock).toBeUndefined();
  expect(ledger.data.entries.trim().split('\n')).toHaveLength(shop.length);
  expect(JSON.parse(proxy.seen({ method: 'DELETE' })[0].body).preconditions.uid).toBe(uid);
});

test.each([1, 2, 3])('a retirement killed after deleting %i of three revisions is finished', async (nth) => {
  const ns = await admin.namespace();
  const helm = helmIn(plane, 4, ns);
  for (const a of ['1', '2']) await succeed(helm.upgrade([settings({ a })]));
  expect((await helm.upgrade([invalid])).code).toBe(1);
  const proxy = await testProxy();
  proxy.rule({ match: { method: 'DELETE' }, nth, after: () => running.kill(), fault: 'lose-reply' });
  const running = adopt(proxy, ns, '--retire');
  expect((await running).signal).toBe('SIGKILL');

  expect((await succeed(adopt(plane, ns, '--retire'))).json.retirement.done).toBe(true);
  expect(await admin.list('v1', 'Secret', ns)).toEqual([]);
});

test('a release that is pending or damaged is refused, and its values are not shown', async () => {
  const ns = await admin.namespace();
  await succeed(helmIn(plane, 4, ns).upgrade(shop));
  await admin.patch(revision(ns, 1), { metadata: { labels: { status: 'pending-upgrade' } } });
  expect(await adopt(plane, ns)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('pending-upgrade'),
  });

  for (const text of [`{"manifest": ${PASSWORD}`, JSON.stringify({ manifest: `password: *${PASSWORD}` })]) {
    const release = btoa(gzipSync(text).toString('base64'));
    await admin.patch(revision(ns, 1), { metadata: { labels: { status: 'deployed' } }, data: { release } });
    const { code, stdout, stderr } = await adopt(plane, ns);
    expect([code, stderr]).toEqual([2, expect.stringContaining('sh.helm.release.v1.shop.v1')]);
    expect(stdout + stderr).not.toContain(PASSWORD.slice(0, 6));
  }
  expect(await admin.get(ledgerOf('web', ns))).toBeUndefined();
});
