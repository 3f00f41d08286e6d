import { expect } from 'vitest';
import { outcomes, settled, test } from '../safety/site.js';
import { admin, ledgerOf } from '../support/index.js';
import { common, dataOf, formatOf, patchOf, runKilled, shared } from './members.js';

const AS = {
  plain: (ns: string) => [common(ns)],
  shared: (ns: string) => [shared(common(ns))],
  patch: (ns: string) => [patchOf(common(ns), { data: { key: 'value', patched: 'yes' } })],
};

test.for([
  ['plain', 'shared', 'deleted'],
  ['shared', 'plain', 'deleted'],
  ['plain', 'patch', 'released patch'],
  ['shared', 'patch', 'released patch'],
])('a member of one inventory goes from %s to %s in place', async ([from, to, end], { site }) => {
  await site.web.apply(AS[from](site.ns));
  const uid = await admin.uid(common(site.ns));
  expect(outcomes(await site.web.apply(AS[to](site.ns)))).toEqual({ common: 'updated' });
  expect(await admin.uid(common(site.ns))).toBe(uid);
  expect(await formatOf('web', site.ns)).toBe(to === 'plain' ? '1' : '2');
  site.proxy.reset();
  await site.web.apply(AS[to](site.ns));
  expect(site.proxy.writes()).toEqual([]);
  expect(outcomes(await site.web.delete())).toEqual({ common: end });
  expect(await dataOf(common(site.ns))).toEqual(to === 'patch' ? { key: 'value' } : undefined);
});

test.for(['plain', 'shared'])('a patched object becomes %s only by adoption', async (to, { site }) => {
  await admin.create(common(site.ns));
  await site.web.apply(AS.patch(site.ns));
  await expect(site.web.apply(AS[to](site.ns))).rejects.toThrow(/is not a member.*adopt/);
  await site.web.apply(AS[to](site.ns), { adopt: true });
  const live = await admin.get(common(site.ns));
  expect(live.data).toEqual({ key: 'value' });
  expect(JSON.stringify(live)).not.toContain('kube-inventory.dev/patch');
  expect(outcomes(await site.web.apply(AS[to](site.ns)))).toEqual({ common: 'unchanged' });
  expect(outcomes(await site.web.delete())).toEqual({ common: 'deleted' });
});

test('one of two holders cannot keep it for itself, unless it takes it over', async ({ site }) => {
  for (const inventory of [site.web, site.direct('b')]) await inventory.apply(AS.shared(site.ns));
  await expect(site.web.apply(AS.plain(site.ns), { adopt: true })).rejects.toThrow(/held by .*\/b.*takeOver/);
  await site.web.apply(AS.plain(site.ns), { takeOver: true });
  await expect(site.direct('b').apply(AS.shared(site.ns))).rejects.toThrow('belongs to the inventory');
  expect(outcomes(await site.direct('b').delete())).toEqual({ common: 'released moved' });
  expect(outcomes(await site.web.delete())).toEqual({ common: 'deleted' });
});

test('a holder that turns to patching leaves the object to the other, and can join again', async ({
  site,
}) => {
  for (const inventory of [site.web, site.direct('b')]) await inventory.apply(AS.shared(site.ns));
  await site.web.apply(AS.patch(site.ns));
  expect(outcomes(await site.direct('b').delete({ dryRun: true }))).toEqual({ common: 'deleted' });
  expect(outcomes(await site.web.apply(AS.shared(site.ns)))).toEqual({ common: 'adopted shared' });
  expect(await dataOf(common(site.ns))).toEqual({ key: 'value' });
  expect(outcomes(await site.direct('b').delete())).toEqual({ common: 'released shared' });
});

test('an object that is taken over as shared is not deleted by its old inventory', async ({ site }) => {
  await site.direct('old').apply(AS.plain(site.ns));
  await site.web.apply(AS.shared(site.ns), { takeOver: true });
  expect(outcomes(await site.direct('old').delete())).toEqual({ common: 'released moved' });
  expect(outcomes(await site.web.delete())).toEqual({ common: 'deleted' });
});

test.for([
  ['plain', 'shared', false],
  ['shared', 'plain', false],
  ['plain', 'patch', false],
  ['shared', 'patch', true],
  ['patch', 'plain', false],
  ['patch', 'shared', true],
] as const)(
  'a change from %s to %s that is killed at any write can be finished, or deleted safely',
  async ([from, to, isHeld], { site }) => {
    const { ns, proxy, web } = site;
    for (let nth = 1, killed = true; killed; nth++) {
      for (const finishes of [true, false]) {
        if (isHeld) await site.direct('b').apply(AS.shared(ns));
        else if (from === 'patch') await admin.create(common(ns));
        await web.apply(AS[from](ns));
        const uid = await admin.uid(common(ns));
        const change = (options = {}) => web.apply(AS[to](ns), { ...options, adopt: true });
        killed = await runKilled(proxy, ledgerOf('web', ns), { nth, landed: true }, change);
        if (finishes) await change();
        expect(await admin.uid(common(ns))).toBe(uid);

        await web.delete();
        const left = await admin.get(common(ns));
        if (isHeld || to === 'patch') expect(left?.metadata.uid).toBe(uid);
        else if (finishes || from !== 'patch') expect(left).toBeUndefined();
        // No trace of this inventory is left on an object that stays.
        expect(JSON.stringify([left?.metadata.annotations, left?.data])).not.toMatch(/\/web|patched/);
        if (isHeld) expect(outcomes(await site.direct('b').delete())).toEqual({ common: 'deleted' });
        else if (left) await admin.delete(left);
      }
    }
  },
);

test.for(['plain', 'patch'])(
  'a patch is not merged into an inventory that has the object as %s',
  async (role, { site }) => {
    if (role === 'patch') await admin.create(common(site.ns));
    await site.web.apply(AS[role](site.ns));
    const other = site.direct('other');
    await other.apply([patchOf(common(site.ns), { data: { more: 'yes' } })]);
    const merged = await settled(site.web.adopt({ from: 'inventory:other' }, { retire: true }));
    expect([outcomes(merged), merged.retirement?.done]).toEqual([{ common: 'failed conflict' }, false]);
    await other.delete();
    await site.web.delete();
    expect(await dataOf(common(site.ns))).toEqual(role === 'patch' ? { key: 'value' } : undefined);
  },
);

test('the last holder writes its own manifest with full', async ({ site }) => {
  const first = site.direct('first');
  await first.apply([shared({ ...common(site.ns), data: { key: 'first' } })]);
  await site.web.apply(AS.shared(site.ns));
  await site.web.apply(AS.shared(site.ns), { full: true });
  expect(await dataOf(common(site.ns))).toEqual({ key: 'first' });
  await first.delete();
  await site.web.apply(AS.shared(site.ns), { full: true });
  expect(await dataOf(common(site.ns))).toEqual({ key: 'value' });
});
