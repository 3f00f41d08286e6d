import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { connect } from '../src/index.js';
import { createReconciler } from '../src/operator/index.js';
import {
  admin,
  configMap,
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
} from './support/index.js';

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
  expect(stdout).toMatch(RegExp(`^${here} +web +2 +- +- +apply ok \\d+[sm] ago +\\d+[sm]$`, 'm'));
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
  expect(locked.stdout).toMatch(/locked +pending[^]*Locked by: /);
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
