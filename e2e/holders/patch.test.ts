import { describe, expect } from 'vitest';
import { connect } from '../../src/index.js';
import { gate, messageFor, outcomes, test, unfinished } from '../safety/site.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  ledgerOf,
  namespaceObject,
  object,
  plane,
  secret,
  serviceAccount,
  unique,
} from '../support/index.js';
import { common, dataOf, EMPTY, formatOf, listening, patchOf, shared, withAnnotations } from './members.js';

const theirs = (ns: string) => admin.create(common(ns, { theirs: 'theirs', both: 'theirs' }));
const setting = (ns: string, data: object) => [patchOf(common(ns), { data })];

describe('a patch', () => {
  test('leaves with the fields that it added, and the others keep their last value', async ({ site }) => {
    const { metadata } = await theirs(site.ns);
    const patch = setting(site.ns, { both: 'ours', ours: 'ours' });
    expect(outcomes(await site.web.apply(patch))).toEqual({ common: 'updated' });
    expect(await dataOf(patch[0])).toEqual({ theirs: 'theirs', both: 'ours', ours: 'ours' });
    expect(await formatOf('web', site.ns)).toBe('2');
    site.proxy.reset();
    expect(outcomes(await site.web.apply(patch))).toEqual({ common: 'unchanged' });
    expect(site.proxy.writes()).toEqual([]);

    expect(outcomes(await site.web.delete())).toEqual({ common: 'released patch' });
    const left = await admin.get(patch[0]);
    expect([left.metadata.uid, left.data]).toEqual([metadata.uid, { theirs: 'theirs', both: 'ours' }]);
    expect(JSON.stringify(left)).not.toContain('kube-inventory');
  });

  test('that drops a field does the same to that field, as diff shows', async ({ site }) => {
    await admin.create(common(site.ns, { both: 'theirs' }));
    await site.web.apply(setting(site.ns, { both: 'ours', old: 'ours' }));
    const next = setting(site.ns, { new: 'ours' });
    expect((await site.web.diff(next)).changes[0].fields).toEqual([
      { path: '/data/new', after: 'ours' },
      { path: '/data/old', before: 'ours' },
    ]);
    await site.web.apply(next);
    expect(await dataOf(next[0])).toEqual({ both: 'ours', new: 'ours' });
    await site.web.apply([], EMPTY);
    expect(await dataOf(next[0])).toEqual({ both: 'ours' });
  });

  test("repairs its own fields, and takes another's edit of the rest for no drift", async ({ site }) => {
    const live = await theirs(site.ns);
    const patch = setting(site.ns, { ours: 'ours' });
    await site.web.apply(patch);
    await admin.patch(live, { data: { theirs: 'edited' } });
    expect((await site.web.list()).entries).toMatchObject([{ state: 'present', role: 'patch' }]);
    await admin.patch(live, { data: { ours: 'edited' } });
    expect((await site.web.list()).entries).toMatchObject([{ state: 'drifted' }]);
    expect(outcomes(await site.web.apply(patch))).toEqual({ common: 'updated drifted' });
    await site.web.delete();
    expect(await dataOf(live)).toEqual({ theirs: 'edited', both: 'theirs' });
  });

  test('adds and removes list items and whole sections, with their defaults', async ({ site }) => {
    const live = await admin.create(deployment('api', site.ns));
    const containers = [
      { name: 'main', image: 'example.invalid/app:1', livenessProbe: { httpGet: { port: 80 } } },
      { name: 'sidecar', image: 'example.invalid/sidecar:1' },
    ];
    await site.web.apply([patchOf(live, { spec: { template: { spec: { containers } } } })]);
    expect((await admin.get(live)).spec.template.spec.containers).toHaveLength(2);
    await site.web.delete();
    expect((await admin.get(live)).spec).toEqual(live.spec);
  });

  test('of a custom resource leaves no empty section behind', async ({ site }) => {
    const { crd, instance } = customKind();
    await admin.create(crd);
    const live = await admin.create(instance('widget', site.ns));
    await site.web.apply([patchOf(live, { spec: { size: 1, tls: { on: true } } })]);
    await site.web.delete();
    expect((await admin.get(live)).spec).toEqual({ size: 1 });
  });

  test("puts no Secret's value into its mark, the ledger or a diff", async ({ site }) => {
    const live = await admin.create(secret('login', site.ns));
    const patch = [patchOf(live, { stringData: { token: 'hunter2' } })];
    const shown = [await site.web.diff(patch), await site.web.apply(patch), await site.web.export()];
    const stored = [(await admin.get(live)).metadata, await site.entries()];
    expect(JSON.stringify([shown, stored])).not.toMatch(/hunter2|aHVudGVyMg/);
  });

  test.for([
    [{ 'kube-inventory.dev/shared': 'true' }, 'cannot be combined'],
    [{ 'kube-inventory.dev/recreate': 'true' }, 'cannot be combined'],
    [{ 'helm.sh/hook': 'pre-install' }, 'a hook cannot have'],
    [{ 'kube-inventory.dev/patch': 'yes' }, 'must be "true" or "false"'],
  ] as const)('with %o is refused', async ([annotations, message], { site }) => {
    const [patch] = setting(site.ns, {});
    await expect(site.web.apply([withAnnotations(patch, annotations)])).rejects.toThrow(message);
  });
});

describe('a missing object', () => {
  test('is waited for, and never created', async ({ site }) => {
    const patch = setting(site.ns, { ours: 'ours' });
    expect(outcomes(await site.web.diff(patch))).toEqual({ common: 'waiting missing' });
    const { reached, wait, open } = gate();
    const applying = site.web.apply(patch, { onEvent: ({ type }) => void (type === 'waiting' && wait()) });
    await reached;
    open();
    expect(await admin.get(patch[0])).toBeUndefined();
    await theirs(site.ns);
    expect(outcomes(await applying)).toEqual({ common: 'updated' });
  });

  test('is not created by a write that comes just after its deletion', async ({ site }) => {
    const live = await theirs(site.ns);
    const stop = new AbortController();
    site.proxy.rule({ match: { write: true, path: '/common' }, nth: 1, before: () => admin.delete(live) });
    const onEvent = ({ type }) => void (type === 'waiting' && stop.abort());
    const result = await unfinished(
      site.web.apply(setting(site.ns, { a: 'a' }), { signal: stop.signal, onEvent }),
    );
    expect(messageFor(result, 'common')).toMatch(/never creates/);
    expect(await admin.get(live)).toBeUndefined();
    expect((await site.web.delete()).ok).toBe(true);
  });
});

describe('several inventories', () => {
  test('patch one object, and a field that both added goes with the second', async ({ site }) => {
    const live = await admin.create(common(site.ns, {}));
    await site.direct('a').apply(setting(site.ns, { a: 'a', same: 'same' }));
    await site.web.apply(setting(site.ns, { web: 'web', same: 'same' }));
    const owner = await connect(plane.kubeConfig).owner('configmap/common', { namespace: site.ns });
    expect(owner).toMatchObject({ inventory: null, patchedBy: [{ name: 'a' }, { name: 'web' }] });
    await site.direct('a').delete();
    expect(await dataOf(live)).toEqual({ web: 'web', same: 'same' });
    expect(outcomes(await site.web.apply(setting(site.ns, { web: 'web', same: 'same' })))).toEqual({
      common: 'unchanged',
    });
    await site.web.delete();
    expect(await dataOf(live)).toBeUndefined();
  });

  const as = {
    patch: (ns: string, data: object) => setting(ns, data),
    member: (ns: string, data: object) => [common(ns, data)],
    holder: (ns: string, data: object) => [shared(common(ns, data))],
  };
  test.for(['patch', 'member', 'holder'])(
    'a patch of a field that a %s sets otherwise fails, and names it',
    async (earlier, { site }) => {
      if (earlier === 'patch') await admin.create(common(site.ns, {}));
      await site.direct('first').apply(as[earlier](site.ns, { key: '1' }));
      const later = setting(site.ns, { key: '2' });
      for (const run of [() => site.web.diff(later), () => site.web.apply(later)]) {
        const result = await unfinished(run());
        expect(outcomes(result)).toEqual({ common: 'failed conflict' });
        expect(messageFor(result, 'common')).toContain(`${site.ns}/first sets data.key`);
      }
      expect(await dataOf(later[0])).toEqual({ key: '1' });

      await admin.delete(ledgerOf('first', site.ns));
      expect(outcomes(await site.web.apply(later))).toEqual({ common: 'updated' });
    },
  );

  test("a member keeps another's patch, does not export it, and may not overwrite it", async ({ site }) => {
    await site.web.apply(as.member(site.ns, { key: '1' }));
    await site.direct('b').apply(setting(site.ns, { extra: 'b' }));
    expect(outcomes(await site.web.apply(as.member(site.ns, { key: '1' })))).toEqual({ common: 'unchanged' });
    await site.web.apply(as.member(site.ns, { key: '2' }));
    expect(await dataOf(common(site.ns))).toEqual({ key: '2', extra: 'b' });
    expect(await site.web.export()).toEqual(as.member(site.ns, { key: '2' }));
    const result = await unfinished(site.web.apply(as.member(site.ns, { extra: 'web' })));
    expect(messageFor(result, 'common')).toContain(`${site.ns}/b sets data.extra`);
    expect(outcomes(await site.web.delete())).toEqual({ common: 'deleted' });
  });
});

describe('the other verbs', () => {
  async function patched(site, name = 'web') {
    const live = await theirs(site.ns);
    const patch = setting(site.ns, { both: 'ours', ours: 'ours' });
    await site.direct(name).apply(patch);
    const expectToLeave = async () => {
      expect(outcomes(await site.web.delete())).toEqual({ common: 'released patch' });
      expect(await dataOf(live)).toEqual({ theirs: 'theirs', both: 'ours' });
    };
    return { live, patch, expectToLeave };
  }

  test('export gives the patch', async ({ site }) => {
    const { patch } = await patched(site);
    expect(await site.web.export()).toEqual(patch);
  });

  test('release leaves the fields as they are', async ({ site }) => {
    const { live } = await patched(site);
    await site.web.release('all');
    const { data, metadata } = await admin.get(live);
    expect([data.ours, metadata.annotations]).toEqual(['ours', undefined]);
  });

  test('a rename moves the patch', async ({ site }) => {
    const { patch, expectToLeave } = await patched(site, 'old');
    await site.web.adopt({ from: 'inventory:old' }, { retire: true });
    expect(outcomes(await site.web.apply(patch))).toEqual({ common: 'unchanged' });
    await expectToLeave();
  });

  test.for(['manifests', 'marks', 'name'])(
    'a ledger that is rebuilt from the %s has a patch',
    async (from, { site }) => {
      const { patch, expectToLeave } = await patched(site);
      await admin.delete(ledgerOf('web', site.ns));
      await site.web.adopt(
        { manifests: patch, marks: { untracked: true }, name: { names: ['cm/common'] } }[from]!,
      );
      await expectToLeave();
    },
  );

  test('a restored backup still tells which fields were added', async ({ site }) => {
    const { live, patch, expectToLeave } = await patched(site);
    const { data, metadata } = await admin.get(live);
    await site.replace(withAnnotations(common(site.ns, data), metadata.annotations));
    await site.web.apply(patch);
    await expectToLeave();
  });

  test('the object is still untracked, and another inventory can adopt it', async ({ site }) => {
    const { live, patch } = await patched(site);
    const { untracked } = await connect(plane.kubeConfig).untracked({ namespace: site.ns });
    expect(untracked).toMatchObject([{ name: 'common', createdBy: 'by-hand' }]);
    await site.direct('b').apply([common(site.ns, { theirs: 'b' })], { adopt: true });
    expect(outcomes(await site.web.apply(patch))).toEqual({ common: 'unchanged' });
    expect((await dataOf(live)).ours).toBe('ours');
  });
});

describe('recipes', () => {
  const pullSecrets = (ns: string, ...names: string[]) =>
    patchOf(serviceAccount('default', ns), { imagePullSecrets: names.map((name) => ({ name })) });

  test('the refusal of a default account names patch, and that works', async ({ site }) => {
    const account = serviceAccount('default', site.ns);
    const uid = await eventually(async () => (await admin.uid(account)) ?? false);
    await expect(site.web.apply([account])).rejects.toThrow(/is not a member.*kube-inventory.dev\/patch/);
    await site.web.apply([pullSecrets(site.ns, 'registry')]);
    expect((await admin.get(account)).imagePullSecrets).toEqual([{ name: 'registry' }]);
    await site.web.apply([configMap('other')]);
    const { metadata, imagePullSecrets } = await admin.get(account);
    expect([metadata.uid, metadata.annotations, imagePullSecrets]).toEqual([uid, undefined, undefined]);
  });

  test('a list that the server replaces whole loses its items, with a warning', async ({ site }) => {
    const account = serviceAccount('default', site.ns);
    await eventually(() => admin.patch(account, { imagePullSecrets: [{ name: 'theirs' }] }));
    const { warnings, options } = listening();
    await site.web.apply([pullSecrets(site.ns, 'ours')], options);
    expect(warnings).toEqual([expect.stringContaining('replaces imagePullSecrets whole')]);
    await site.web.delete();
    expect((await admin.get(account)).imagePullSecrets).toEqual([{ name: 'ours' }]);
  });

  test('a new Namespace gets its default account patched, and is deleted all the same', async ({ site }) => {
    const team = namespaceObject(unique('team'));
    await site.web.apply([team, pullSecrets(team.metadata.name, 'registry')]);
    expect(outcomes(await site.web.delete({ dryRun: true }))).toEqual({
      default: 'released patch',
      [team.metadata.name]: 'deleted',
    });
  });

  test("a label on the ledger's own Namespace", async ({ site }) => {
    const home = namespaceObject(site.ns);
    const { labels } = (await admin.get(home)).metadata;
    await site.web.apply([patchOf(home, { metadata: { labels: { mesh: 'on' } } })]);
    expect((await admin.get(home)).metadata.labels.mesh).toBe('on');
    expect(outcomes(await site.web.delete())).toEqual({ [site.ns]: 'released patch' });
    expect((await admin.get(home)).metadata.labels).toEqual(labels);
  });

  test("a StatefulSet's claim grows, and keeps its size when the patch is dropped", async ({ site }) => {
    const storageClassName = unique('growing');
    await admin.create(
      object('storage.k8s.io/v1', 'StorageClass', storageClassName, '', {
        provisioner: 'example.invalid/disks',
        allowVolumeExpansion: true,
      }),
    );
    const size = (storage: string) => ({ resources: { requests: { storage } } });
    const claimSpec = { accessModes: ['ReadWriteOnce'], storageClassName };
    const database = (storage: string) => {
      const { spec } = deployment('db');
      const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: { ...claimSpec, ...size(storage) } }];
      return object('apps/v1', 'StatefulSet', 'db', site.ns, {
        metadata: { annotations: { 'kube-inventory.dev/recreate': 'orphan' } },
        spec: { ...spec, replicas: 1, volumeClaimTemplates },
      });
    };
    const claim = object('v1', 'PersistentVolumeClaim', 'data-db-0', site.ns);
    await admin.create(
      object('v1', 'PersistentVolume', unique('disk'), '', {
        spec: { ...claimSpec, capacity: { storage: '1Gi' }, hostPath: { path: '/unused' } },
      }),
    );
    await site.web.apply([database('1Gi'), patchOf(claim, { spec: size('1Gi') })]);
    // Only a bound claim can grow.
    await eventually(() => admin.patch(claim, { status: { phase: 'Bound' } }, 'status'));

    await site.web.apply([database('2Gi'), patchOf(claim, { spec: size('2Gi') })]);
    await site.web.apply([database('2Gi')]);
    expect((await admin.get(claim)).spec).toMatchObject(size('2Gi'));
  });
});

test('two inventories that set one value can both change it', async ({ site }) => {
  await theirs(site.ns);
  const [first, second] = [site.web, site.direct('second')];
  const setting = (key: string) => [patchOf(common(site.ns), { data: { key } })];
  for (const one of [first, second]) await one.apply(setting('old'));
  expect(outcomes(await unfinished(first.apply(setting('new'))))).toEqual({ common: 'failed conflict' });
  await second.apply(setting('old'));
  for (const one of [second, first]) await one.apply(setting('new'));
  expect(await dataOf(common(site.ns))).toMatchObject({ key: 'new' });
});
