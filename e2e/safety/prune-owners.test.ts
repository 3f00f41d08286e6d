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
  secret,
  unique,
} from '../support/index.js';
import {
  annotated,
  KEEP,
  messageFor,
  noFinalizer,
  outcomes,
  ownedBy,
  settled,
  test,
  withFinalizer,
  type Site,
} from './site.js';

const stays = configMap('stays');

/** Applies the objects, then makes `owner` own `child`, as a controller would. */
async function family({ web }: Site, owner, child, ...others) {
  await web.apply([stays, owner, child, ...others]);
  await admin.patch(child, ownedBy(await admin.get(owner)));
}

test('an owner is held while a member that it owns is wanted, and goes with the last', async ({ site }) => {
  const [owner, child] = [configMap('owner', site.ns), secret('child', site.ns)];
  await family(site, owner, child);
  const result = await site.web.apply([child], { dangerousDeleteContents: true });
  expect(outcomes(result).owner).toBe('held in-use');
  expect(messageFor(result, 'owner')).toContain('child');

  site.proxy.reset();
  await site.web.apply([child]);
  expect(site.proxy.writes()).toEqual([]);
  await site.web.apply([stays]);
  expect(await site.alive(owner, child)).toEqual([]);
});

test('an owner is held through an object between it and the wanted member', async ({ site }) => {
  const [owner, child] = [configMap('owner', site.ns), secret('child', site.ns)];
  await site.web.apply([owner, child]);
  const between = await admin.create(configMap('between', site.ns, ownedBy(await admin.get(owner))));
  await admin.patch(child, ownedBy(between));
  expect(outcomes(await site.web.apply([child])).owner).toBe('held in-use');
});

test('the owner of a kept member is held, also on the runs after that one left the ledger', async ({
  site,
}) => {
  const [owner, child] = [configMap('owner', site.ns), secret('child', site.ns, annotated(KEEP))];
  await family(site, owner, child);
  expect(outcomes(await site.web.apply([stays]))).toMatchObject({
    owner: 'held in-use',
    child: 'released keep',
  });
  expect(outcomes(await site.direct().apply([stays]))).toEqual({ stays: 'unchanged', owner: 'held in-use' });

  await admin.delete(child);
  expect(outcomes(await site.web.apply([stays])).owner).toBe('deleted');
});

test('delete releases the owner of a member that was kept and dropped in an earlier run', async ({
  site,
}) => {
  const [owner, child] = [configMap('owner', site.ns), secret('child', site.ns, annotated(KEEP))];
  await family(site, owner, child);
  await site.web.apply([owner]);
  await site.web.apply([{ ...owner, data: { key: 'other' } }]);
  expect(outcomes(await site.web.delete())).toEqual({ owner: 'released in-use' });
  expect(await site.alive(owner, child)).toEqual(['owner', 'child']);
});

test('the owner of a member that moved to another inventory is not deleted', async ({ site }) => {
  const [owner, child] = [configMap('owner', site.ns), secret('child', site.ns)];
  await family(site, owner, child);
  await site.direct('api').apply([child], { takeOver: true });
  await site.web.apply([owner]);
  expect(outcomes(await site.web.delete())).toEqual({ owner: 'released in-use' });
});

test('an owner is not deleted when its child gets a keep marker during the run', async ({ site }) => {
  const [owner, child] = [configMap('owner', site.ns), deployment('child', site.ns)];
  await family(site, owner, child);
  site.proxy.rule({ match: { method: 'DELETE' }, nth: 1, before: () => admin.patch(child, annotated(KEEP)) });
  expect(outcomes(await site.web.apply([stays]))).toMatchObject({
    child: 'released keep',
    owner: 'held in-use',
  });
});

test('an owner is held when the object between it and the wanted member cannot be read', async ({ site }) => {
  const [owner, child] = [configMap('owner', site.ns), configMap('child', site.ns)];
  await site.web.apply([owner, child]);
  const between = await admin.create(secret('between', site.ns, ownedBy(await admin.get(owner))));
  await admin.patch(child, ownedBy(between));
  site.proxy.rule({ match: { path: '/secrets/between' }, respond: { status: 500 } });
  await settled(site.web.apply([child]));
  expect(await site.alive(owner)).toEqual(['owner']);
});

test('the owner of a Namespace with wanted members in it is held', async ({ site }) => {
  const [owner, team] = [clusterRole(unique('tenant')), await admin.namespace()];
  await site.web.apply([owner, configMap('wanted', team)]);
  await admin.patch(namespaceObject(team), ownedBy(await admin.get(owner)));
  expect(outcomes(await site.web.apply([configMap('wanted', team)]))[owner.metadata.name]).toBe(
    'held in-use',
  );
});

test.for(['wanted', 'kept and dropped in the same run'])(
  'recreate leaves the owner of a member that is %s',
  async (fate, { site }) => {
    const recreate = annotated({ 'kube-inventory.dev/recreate': 'true' }, { immutable: true });
    const [owner, child] = [configMap('owner', site.ns, recreate), secret('child', site.ns, annotated(KEEP))];
    await family(site, owner, child);
    const uid = await admin.uid(owner);
    const changed = { ...owner, data: { key: 'other' } };
    const result = await settled(site.web.apply(fate === 'wanted' ? [changed, child] : [changed]));
    expect(outcomes(result).owner).toBe('failed immutable');
    expect(await admin.uid(owner)).toBe(uid);
  },
);

test('the owner of a kept member is held after that one was released by name', async ({ site }) => {
  const [owner, child] = [configMap('owner', site.ns), secret('child', site.ns, annotated(KEEP))];
  await family(site, owner, child);
  await site.web.release(['secret/child']);
  expect(outcomes(await site.web.apply([stays])).owner).toBe('held in-use');
});

test('a CRD is held while a foreign instance owns a wanted member, whatever the flags', async ({ site }) => {
  const { crd, instance } = customKind();
  const child = secret('child', site.ns);
  await site.web.apply([crd, child]);
  await admin.patch(child, ownedBy(await admin.create(instance('theirs', site.ns))));
  const result = await site.web.apply([child], { dangerousDeleteContents: true });
  expect(outcomes(result)[crd.metadata.name]).toBe('held in-use');
});

test('recreate leaves the owner of a dropped member while pruning is off', async ({ site }) => {
  const recreate = annotated({ 'kube-inventory.dev/recreate': 'true' }, { immutable: true });
  const [owner, child] = [configMap('owner', site.ns, recreate), secret('child', site.ns)];
  await family(site, owner, child);
  const uid = await admin.uid(owner);
  await settled(site.web.apply([{ ...owner, data: { key: 'other' } }], { prune: false }));
  expect(await admin.uid(owner)).toBe(uid);
});

const WAITS = ['apply', 'delete'].flatMap((verb) =>
  ['before', 'during'].flatMap((when) =>
    ['goes on', 'is stopped and run again'].map((end) => [verb, when, end]),
  ),
);

test.for(WAITS)(
  'an owner stays if the %s waits, its child got a keep marker %s the run, and it %s',
  async ([verb, when, end], { site }) => {
    const [owner, child] = [namespaceObject(unique('owner')), clusterRole(unique('child'))];
    const slow = clusterRole(unique('slow'), withFinalizer);
    await family(site, owner, child, slow);
    const keep = () => admin.patch(child, annotated(KEEP));
    if (when === 'before') await keep();
    else site.proxy.rule({ match: { method: 'DELETE', path: child.metadata.name }, nth: 1, before: keep });
    const run = (options = {}) =>
      verb === 'apply' ? site.web.apply([stays], options) : site.web.delete(options);

    const stop = new AbortController();
    const first = settled(run({ signal: stop.signal }));
    await eventually(async () => !(await site.listed())?.includes(child.metadata.name));
    if (end !== 'goes on') {
      stop.abort();
      expect((await first).ok).toBe(false);
    }
    await admin.patch(slow, noFinalizer);
    const result = await (end === 'goes on' ? first : run());
    expect(outcomes(result)[owner.metadata.name]).toMatch(/^(held|released) in-use$/);
    expect(await site.alive(owner, child)).toHaveLength(2);
  },
);

test('the owner of a protected Namespace is held after that one has left the ledger', async ({ site }) => {
  const [owner, child] = [clusterRole(unique('owner')), namespaceObject(unique('kube'))];
  await family(site, owner, child);
  expect(outcomes(await site.web.apply([stays]))[child.metadata.name]).toBe('released protected');
  expect(outcomes(await site.web.apply([stays]))[owner.metadata.name]).toBe('held in-use');
});

test('a CRD is held after a kept member that its instance owns has left the ledger, whatever the flags', async ({
  site,
}) => {
  const { crd, instance } = customKind();
  const child = secret('child', site.ns, annotated(KEEP));
  await site.web.apply([stays, crd, child]);
  await admin.patch(child, ownedBy(await admin.create(instance('theirs', site.ns))));
  expect(outcomes(await site.web.apply([stays])).child).toBe('released keep');
  const result = await site.web.apply([stays], { dangerousDeleteContents: true });
  expect(outcomes(result)[crd.metadata.name]).toBe('held in-use');
});

test.for(['apply', 'delete'])(
  '%s leaves the owner of a quota that stays with its Namespace',
  async (verb, { site }) => {
    const [owner, team] = [clusterRole(unique('owner')), unique('team')];
    const quota = object('v1', 'ResourceQuota', 'quota', team, { spec: { hard: { pods: '1' } } });
    await family(site, owner, quota, namespaceObject(team));
    await admin.create(secret('theirs', team));
    const result = await (verb === 'apply' ? site.web.apply([stays]) : site.web.delete());
    expect(outcomes(result)[owner.metadata.name]).toMatch(/^(held|released) in-use$/);
    expect(await site.alive(owner, quota)).toHaveLength(2);
  },
);
