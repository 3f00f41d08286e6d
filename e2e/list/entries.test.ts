import { expect, test } from 'vitest';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  deployment,
  inventory,
  kubectl,
  manifestFile,
  plane,
  restrictedAccount,
  secret,
  service,
  succeed,
  testProxy,
  unique,
} from '../support/index.js';

async function applied(objects: object[]) {
  const namespace = await admin.namespace();
  const apply = (next: object[], ...flags: string[]) =>
    inventory(['apply', 'web', '-n', namespace, '-f', manifestFile(next), ...flags]);
  await succeed(apply(objects));
  const list = ['list', 'web', '-n', namespace];
  const entries = async (access = plane, ...flags: string[]) => {
    const { json } = await succeed(access.inventory([...list, '-o', 'json', ...flags]));
    return Object.fromEntries(json.entries.map((entry) => [entry.name, entry]));
  };
  return { namespace, apply, list, entries };
}

test('a drifted entry says who edited it and when, and --check fails until an apply repairs it', async () => {
  const objects = [configMap('settings'), service('api')];
  const { namespace, apply, list, entries } = await applied(objects);
  expect((await inventory([...list, '--check'])).code).toBe(0);
  await succeed(kubectl(['patch', 'cm/settings', '-n', namespace, '-p', '{"data":{"key":"edited"}}']));
  await admin.delete(service('api', namespace));

  const { managedFields } = (await admin.get(configMap('settings', namespace))).metadata;
  const { time } = managedFields.find(({ manager }) => manager === 'kubectl-patch');
  expect(await entries()).toMatchObject({
    settings: { state: 'drifted', editors: [{ manager: 'kubectl-patch', time }] },
    api: { state: 'missing' },
  });
  const { code, stdout, stderr } = await inventory([...list, '--check']);
  expect(stdout).toMatch(RegExp(`ConfigMap ${namespace}/settings: .*kubectl-patch.*${time}`));
  expect(stdout).toMatch(/Next: .*apply/);
  expect(stderr).toContain('2 of 2 entries not present');
  expect(code).toBe(1);

  await succeed(apply(objects));
  expect((await inventory([...list, '--check'])).code).toBe(0);
});

test('a terminating entry names its finalizer', async () => {
  const finalizers = ['example.com/backup'];
  const { namespace, list, entries } = await applied([configMap('held', '', { metadata: { finalizers } })]);
  await admin.delete(configMap('held', namespace));
  expect((await entries()).held).toMatchObject({ state: 'terminating', finalizers });
  expect((await inventory(list)).stdout).toMatch(/\/held: .*example.com\/backup.*\n {2}Next: /);
});

test('an entry shows its last error until a run succeeds on it', async () => {
  const { apply, list, entries } = await applied([deployment('api')]);
  const invalid = (name: string) => deployment(name, '', { spec: { replicas: -1 } });
  expect((await apply([invalid('api'), invalid('new')])).code).toBe(1);

  const error = expect.stringContaining('spec.replicas');
  expect(await entries()).toMatchObject({
    api: { state: 'present', error },
    new: { state: 'pending', error },
  });
  const { stdout } = await inventory(list);
  expect(stdout).toMatch(/^Deployment \S+\/api: .*spec.replicas/m);
  expect(stdout).toContain('Last run: apply failed');

  await succeed(apply([deployment('api')]));
  expect((await inventory(list)).stdout).not.toContain('spec.replicas');
});

test('an object that is no longer ours is replaced or moved, and says where to', async () => {
  const { namespace, entries } = await applied([configMap('remade'), configMap('taken')]);
  await admin.delete(configMap('remade', namespace));
  await admin.create(configMap('remade', namespace));
  const taken = manifestFile([configMap('taken')]);
  await succeed(inventory(['apply', 'other', '-n', namespace, '-f', taken, '--take-over']));
  expect(await entries()).toMatchObject({
    remade: { state: 'replaced' },
    taken: { state: 'moved', message: expect.stringContaining(`${namespace}/other`) },
  });
});

test('read rights are enough, and what they do not cover is unknown, not missing', async () => {
  const { namespace, list, entries } = await applied([configMap('open'), secret('closed')]);
  const grant = { namespace, resources: ['configmaps'], verbs: ['get'] };
  const reader = await restrictedAccount(plane, namespace, [grant]);
  expect(await entries(reader)).toMatchObject({
    open: { state: 'present' },
    closed: { state: 'unknown', message: expect.stringContaining('forbidden') },
  });
  expect((await reader.inventory([...list, '--check'])).code).toBe(1);
});

test('--ledger-only reads the ledger and no member', async () => {
  const { namespace, entries } = await applied([deployment('api'), secret('token')]);
  const proxy = await testProxy();
  expect(await entries(proxy, '--ledger-only')).toMatchObject({
    api: { state: 'unknown', uid: await admin.uid(deployment('api', namespace)) },
    token: { state: 'unknown' },
  });
  expect(proxy.requests.map(({ method, path }) => `${method} ${path}`)).toEqual([
    `GET /api/v1/namespaces/${namespace}/configmaps/inventory.web`,
  ]);
});

test('kubectl finds every member by the names of -o name', async () => {
  // Only its group tells this kind from the built-in one.
  const { crd, instance } = customKind({ kind: 'Service' });
  const role = clusterRole(unique('system:reader'));
  const { namespace, list, entries } = await applied([crd, instance('own'), service('api'), role]);
  const names = (await succeed(inventory([...list, '-o', 'name']))).stdout.trim().split('\n');
  const { json } = await succeed(kubectl(['get', '-n', namespace, '-o', 'json', ...names]));
  expect(json.items).toHaveLength(4);
  expect(json.items.map(({ metadata }) => metadata.uid)).toEqual(
    Object.values(await entries()).map(({ uid }) => uid),
  );
});

test('no such inventory is exit 1 with a sentence, and still JSON', async () => {
  const namespace = await admin.namespace();
  const { code, json, stderr } = await inventory(['list', 'web', '-n', namespace, '-o', 'json']);
  expect(json).toEqual({ inventory: { namespace, name: 'web' }, exists: false, entries: [] });
  expect(stderr).toBe(`error: there is no inventory web in namespace ${namespace}\n`);
  expect(code).toBe(1);
});
