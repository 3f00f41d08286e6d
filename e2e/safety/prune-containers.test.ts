import { expect } from 'vitest';
import {
  admin,
  clusterRole,
  configMap,
  customKind,
  deployment,
  eventually,
  namespaceObject,
  object,
  plane,
  restrictedAccount,
  secret,
  service,
  unique,
} from '../support/index.js';
import { denyDelete } from './policy.js';
import {
  annotated,
  inventoryVia,
  KEEP,
  messageFor,
  noFinalizer,
  outcomes,
  ownedBy,
  test,
  unfinished,
  withFinalizer,
  type Site,
} from './site.js';

const stays = configMap('stays');
const dangerous = { dangerousDeleteContents: true };

/** Applies a Namespace and what `contents` puts in it. */
async function team({ web }: Site, contents: (name: string) => object[] = () => []) {
  const name = unique('team');
  await web.apply([stays, namespaceObject(name), ...contents(name)]);
  return name;
}

test('a dropped Namespace is held while its contents are wanted, whatever the flags', async ({ site }) => {
  const name = await team(site, (name) => [configMap('wanted', name)]);
  const result = await site.web.apply([stays, configMap('wanted', name)], dangerous);
  expect(outcomes(result)[name]).toBe('held in-use');
  expect(messageFor(result, name)).toContain('wanted');
  expect(await site.alive(namespaceObject(name))).toEqual([name]);
});

test('a held Namespace costs no further write, and goes once it is free', async ({ site }) => {
  const name = await team(site);
  const foreign = [await admin.create(secret('one', name))];
  await site.web.apply([stays]);
  foreign.push(await admin.create(secret('two', name)));

  site.proxy.reset();
  const events = [];
  const again = await site.web.apply([stays], { onEvent: (event) => events.push(event) });
  expect(outcomes(again)[name]).toBe('held in-use');
  expect(events).toContainEqual(
    expect.objectContaining({ type: 'warning', message: expect.stringMatching(/one.*two/) }),
  );
  expect(site.proxy.writes()).toEqual([]);

  for (const object of foreign) await admin.delete(object);
  expect(outcomes(await site.web.apply([stays]))[name]).toBe('deleted');
  expect(await admin.get(namespaceObject(name))).toBeUndefined();
});

test("delete releases a Namespace that holds another inventory's objects, and says why", async ({ site }) => {
  const name = await team(site, (name) => [configMap('ours', name)]);
  await site.direct('api').apply([configMap('theirs', name)]);
  const result = await site.web.delete();
  expect(outcomes(result)).toEqual({ stays: 'deleted', ours: 'deleted', [name]: 'released in-use' });
  expect(messageFor(result, name)).toContain('theirs');
  expect(await site.alive(namespaceObject(name), configMap('theirs', name))).toEqual([name, 'theirs']);
  expect(await site.listed()).toBeUndefined();
});

test("the control plane's objects, events, leases and our dependents hold no Namespace", async ({ site }) => {
  const name = await team(site, (name) => [
    deployment('api', name, { spec: { replicas: 1 } }),
    service('api', name),
  ]);
  await admin.create(object('coordination.k8s.io/v1', 'Lease', 'leader', name));
  for (const kind of ['Pod', 'Event', 'Endpoints', 'ConfigMap'])
    await eventually(async () => (await admin.list('v1', kind, name)).length > 0);
  expect(outcomes(await site.web.apply([stays]))[name]).toBe('deleted');
});

test('a kept member holds its Namespace, also after it left the ledger, whatever the flags', async ({
  site,
}) => {
  const name = await team(site, (name) => [secret('kept', name, annotated(KEEP))]);
  expect(outcomes(await site.web.apply([stays], dangerous))).toMatchObject({
    kept: 'released keep',
    [name]: 'held in-use',
  });
  expect(outcomes(await site.web.apply([stays], dangerous))[name]).toBe('held in-use');
  expect(outcomes(await site.web.delete(dangerous))[name]).toBe('released in-use');
  expect(await site.alive(namespaceObject(name), secret('kept', name))).toEqual([name, 'kept']);
});

test('--dangerous-delete-contents deletes a Namespace and a CRD with their foreign objects', async ({
  site,
}) => {
  const { crd, instance } = customKind();
  const name = await team(site, () => [crd]);
  const foreign = [await admin.create(secret('theirs', name)), await admin.create(instance('w', site.ns))];
  const { json } = await site.command(['apply', 'web', '--dangerous-delete-contents'], [stays]);
  expect(outcomes(json)).toMatchObject({ [name]: 'deleted', [crd.metadata.name]: 'deleted' });
  expect(await site.alive(...foreign)).toEqual([]);
});

test('a foreign object that arrives while the members are deleted holds the Namespace', async ({ site }) => {
  const name = await team(site, (name) => [configMap('ours', name)]);
  site.proxy.rule({ match: { method: 'DELETE' }, nth: 1, before: () => admin.create(secret('late', name)) });
  expect(outcomes(await site.web.apply([stays]))[name]).toBe('held in-use');
});

test("a stranger's object in a member's place holds the Namespace", async ({ site }) => {
  const name = await team(site, (name) => [configMap('x', name)]);
  await site.replace(configMap('x', name));
  expect(outcomes(await site.web.delete())).toMatchObject({
    x: 'released replaced',
    [name]: 'released in-use',
  });
});

// The garbage collector leaves such an object alone, for it cannot look the owner up.
test('a foreign object whose owner is of an unknown kind holds the Namespace', async ({ site }) => {
  const name = await team(site);
  const owner = { apiVersion: 'gone.example.com/v1', kind: 'Database', metadata: { name: 'db', uid: 'abc' } };
  await admin.create(secret('credentials', name, ownedBy(owner)));
  expect(outcomes(await site.web.apply([stays]))[name]).toBe('held in-use');
});

test('a Namespace is not deleted to get around the refused DELETE of a member in it', async ({ site }) => {
  const name = await team(site, (name) => [configMap('frozen', name)]);
  const lift = await denyDelete(name, 'frozen');
  const result = await unfinished(site.web.delete());
  await lift();
  expect(outcomes(result)).toEqual({ stays: 'deleted', frozen: 'failed rejected', [name]: 'failed blocked' });
  expect(await site.alive(namespaceObject(name))).toEqual([name]);
  expect(await site.listed()).toEqual(['frozen', name]);
});

test('a Namespace that the caller may not see inside is held', async ({ site }) => {
  const name = await team(site);
  const account = await restrictedAccount(plane, site.ns, [
    { apiGroups: [''], resources: ['namespaces', 'configmaps'] },
  ]);
  const result = await inventoryVia(account, site.ns).apply([stays]);
  expect(outcomes(result)[name]).toBe('held in-use');
  expect(messageFor(result, name)).toContain('cannot be listed');
});

test.for([404, 500])('a LIST that answers %i does not make a Namespace empty', async (status, { site }) => {
  const name = await team(site);
  await admin.create(secret('theirs', name));
  site.proxy.rule({ match: { path: `/namespaces/${name}/secrets` }, respond: { status } });
  expect(outcomes(await site.web.apply([stays]))[name]).toBe('held in-use');
});

test('a dropped CRD is held while an instance is wanted or kept, whatever the flags', async ({ site }) => {
  const { crd, instance } = customKind();
  const { name } = crd.metadata;
  const widget = instance('w', site.ns, annotated(KEEP));
  await site.web.apply([stays, crd, widget]);
  for (const set of [[stays, widget], [stays], [stays]])
    expect(outcomes(await site.web.apply(set, dangerous))[name]).toBe('held in-use');
  expect(await site.alive(crd, widget)).toEqual([name, 'w']);
});

test('a CRD that serves no version is held, and its instances do not count as gone', async ({ site }) => {
  const { crd, instance } = customKind();
  const serve = (value: boolean) => admin.patch(crd, [{ op: 'add', path: '/spec/versions/0/served', value }]);
  const other = site.direct('api');
  await site.web.apply([stays, crd]);
  await other.apply([instance('w')]);
  await serve(false);
  await eventually(async () => (await admin.get(instance('w', site.ns))) === undefined);

  const { changes } = await site.web.apply([stays]);
  expect(changes).toContainEqual(expect.objectContaining({ action: 'held', reason: 'in-use' }));
  expect(outcomes(await unfinished(other.delete()))).toEqual({ w: 'failed unavailable' });
  expect(await site.listed('api')).toEqual(['w']);

  await serve(true);
  await eventually(async () => (await admin.get(instance('w', site.ns))) !== undefined);
  await eventually(async () => expect(outcomes(await other.delete())).toEqual({ w: 'deleted' }));
});

test('default and kube-* are never deleted, whatever the flags', async ({ site }) => {
  const names = ['default', unique('kube')];
  await site.web.apply([namespaceObject(names[1])]);
  await site.web.record([namespaceObject('default')]);
  // Should the guard fail, the shared control plane must not pay for it.
  site.proxy.rule({ match: { method: 'DELETE', path: /namespaces\/[^/]+$/ }, respond: { status: 403 } });
  expect(outcomes(await site.web.delete(dangerous))).toEqual(
    Object.fromEntries(names.map((name) => [name, 'released protected'])),
  );
});

test('recreate does not delete a CRD that has an instance made by hand', async ({ site }) => {
  const { crd, instance } = customKind();
  await site.web.apply([crd]);
  const theirs = await admin.create(instance('theirs', site.ns));
  const rescoped = annotated(
    { 'kube-inventory.dev/recreate': 'true' },
    { ...crd, spec: { ...crd.spec, scope: 'Cluster' } },
  );
  expect(messageFor(await unfinished(site.web.apply([rescoped])), crd.metadata.name)).toContain('theirs');
  expect(await admin.get(theirs)).toEqual(theirs);
});

test('the dependents of a member hold no Namespace once its CRD is gone too', async ({ site }) => {
  const { crd, instance } = customKind();
  const name = await team(site, (name) => [crd, instance('widget', name)]);
  await admin.create(secret('child', name, ownedBy(await admin.get(instance('widget', name)))));
  expect(outcomes(await site.web.delete())[name]).toBe('deleted');
});

test.for(['apply', 'delete'])(
  'they hold none either if the %s that deleted the CRD had to wait for it',
  async (verb, { site }) => {
    const { crd, instance } = customKind();
    const slow = { ...crd, metadata: { ...crd.metadata, ...withFinalizer.metadata } };
    const name = await team(site, (name) => [slow, instance('widget', name)]);
    const child = secret('child', name, ownedBy(await admin.get(instance('widget', name))));
    await admin.create(child);
    const run = (inventory, options = {}) =>
      verb === 'apply' ? inventory.apply([stays], options) : inventory.delete(options);

    const stop = new AbortController();
    const first = unfinished(run(site.web, { signal: stop.signal }));
    await eventually(async () => !(await site.listed())?.includes('widget') && !(await site.isLocked()));
    await eventually(async () => (await admin.get(crd)).metadata.deletionTimestamp !== undefined);
    stop.abort();
    await first;
    await admin.patch(crd, noFinalizer);
    await admin.gone(crd);
    await eventually(async () => (await admin.request('GET', `/apis/${crd.spec.group}`)).status === 404);
    // The garbage collector is behind: it still has to take the child.
    if (!(await admin.get(child))) await admin.create(child);

    expect(outcomes(await run(site.direct()))[name]).toBe('deleted');
  },
);

test('delete does not give up a Namespace because the owner of an object in it cannot be read', async ({
  site,
}) => {
  const name = await team(site);
  const owner = await admin.create(clusterRole(unique('owner')));
  await admin.create(secret('child', name, ownedBy(owner)));
  site.proxy.rule({ match: { path: `/clusterroles/${owner.metadata.name}` }, respond: { status: 500 } });
  const result = await unfinished(site.web.delete());
  expect(outcomes(result)[name]).toBe('failed unavailable');
  expect(messageFor(result, name)).toMatch(/owners of .*child cannot be read/);
  expect(await site.listed()).toEqual([name]);
  expect(outcomes(await site.direct().delete())[name]).toBe('released in-use');
});

test('delete releases a CRD whose foreign instance has an ownerReference that can never be followed', async ({
  site,
}) => {
  const { crd, instance } = customKind({ scope: 'Cluster' });
  await site.web.apply([crd]);
  const owner = await admin.create(secret('owner', site.ns));
  await admin.create(instance('theirs', '', ownedBy(owner)));
  expect(outcomes(await site.web.delete())).toEqual({ [crd.metadata.name]: 'released in-use' });
});
