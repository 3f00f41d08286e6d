import { expect } from 'vitest';
import {
  admin,
  configMap,
  customKind,
  eventually,
  namespaceObject,
  object,
  scratchFile,
  secret,
  service,
  succeed,
  unique,
} from '../support/index.js';
import { denyDelete } from './policy.js';
import { FINALIZER, messageFor, noFinalizer, noMarks, outcomes, test, withFinalizer } from './site.js';

const apply = ['apply', 'web'];
const remove = ['delete', 'web'];

test("a stranger's object in a member's place survives the prune", async ({ site }) => {
  const [stays, dropped] = [configMap('stays', site.ns), configMap('dropped', site.ns)];
  await succeed(site.command(apply, [stays, dropped]));
  const stranger = await site.replace(dropped);

  const { json } = await succeed(site.command(apply, [stays]));
  expect(outcomes(json)).toEqual({ stays: 'unchanged', dropped: 'released replaced' });
  expect(await admin.get(dropped)).toEqual(stranger);
  expect(await site.listed()).toEqual(['stays']);
});

test('a member stripped of its marks is still pruned', async ({ site }) => {
  const [stays, dropped] = [configMap('stays', site.ns), configMap('dropped', site.ns)];
  await succeed(site.command(apply, [stays, dropped]));
  await admin.patch(dropped, { metadata: { ...noMarks.metadata, managedFields: [{}] } });

  const { json } = await succeed(site.command(apply, [stays]));
  expect(outcomes(json).dropped).toBe('deleted');
  expect(await site.alive(stays, dropped)).toEqual(['stays']);
});

test('a dropped Namespace that holds a foreign object is held, with a warning', async ({ site }) => {
  const [stays, team] = [configMap('stays', site.ns), unique('team')];
  await succeed(site.command(apply, [stays, namespaceObject(team), configMap('ours', team)]));
  const foreign = await admin.create(secret('theirs', team));

  const { json, stderr } = await succeed(site.command(apply, [stays]));
  expect(outcomes(json)).toEqual({ stays: 'unchanged', ours: 'deleted', [team]: 'held in-use' });
  expect(messageFor(json, team)).toContain('theirs');
  expect(stderr).toContain('theirs');
  expect(await site.alive(namespaceObject(team), foreign)).toEqual([team, 'theirs']);
  expect(await site.listed()).toEqual(['stays', team]);
});

test('an upgrade that drops a CRD holds it while an instance made by hand exists', async ({ site }) => {
  const [pools, next] = [customKind({ kind: 'AddressPool' }), customKind({ kind: 'IpPool' })];
  await succeed(site.command(apply, [pools.crd, configMap('config', site.ns)]));
  const pool = await admin.create(pools.instance('production', site.ns));
  const upgrade = [next.crd, configMap('config', site.ns, { data: { version: '2' } })];

  const { json, stderr } = await succeed(site.command(apply, upgrade));
  const { name } = pools.crd.metadata;
  expect(outcomes(json)).toEqual({
    [name]: 'held in-use',
    [next.crd.metadata.name]: 'created',
    config: 'updated',
  });
  expect(messageFor(json, name)).toMatch(/AddressPool.*production/);
  expect(stderr).toContain('production');
  expect(await admin.get(pool)).toEqual(pool);

  await admin.delete(pool);
  expect(outcomes((await succeed(site.command(apply, upgrade))).json)[name]).toBe('deleted');
  expect(await admin.get(pools.crd)).toBeUndefined();
});

test('a member that another inventory took over survives when the first drops it', async ({ site }) => {
  const [stays, moved] = [configMap('stays', site.ns), configMap('moved', site.ns)];
  await succeed(site.command(apply, [stays, moved]));
  const uid = await admin.uid(moved);
  await succeed(site.command(['apply', 'api', '--take-over'], [moved]));

  expect(outcomes((await succeed(site.command(apply, [stays]))).json).moved).toBe('released moved');
  expect(await admin.uid(moved)).toBe(uid);
  await succeed(site.command(['delete', 'api']));
  expect(await site.alive(stays, moved)).toEqual(['stays']);
});

test('what a killed run created is pruned by the next, with no manual unlock', async ({ site }) => {
  const first = ['a', 'b', 'c', 'd'].map((name) => configMap(name, site.ns));
  const running = site.command([...apply, '--lock-ttl=2s', '--concurrency=1'], first);
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 2, after: () => running.kill(), fault: 'lose-reply' });
  expect((await running).signal).toBe('SIGKILL');
  expect(await site.alive(...first)).toHaveLength(2);
  expect(await site.isLocked()).toBe(true);

  await succeed(site.command(apply, [configMap('e')]));
  expect(await site.alive(...first)).toEqual([]);
  expect(await site.listed()).toEqual(['e']);
});

test('a denied DELETE exits 1 and keeps its entry, and the next run deletes it', async ({ site }) => {
  const [stays, frozen, free] = ['stays', 'frozen', 'free'].map((name) => configMap(name, site.ns));
  await succeed(site.command(apply, [stays, frozen, free]));
  const lift = await denyDelete(site.ns, 'frozen');

  const { code, json } = await site.command(apply, [stays]);
  expect([code, json.ok]).toEqual([1, false]);
  expect(outcomes(json)).toEqual({ stays: 'unchanged', frozen: 'failed rejected', free: 'deleted' });
  expect(messageFor(json, 'frozen')).toMatch(/change freeze.*inventory release web/);
  const { entries } = (await site.command(['list', 'web'])).json;
  expect(entries.find(({ name }) => name === 'frozen').message).toContain('change freeze');

  await lift();
  expect(outcomes((await succeed(site.command(apply, [stays]))).json).frozen).toBe('deleted');
  expect(await site.alive(stays, frozen, free)).toEqual(['stays']);
});

test('a finalizer that outlasts the timeout is named, and the next run finishes', async ({ site }) => {
  const [stuck, free] = [configMap('stuck', site.ns, withFinalizer), configMap('free', site.ns)];
  await succeed(site.command(apply, [stuck, free]));

  const { code, json } = await site.command([...remove, '--timeout=8s']);
  expect(code).toBe(1);
  expect(outcomes(json)).toEqual({ stuck: 'failed terminating', free: 'deleted' });
  expect(messageFor(json, 'stuck')).toContain(FINALIZER);
  expect((await site.command(['list', 'web'])).json.entries).toMatchObject([
    { name: 'stuck', state: 'terminating', message: expect.stringContaining(FINALIZER) },
  ]);

  await admin.patch(stuck, noFinalizer);
  await succeed(site.command(remove));
  expect(await site.listed()).toBeUndefined();
});

test('instances of a CRD that was removed by hand count as gone', async ({ site }) => {
  const { crd, instance } = customKind();
  await admin.create(crd);
  const rest = configMap('rest', site.ns);
  await succeed(site.command(apply, [instance('widget'), rest]));
  await admin.delete(crd);
  await admin.gone(crd);

  const { json } = await succeed(site.command(remove));
  expect(outcomes(json)).toEqual({ widget: 'deleted already-gone', rest: 'deleted' });
  expect(await site.alive(rest)).toEqual([]);
  expect(await site.listed()).toBeUndefined();
});

test("a child with a copy of a member's marks is neither pruned nor claimed", async ({ site }) => {
  const members = [
    configMap('parent', site.ns),
    service('api', site.ns, { metadata: { labels: { a: 'b' } } }),
  ];
  await succeed(site.command(apply, members));
  const { annotations, labels } = (await admin.get(members[0])).metadata;
  const children = [
    await admin.create(configMap('child', site.ns, { metadata: { annotations, labels } })),
    await admin.create(secret('parent', site.ns, { metadata: { annotations, labels } })),
  ];
  const endpoints = object('v1', 'Endpoints', 'api', site.ns);
  await eventually(async () => (await admin.get(endpoints)) !== undefined);

  await succeed(site.command(apply, members));
  expect((await site.command(apply, [...members, configMap('child')])).code).toBe(2);
  await succeed(site.command(remove));
  expect(await Promise.all(children.map((child) => admin.get(child)))).toEqual(children);
  expect(site.proxy.seen({ method: 'DELETE', path: '/endpoints' })).toEqual([]);
});

test.for([
  ['nothing', ''],
  ['only comments', '# nothing was rendered\n---\n'],
  ['a List with no items', 'apiVersion: v1\nkind: List\nitems: []\n'],
])('input of %s is refused, and nothing is deleted', async ([, text], { site }) => {
  await site.direct().apply([configMap('member')]);
  const args = [...apply, '-f', scratchFile('empty.yaml', text)];

  const { code, stderr } = await site.command(args);
  expect(code).toBe(2);
  expect(stderr).toContain('--allow-empty');
  expect(site.proxy.writes()).toEqual([]);
  expect(outcomes((await succeed(site.command([...args, '--allow-empty']))).json)).toEqual({
    member: 'deleted',
  });
});

test('three runs at once all succeed, and leave exactly the set of one', async ({ site }) => {
  const sets = ['a', 'b', 'c'].map((run) => [1, 2, 3].map((n) => configMap(`${run}${n}`, site.ns)));
  // None may take the lock before all have found that there is no ledger.
  const creates = { method: 'POST', path: '/configmaps' };
  site.proxy.rule({ match: creates, before: () => eventually(() => site.proxy.seen(creates).length >= 3) });
  await Promise.all(sets.map((set) => succeed(site.command(apply, set))));

  const alive = await site.alive(...sets.flat());
  expect(sets.map((set) => set.map(({ metadata }) => metadata.name))).toContainEqual(alive);
  expect(await site.listed()).toEqual(alive);
  expect(await site.isLocked()).toBe(false);
});
