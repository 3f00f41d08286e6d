import { expect, test } from 'vitest';
import {
  admin,
  clusterRole,
  configMap,
  deployment,
  inventory,
  ledgerOf,
  manifestFile,
  succeed,
  testProxy,
  unique,
} from '../support/index.js';

async function applied(objects: object[]) {
  const namespace = await admin.namespace();
  const proxy = await testProxy();
  const cli = (...args: string[]) => proxy.inventory([...args, '-n', namespace, '-o', 'json']);
  await succeed(cli('apply', 'web', '-f', manifestFile(objects)));
  proxy.reset();
  const holder = async (object: string) => (await succeed(cli('owner', object))).json.inventory;
  return { namespace, proxy, cli, holder };
}

test('a released member loses its marks, keeps its UID, and outlives the inventory', async () => {
  const { namespace, cli, holder } = await applied([deployment('api'), configMap('other')]);
  const api = deployment('api', namespace);
  const uid = await admin.uid(api);

  const { json } = await succeed(cli('release', 'web', 'deploy/api'));
  expect(json.changes).toMatchObject([{ name: 'api', action: 'released', reason: 'requested', uid }]);
  expect(await holder('deploy/api')).toBeNull();
  await succeed(cli('delete', 'web'));

  const { metadata } = await admin.get(api);
  expect(metadata.uid).toBe(uid);
  expect(JSON.stringify(metadata.annotations ?? {})).not.toContain('kube-inventory.dev/');
  expect(await admin.get(configMap('other', namespace))).toBeUndefined();
});

test('--all removes the ledger and deletes nothing, and another inventory can then adopt', async () => {
  const objects = [configMap('a'), clusterRole(unique('reader'))];
  const { namespace, proxy, cli } = await applied(objects);
  await succeed(cli('release', 'web', '--all'));

  const ledger = ledgerOf('web', namespace);
  expect(await admin.get(ledger)).toBeUndefined();
  expect(proxy.seen({ method: 'DELETE' }).map(({ path }) => path)).toEqual([await admin.path(ledger)]);
  const { json } = await succeed(cli('adopt', 'next', '-f', manifestFile(objects)));
  expect(json.changes).toMatchObject([{ action: 'adopted' }, { action: 'adopted' }]);
});

test('a dry run writes nothing, and nor does a list of names with one that is no member', async () => {
  const { proxy, cli } = await applied([configMap('a')]);
  expect((await cli('release', 'web', 'cm/a', '--dry-run')).json.changes).toMatchObject([
    { action: 'released' },
  ]);
  const { code, stderr } = await cli('release', 'web', 'cm/a', 'cm/stranger');
  expect(stderr).toContain('stranger');
  expect({ code, writes: proxy.writes() }).toEqual({ code: 2, writes: [] });
});

test('a member that cannot be read can be released, which lets a delete finish', async () => {
  const { namespace, proxy, cli } = await applied([deployment('api'), configMap('a')]);
  proxy.rule({ match: { path: '/deployments' }, respond: { status: 403 } });
  const stuck = await cli('delete', 'web');
  expect(stuck.code).toBe(1);
  expect(stuck.stderr).toContain('inventory release web');

  await succeed(cli('release', 'web', 'deployment.apps/api'));
  await succeed(cli('delete', 'web'));
  expect(await admin.get(ledgerOf('web', namespace))).toBeUndefined();
  expect(await admin.get(deployment('api', namespace))).toBeDefined();
});

test("owner names the inventory in each of kubectl's spellings, and writes nothing", async () => {
  const role = clusterRole(unique('reader'));
  const { namespace, proxy, holder } = await applied([deployment('api'), role]);
  const names = ['deploy/api', 'Deployment/api', 'deployments.apps/api', `clusterrole/${role.metadata.name}`];
  for (const name of names) expect(await holder(name)).toEqual({ namespace, name: 'web' });
  expect(proxy.writes()).toEqual([]);
  const { stdout } = await inventory(['owner', 'deploy/api', '-n', namespace]);
  expect(stdout).toBe(`deploy/api is in the inventory ${namespace}/web\n`);
});

test('owner finds a member with no mark in the ledgers, and does not believe a copied mark', async () => {
  const { namespace, holder } = await applied([configMap('a')]);
  const member = configMap('a', namespace);
  const { annotations } = (await admin.get(member)).metadata;
  await admin.create(configMap('copy', namespace, { metadata: { annotations } }));
  await admin.patch(member, { metadata: { annotations: null } });

  expect(await holder('cm/a')).toEqual({ namespace, name: 'web' });
  expect(await holder('cm/copy')).toBeNull();
});
