import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  inventory,
  kubectl,
  ledgerOf,
  manifestFile,
  plane,
  serviceAccount,
  succeed,
  testProxy,
} from '../support/index.js';

const applyArgs = (namespace: string, name: string, objects = [configMap(name)]) => [
  ...['apply', name, '-n', namespace],
  ...['-f', manifestFile(objects)],
];

test('list shows one namespace, -A shows all, and kubectl takes the names', async () => {
  const [here, there] = [await admin.namespace(), await admin.namespace()];
  const none = await succeed(inventory(['list', '-n', here]));
  expect(none).toMatchObject({ stdout: '', stderr: `No inventories in namespace ${here}.\n` });
  await succeed(inventory(applyArgs(here, 'web', [configMap('a'), configMap('b')])));
  await succeed(inventory(applyArgs(there, 'db')));

  const web = { namespace: here, name: 'web', entryCount: 2 };
  expect((await inventory(['list', '-n', here, '-o', 'json'])).json.inventories).toMatchObject([web]);
  const { stdout } = await succeed(inventory(['list', '-A']));
  // There is a column of revisions if another test's inventory has one.
  expect(stdout).toMatch(RegExp(`^${here} +web +2( +-){2,3} +apply ok \\d+[sm] ago +\\d+[sm]$`, 'm'));
  expect(stdout).toMatch(RegExp(`^${there} +db +1 `, 'm'));
  const name = (await inventory(['list', '-n', here, '-o', 'name'])).stdout.trim();
  const { json } = await succeed(kubectl(['get', name, '-n', here, '-o', 'json']));
  expect(json.metadata.uid).toBe(await admin.uid(ledgerOf('web', here)));
});

test('a damaged ledger, a failed run and a held lock each show, and none hides the others', async () => {
  const namespace = await admin.namespace();
  await succeed(inventory(applyArgs(namespace, 'damaged')));
  await admin.patch(ledgerOf('damaged', namespace), { data: { entries: '{"cut' } });
  await inventory(applyArgs(namespace, 'failed', [deployment('bad', '', { spec: { replicas: -1 } })]));
  const proxy = await testProxy();
  const hung = proxy.rule({ match: { method: 'PATCH' }, fault: 'hang' });
  const running = proxy.inventory(applyArgs(namespace, 'locked'));
  await eventually(() => hung.hits > 0);
  await running.kill();

  const { json } = await succeed(inventory(['list', '-n', namespace, '-o', 'json']));
  expect(json.inventories).toMatchObject([
    { name: 'damaged', error: expect.stringContaining('inventory adopt damaged') },
    { name: 'failed', lastRun: { verb: 'apply', ok: false } },
    { name: 'locked', lock: { holder: expect.stringContaining(hostname()) } },
  ]);
  const { stdout } = await succeed(inventory(['list', '-n', namespace, '-o', 'wide']));
  expect(stdout).toContain(json.inventories[0].error);
  expect(stdout).toMatch(/failed .*apply failed .*spec.replicas/);
  expect(stdout).toContain(json.inventories[2].lock.holder);
  const locked = await inventory(['list', 'locked', '-n', namespace]);
  expect(locked.stdout).toMatch(/locked +pending[^]*Locked by: .*Wait for that run/);
});

test("--owner finds an operator's ledger in another namespace, and shows its entries", async () => {
  const [namespace, ledgerNamespace] = [await admin.namespace(), await admin.namespace()];
  const reconcile = createReconciler(connect(plane.kubeConfig), {
    ledgerNamespace,
    render: async () => [configMap('made', namespace)],
  });
  await reconcile(await admin.create(serviceAccount('tenant', namespace)));
  await admin.create(serviceAccount('idle', namespace));
  const list = (owner: string, ...flags: string[]) =>
    inventory(['list', '--owner', owner, '-n', namespace, ...flags]);

  expect((await succeed(list('sa/tenant', '-o', 'json', '--check'))).json).toMatchObject({
    inventory: { namespace: ledgerNamespace },
    entries: [{ name: 'made', state: 'present' }],
    inventories: [{ namespace: ledgerNamespace, entryCount: 1 }],
  });
  expect((await list('sa/tenant')).stdout).toMatch(
    RegExp(`made +present[^]*Owner: ServiceAccount ${namespace}/tenant`),
  );
  const idle = await list('sa/idle', '-o', 'json');
  expect({ code: idle.code, json: idle.json }).toEqual({ code: 1, json: { inventories: [] } });
});

test('the overview says which inventories need attention, and --check also reads their members', async () => {
  const namespace = await admin.namespace();
  const list = (...flags: string[]) => inventory(['list', '-n', namespace, ...flags]);
  await succeed(
    inventory(applyArgs(namespace, 'well', [deployment('starting', '', { spec: { replicas: 1 } })])),
  );
  await succeed(inventory(applyArgs(namespace, 'robbed')));
  expect((await succeed(list('--check'))).stdout).not.toContain('attention');

  await admin.delete(configMap('robbed', namespace));
  await inventory(applyArgs(namespace, 'failed', [deployment('bad', '', { spec: { replicas: -1 } })]));
  const proxy = await testProxy();
  const { stdout } = await succeed(proxy.inventory(['list', '-n', namespace]));
  expect(stdout).toMatch(
    /Needs attention:\n {2}\S+\/failed: the last apply failed: .*spec.replicas.*\n {2}Next: /,
  );
  expect(proxy.requests).toHaveLength(1);

  const { code, json, stderr } = await list('--check', '-o', 'json');
  expect(json.inventories.map(({ name, attention }) => [name, attention?.at(-1)])).toEqual([
    ['failed', `Deployment ${namespace}/bad is pending`],
    ['robbed', `ConfigMap ${namespace}/robbed is missing`],
    ['well', undefined],
  ]);
  expect([code, stderr]).toEqual([1, 'error: 2 of 3 inventories need attention\n']);
});

test('list names an owner that cannot render, and then its orphaned ledger', async () => {
  const namespace = await admin.namespace();
  const { crd, instance } = customKind();
  await admin.create(crd);
  const reconcile = createReconciler(connect(plane.kubeConfig), {
    ledgerNamespace: namespace,
    render: async ({ spec }) => {
      if (spec.size < 0) throw new Error('size is negative');
      return [configMap('made', namespace)];
    },
  });
  const shop = instance('shop', namespace, { spec: { size: -1 } });
  const resize = async (size: number) => reconcile(await admin.patch(shop, { spec: { size } }));
  const owned = () => inventory(['list', '--owner', `${crd.metadata.name}/shop`, '-n', namespace]);
  const overview = () => inventory(['list', '-n', namespace, '--check']);
  const cannotRender = /Widget \S+shop is not Ready: RenderFailed: .*size is negative/;

  await reconcile(await admin.create(shop));
  const { stdout: table, stderr } = await owned();
  expect(table + stderr).toMatch(cannotRender);
  await resize(1);
  await succeed(overview());
  await resize(-2);
  expect((await owned()).stdout).toMatch(RegExp(`${cannotRender.source}\\n  Next: `));
  expect(await overview()).toMatchObject({ code: 1, stdout: expect.stringMatching(cannotRender) });

  await admin.patch(shop, { metadata: { finalizers: null } });
  await admin.delete(shop);
  expect(await overview()).toMatchObject({ code: 1, stdout: expect.stringContaining('orphaned') });
  const { stdout } = await owned();
  expect(stdout).toMatch(/orphaned: its owner Widget \S+shop is gone.*\n {2}Next: to delete the members/);
  await succeed(inventory(/inventory (release .*)/.exec(stdout)[1].split(' ')));
  expect((await succeed(overview())).stderr).toContain('No inventories');
});

test("owner follows a pod up to its Deployment's inventory, and says when nothing has the name", async () => {
  const namespace = await admin.namespace();
  const api = deployment('api', namespace, { spec: { replicas: 1 } });
  await succeed(inventory(applyArgs(namespace, 'web', [api, configMap('gone')])));
  await admin.delete(configMap('gone', namespace));
  const owner = (...args: string[]) => succeed(inventory(['owner', '-n', namespace, ...args]));
  const pod = await eventually(
    async () => `pod/${(await admin.list('v1', 'Pod', namespace))[0].metadata.name}`,
  );

  expect((await owner(pod)).stdout).toBe(
    `${pod} belongs to Deployment ${namespace}/api, which is in the inventory ${namespace}/web\n`,
  );
  expect((await owner(pod, '-o', 'json')).json).toMatchObject({
    inventory: { namespace, name: 'web' },
    via: { kind: 'Deployment', name: 'api', uid: await admin.uid(api) },
  });
  expect((await owner('cm/never')).stdout).toBe('cm/never was not found\n');
  expect((await owner('cm/never', '-o', 'json')).json).toEqual({ inventory: null, exists: false });
  expect((await owner('cm/gone')).stdout).toContain(`not found, but the inventory ${namespace}/web lists it`);
});

test('owner ends at a cycle of ownerReferences', async () => {
  const namespace = await admin.namespace();
  const pair = [await admin.create(configMap('a', namespace)), await admin.create(configMap('b', namespace))];
  for (const [
    index,
    {
      apiVersion,
      kind,
      metadata: { name, uid },
    },
  ] of pair.entries()) {
    await admin.patch(pair[1 - index], { metadata: { ownerReferences: [{ apiVersion, kind, name, uid }] } });
  }
  expect((await succeed(inventory(['owner', 'cm/a', '-n', namespace]))).stdout).toBe(
    'cm/a is in no inventory\n',
  );
});
