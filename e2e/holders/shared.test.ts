import { describe, expect } from 'vitest';
import { connect } from '../../src/index.js';
import { gate, KEEP, messageFor, noMarks, outcomes, test, unfinished } from '../safety/site.js';
import {
  admin,
  configMap,
  customKind,
  job,
  ledgerOf,
  namespaceObject,
  plane,
  serviceAccount,
  unique,
} from '../support/index.js';
import { common, dataOf, EMPTY, formatOf, listening, shared, withAnnotations } from './members.js';

describe('holding', () => {
  test('the first holder creates it, and the last to let go deletes it', async ({ site }) => {
    const account = shared(serviceAccount('common', site.ns));
    const [a, b] = [site.direct('a'), site.web];
    expect(outcomes(await a.apply([account]))).toEqual({ common: 'created' });
    const uid = await admin.uid(account);
    expect(outcomes(await b.apply([account]))).toEqual({ common: 'adopted shared' });

    expect(outcomes(await a.delete({ dryRun: true }))).toEqual({ common: 'released shared' });
    expect(outcomes(await a.delete())).toEqual({ common: 'released shared' });
    expect(await admin.uid(account)).toBe(uid);
    expect(outcomes(await b.apply([], EMPTY))).toEqual({ common: 'deleted' });
    expect(await admin.get(account)).toBeUndefined();
  });

  test("the refusal of another inventory's object names shared, and that works", async ({ site }) => {
    const account = serviceAccount('common', site.ns);
    await site.direct('a').apply([account]);
    for (const manifest of [account, shared(account)])
      await expect(site.web.apply([manifest])).rejects.toThrow(/belongs to .*kube-inventory.dev\/shared/);
    await site.direct('a').apply([shared(account)]);
    await expect(site.web.apply([account])).rejects.toThrow(/is shared.*\/a.*kube-inventory.dev\/shared/);
    expect((await site.web.apply([shared(account)])).ok).toBe(true);
  });

  test('only a ledger with such an entry is stored as format 2', async ({ site }) => {
    const own = configMap('own', site.ns);
    await site.web.apply([own, shared(common(site.ns))]);
    expect(await formatOf('web', site.ns)).toBe('2');
    await site.web.apply([own]);
    expect(await formatOf('web', site.ns)).toBe('1');
  });

  test('two releases with one CRD both install, and its instances keep it', async ({ site }) => {
    const { crd, instance } = customKind();
    const release = (name: string) => [shared(crd), instance(name, site.ns)];
    await site.direct('a').apply(release('a'));
    await site.web.apply(release('web'));
    const stranger = await admin.create(instance('stranger', site.ns));
    expect(outcomes(await site.direct('a').delete())[crd.metadata.name]).toBe('released shared');
    expect(outcomes(await site.web.delete())[crd.metadata.name]).toBe('released in-use');

    await admin.delete(stranger);
    await site.direct('c').apply(release('c'));
    expect(outcomes(await site.direct('c').delete())[crd.metadata.name]).toBe('deleted');
  });

  test('a CRD that two subcharts bring is one member, unless they differ', async ({ site }) => {
    const { crd } = customKind();
    const other = withAnnotations(crd, { from: 'another' });
    await expect(site.web.apply([crd, other])).rejects.toThrow('is given twice');
    expect((await site.web.apply([crd, structuredClone(crd)])).changes).toHaveLength(1);
  });

  test('joining is still an install', async ({ site }) => {
    await site.direct('a').apply([shared(common(site.ns))]);
    const hook = (event: string) => withAnnotations(job(event, site.ns), { 'helm.sh/hook': event });
    const objects = [shared(common(site.ns)), hook('pre-install'), hook('pre-upgrade')];
    const { changes } = await site.web.apply(objects, { dryRun: true });
    expect(changes.flatMap(({ hook }) => hook ?? [])).toEqual(['pre-install']);
  });

  test("a holder's keep marker counts, whoever wrote the object", async ({ site }) => {
    const manifest = shared(common(site.ns));
    await site.direct('a').apply([manifest]);
    await site.web.apply([withAnnotations(manifest, KEEP)]);
    await site.web.delete();
    expect(outcomes(await site.direct('a').delete())).toEqual({ common: 'released keep' });
  });

  test('it is not recreated from under another holder', async ({ site }) => {
    const frozen = (key: string) =>
      withAnnotations(shared({ ...common(site.ns, { key }), immutable: true }), {
        'kube-inventory.dev/recreate': 'true',
      });
    await site.direct('a').apply([frozen('1')]);
    await site.web.apply([frozen('1')]);
    expect(messageFor(await unfinished(site.web.apply([frozen('2')])), 'common')).toMatch(/still held by/);
    await site.direct('a').delete();
    expect(outcomes(await site.web.apply([frozen('2')]))).toEqual({ common: 'created recreated' });
  });

  test('it keeps a Namespace that one holder drops', async ({ site }) => {
    const team = namespaceObject(unique('team'));
    const inside = shared(common(team.metadata.name));
    await site.web.apply([team, inside]);
    await site.direct('b').apply([inside]);
    expect(Object.values(outcomes(await site.web.apply([], EMPTY))).sort()).toEqual([
      'held in-use',
      'released shared',
    ]);
  });
});

describe('holders whose manifests differ', () => {
  test('joining warns and changes nothing, and then neither writes', async ({ site }) => {
    const [first, second] = [{ key: '1' }, { key: '2', more: '2' }].map((data) =>
      shared(common(site.ns, data)),
    );
    await site.direct('a').apply([first]);
    const { warnings, options } = listening();
    await site.web.apply([second], options);
    expect(warnings).toEqual([expect.stringMatching(/differs from that of .*\/a/)]);

    const before = await admin.get(first);
    expect(before.data).toEqual(first.data);
    site.proxy.reset();
    await site.direct('a').apply([first]);
    await site.web.apply([second]);
    expect(site.proxy.writes()).toEqual([]);
    await site.web.apply([second], { full: true });
    expect((await site.web.diff([second])).changes).toMatchObject([
      { action: 'unchanged', reason: 'shared' },
    ]);
    expect(await admin.get(first)).toEqual(before);
  });

  test('one writes when its own manifest changes, which is no drift to the other', async ({ site }) => {
    const version = (data: object) => [shared(common(site.ns, data))];
    await site.web.apply(version({ old: '1' }));
    await site.direct('b').apply(version({ old: '1' }));
    expect((await site.direct('b').diff(version({ new: '2' }))).changes[0].fields).toHaveLength(2);
    expect(outcomes(await site.direct('b').apply(version({ new: '2' })))).toEqual({ common: 'updated' });

    site.proxy.reset();
    await site.web.apply(version({ old: '1' }));
    expect(site.proxy.writes()).toEqual([]);
    expect((await site.web.list()).entries).toMatchObject([{ state: 'present' }]);
    expect(await dataOf(common(site.ns))).toEqual({ new: '2' });
  });

  test('a hand edit is repaired to what was last written, while its writer holds it', async ({ site }) => {
    const [first, second] = ['1', '2'].map((key) => shared(common(site.ns, { key })));
    const edit = () => admin.patch(first, { data: { key: 'edited' } });
    await site.direct('a').apply([first]);
    await site.web.apply([second]);
    await edit();
    expect((await site.web.list()).entries).toMatchObject([{ state: 'drifted' }]);
    expect(messageFor(await site.web.apply([second]), 'common')).toMatch(/the next apply of .*\/a/);
    expect(outcomes(await site.direct('a').apply([first]))).toEqual({ common: 'updated drifted' });
    expect(await dataOf(first)).toEqual({ key: '1' });

    await site.direct('a').delete();
    expect(outcomes(await site.web.apply([second]))).toEqual({ common: 'unchanged shared' });
    await edit();
    await site.web.apply([second]);
    expect(await dataOf(first)).toEqual({ key: '2' });
  });
});

describe('at the same moment', () => {
  const isWrite = ({ write, path }) => write && path.endsWith('/common');

  test('two that let go leave no object behind', async ({ site }) => {
    const manifest = shared(common(site.ns));
    for (const inventory of [site.web, site.direct('b')]) await inventory.apply([manifest]);
    site.proxy.rule({ match: isWrite, nth: 1, before: () => site.direct('b').delete() });
    expect(outcomes(await site.web.delete())).toEqual({ common: 'deleted' });
    expect(await admin.get(manifest)).toBeUndefined();
  });

  test("one that joins before the last holder's DELETE keeps the object", async ({ site }) => {
    const manifest = shared(common(site.ns));
    await site.web.apply([manifest]);
    const uid = await admin.uid(manifest);
    site.proxy.rule({ match: isWrite, nth: 1, before: () => site.direct('b').apply([manifest]) });
    expect(outcomes(await site.web.delete())).toEqual({ common: 'released shared' });
    expect(await admin.uid(manifest)).toBe(uid);
  });

  test('one that joins just after it creates the object again', async ({ site }) => {
    const manifest = shared(common(site.ns));
    await site.direct('a').apply([manifest]);
    site.proxy.rule({ match: isWrite, nth: 1, before: () => site.direct('a').delete() });
    expect(outcomes(await site.web.apply([manifest]))).toEqual({ common: 'created' });
    expect(await dataOf(manifest)).toEqual(manifest.data);
  });

  test('a holder that rebuilds its lost ledger keeps the object', async ({ site }) => {
    const manifest = shared(common(site.ns));
    for (const inventory of [site.web, site.direct('b')]) await inventory.apply([manifest]);
    await admin.delete(ledgerOf('b', site.ns));
    const { reached, open, wait } = gate();
    site.proxy.rule({ match: isWrite, nth: 1, before: wait });
    const deleting = site.web.delete();
    await reached;
    await site.direct('b').apply([manifest]);
    open();
    expect(outcomes(await deleting)).toEqual({ common: 'released shared' });
  });

  test('twenty come and go', async ({ site }) => {
    const manifest = shared(common(site.ns));
    const all = Array.from({ length: 20 }, (_, index) => site.direct(`holder-${index}`));
    const count = (results, outcome) => results.filter((one) => outcomes(one).common === outcome).length;
    expect(count(await Promise.all(all.map((one) => one.apply([manifest]))), 'created')).toBe(1);
    expect(count(await Promise.all(all.map((one) => one.delete())), 'released shared')).toBe(19);
    expect(await admin.get(manifest)).toBeUndefined();
  });
});

describe('when a record is lost', () => {
  async function heldByTwo(site) {
    const manifest = shared(common(site.ns));
    for (const inventory of [site.direct('a'), site.web]) await inventory.apply([manifest]);
    return manifest;
  }

  test('list and owner name every holder, and list one whose ledger is gone', async ({ site }) => {
    await heldByTwo(site);
    const holders = ['a', 'web'].map((name) => ({ namespace: site.ns, name }));
    const owner = await connect(plane.kubeConfig).owner('configmap/common', { namespace: site.ns });
    expect(owner).toMatchObject({ inventory: holders[0], holders });
    expect((await site.web.list()).entries).toMatchObject([{ state: 'present', role: 'shared', holders }]);
    for (const args of [
      ['list', 'web'],
      ['owner', 'configmap/common'],
    ])
      expect((await plane.inventory([...args, '-n', site.ns])).stdout).toContain(
        `${site.ns}/a, ${site.ns}/web`,
      );

    await admin.delete(ledgerOf('a', site.ns));
    expect((await site.web.list()).entries[0].message).toMatch(/\/a .*ledger is gone/);
    expect(outcomes(await site.web.delete())).toEqual({ common: 'deleted' });
  });

  test.for(['damaged', 'forbidden'])('a ledger that is %s counts as holding', async (how, { site }) => {
    await heldByTwo(site);
    if (how === 'damaged') await admin.patch(ledgerOf('a', site.ns), { data: { entries: 'torn' } });
    else site.proxy.rule({ match: { path: '/inventory.a' }, respond: { status: 403 } });
    expect(outcomes(await site.web.delete())).toEqual({ common: 'released shared' });
  });

  test('a holder that it no longer names still keeps it', async ({ site }) => {
    const manifest = await heldByTwo(site);
    await admin.delete(manifest);
    expect(outcomes(await site.web.apply([manifest]))).toEqual({ common: 'created missing' });
    expect(outcomes(await site.web.delete())).toEqual({ common: 'released shared' });
    expect(outcomes(await site.direct('a').delete())).toEqual({ common: 'deleted' });
  });

  test('with its marks stripped, the last holder still deletes it', async ({ site }) => {
    await admin.patch(await heldByTwo(site), noMarks);
    expect(outcomes(await site.web.delete())).toEqual({ common: 'released shared' });
    expect(outcomes(await site.direct('a').delete())).toEqual({ common: 'deleted' });
  });

  test('a restored backup keeps its holders', async ({ site }) => {
    const manifest = await heldByTwo(site);
    const { annotations } = (await admin.get(manifest)).metadata;
    await site.replace(withAnnotations(manifest, annotations));
    await site.web.apply([manifest]);
    expect(outcomes(await site.direct('a').apply([manifest]))).toEqual({ common: 'unchanged' });
    expect(outcomes(await site.web.delete())).toEqual({ common: 'released shared' });
    expect(outcomes(await site.direct('a').delete())).toEqual({ common: 'deleted' });
  });

  test.for(['manifests', 'marks'])('a ledger is rebuilt from the %s', async (from, { site }) => {
    const manifest = await heldByTwo(site);
    await admin.delete(ledgerOf('web', site.ns));
    await site.web.adopt(from === 'marks' ? { untracked: true } : [manifest]);
    expect(await site.entries()).toMatchObject([{ name: 'common', role: 'shared' }]);
    expect(outcomes(await site.direct('a').delete())).toEqual({ common: 'released shared' });
    expect(outcomes(await site.web.delete())).toEqual({ common: 'deleted' });
  });

  test('it is untracked only once every ledger is gone', async ({ site }) => {
    await heldByTwo(site);
    const untracked = async () =>
      (await connect(plane.kubeConfig).untracked({ namespace: site.ns })).untracked;
    await admin.delete(ledgerOf('a', site.ns));
    expect(await untracked()).toEqual([]);
    await admin.delete(ledgerOf('web', site.ns));
    expect(await untracked()).toMatchObject([{ name: 'common', markedFor: `${site.ns}/a` }]);
  });
});

describe('the other verbs', () => {
  test('release lets go, and leaves the last holder its object', async ({ site }) => {
    const manifest = shared(common(site.ns));
    for (const inventory of [site.web, site.direct('b')]) await inventory.apply([manifest]);
    await site.web.release(['configmap/common']);
    expect(outcomes(await site.direct('b').apply([manifest]))).toEqual({ common: 'unchanged' });
    await site.direct('b').release('all');
    expect((await admin.get(manifest)).metadata.annotations).toEqual(manifest.metadata.annotations);
  });

  test('a rename moves the hold', async ({ site }) => {
    const manifest = shared(common(site.ns));
    for (const inventory of [site.direct('old'), site.direct('b')]) await inventory.apply([manifest]);
    await site.web.adopt({ from: 'inventory:old' }, { retire: true });
    expect((await site.web.list()).entries[0].holders?.map(({ name }) => name)).toEqual(['b', 'web']);
    expect(outcomes(await site.web.apply([manifest]))).toEqual({ common: 'unchanged' });
    expect(outcomes(await site.direct('b').delete())).toEqual({ common: 'released shared' });
  });

  test('export gives the manifest, without the marks', async ({ site }) => {
    const manifest = shared(common(site.ns));
    for (const inventory of [site.direct('a'), site.web]) await inventory.apply([manifest]);
    expect(await site.web.export()).toEqual([manifest]);
  });

  test("two adopt a stranger's object as shared, and the first apply writes it", async ({ site }) => {
    const manifest = shared(common(site.ns));
    await admin.create(common(site.ns, { key: 'old' }));
    await expect(site.web.apply([manifest])).rejects.toThrow('is not a member');
    for (const inventory of [site.direct('a'), site.web]) await inventory.adopt([manifest]);
    await site.web.apply([manifest]);
    expect(await dataOf(manifest)).toEqual(manifest.data);
    expect(outcomes(await site.web.delete())).toEqual({ common: 'released shared' });
  });

  test('record, which writes no mark, refuses it', async ({ site }) => {
    await admin.create(common(site.ns));
    await expect(site.web.record([shared(common(site.ns))])).rejects.toThrow('cannot be recorded');
  });
});
