import { expect } from 'vitest';
import { admin, clusterRole, configMap, namespaceObject, secret, unique } from '../support/index.js';
import { inventoryVia, memberWrites, outcomes, test, unfinished, type Site } from './site.js';

/** An inventory whose ledger's Namespace is in its set, and does not exist yet. */
function homeless({ proxy }: Site) {
  const name = unique('home');
  return { name, home: namespaceObject(name), web: inventoryVia(proxy, name) };
}

test("the ledger's Namespace is created first and deleted last", async ({ site }) => {
  const { name, home, web } = homeless(site);
  const role = clusterRole(unique('role'));
  const set = [configMap('x'), role, home];
  const created = { x: 'created', [role.metadata.name]: 'created', [name]: 'created' };

  expect(outcomes(await web.diff(set))).toEqual(created);
  expect(site.proxy.writes()).toEqual([]);
  expect(outcomes(await web.apply(set))).toEqual(created);

  expect(Object.values(outcomes(await web.delete()))).toEqual(['deleted', 'deleted', 'deleted']);
  expect(memberWrites(site.proxy).at(-1)).toMatchObject({
    method: 'DELETE',
    path: `/api/v1/namespaces/${name}`,
  });
  expect(await admin.get(home)).toBeUndefined();
});

test("the ledger's Namespace is never pruned, and a later delete still takes it", async ({ site }) => {
  const { name, home, web } = homeless(site);
  await web.apply([home]);
  const result = await web.apply([configMap('x', site.ns)], { dangerousDeleteContents: true });
  expect(outcomes(result)[name]).toBe('held in-use');
  await web.delete();
  expect(await admin.get(home)).toBeUndefined();
});

test("the ledger's Namespace stays while it holds a foreign object, however often it is deleted", async ({
  site,
}) => {
  const { name, home, web } = homeless(site);
  await web.apply([home, configMap('x')]);
  const foreign = await admin.create(secret('theirs', name));
  expect(outcomes(await web.delete())).toEqual({ x: 'deleted', [name]: 'released in-use' });
  expect(await site.entries('web', name)).toBeUndefined();

  await admin.delete(foreign);
  expect((await web.delete()).changes).toEqual([]);
  expect(await site.alive(home)).toEqual([name]);
});

test("the ledger's Namespace outlasts a member elsewhere that cannot be deleted", async ({ site }) => {
  const { name, home, web } = homeless(site);
  await web.apply([home, secret('far', site.ns)]);
  site.proxy.rule({ match: { method: 'DELETE', path: '/secrets' }, respond: { status: 403 } });
  expect(outcomes(await unfinished(web.delete()))).toEqual({
    far: 'failed forbidden',
    [name]: 'failed blocked',
  });
  expect(await site.entries('web', name)).toHaveLength(2);
});

test.for(['delete', 'an apply without it, then delete'])(
  'a Namespace whose ledger was never written is found by %s',
  async (then, { site }) => {
    const { home, web } = homeless(site);
    const rule = site.proxy.rule({ match: { method: 'POST' }, nth: 2, respond: { status: 403 } });
    await unfinished(web.apply([home]));
    expect([rule.hits, await site.alive(home)]).toEqual([1, [home.metadata.name]]);

    if (then !== 'delete') await web.apply([configMap('x')]);
    await web.delete();
    expect(await admin.get(home)).toBeUndefined();
  },
);

test('a Namespace made by --create-namespace is no member, and is never deleted', async ({ site }) => {
  const { name, home, web } = homeless(site);
  await expect(web.apply([configMap('x')])).rejects.toThrow('createNamespace: true');
  await web.apply([configMap('x')], { createNamespace: true });
  await web.delete();
  await web.delete();
  expect(await site.alive(home)).toEqual([name]);
});
