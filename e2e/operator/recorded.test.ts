// What a step does where a fact is missing: it reads a record, or takes the side that loses nothing and says so.
import { describe, expect, test, vi } from 'vitest';
import {
  admin,
  clusterRole,
  configMap,
  eventually,
  namespaceObject,
  plane,
  restrictedAccount,
} from '../support/index.js';
import { secret, serviceAccount, testProxy, unique } from '../support/index.js';
import { ownerKind, testController } from '../support/operator-library.js';
import { ledgerFor, reaches } from '../support/operator.js';
import {
  annotated,
  collectorDone,
  deleteWith,
  eventsOf,
  hookJob,
  kubeletIn,
  ledgerIn,
  openSite,
} from './site.js';

const exist = (...objects) =>
  Promise.all(objects.map(async (object) => (await admin.get(object)) !== undefined));
const readyIn = ({ conditions: [ready] }) => ready;
const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid });
const ownedBy = (...owners) => ({ metadata: { ownerReferences: owners.map(referenceTo) } });

/** As b9c1720 wrote it. */
async function withoutNewFacts(ledger) {
  const { data } = await admin.get(ledger);
  const { referencesRecorded, seedKey, writer, ...owner } = JSON.parse(data.owner);
  await admin.patch(ledger, {
    data: { owner: JSON.stringify(owner), entries: data.entries.replaceAll('"owned":true,', '') },
  });
}

describe('--cascade=orphan', () => {
  const settings = () => ({ ownerReferences: true });

  test.each(['this release', 'an earlier one'])(
    'is not inferred from a hook beside the owner, whose creation a killed operator of %s never recorded',
    async (release) => {
      const { ns, owner, operator } = await openSite();
      const [kubelet, proxy] = [await kubeletIn(ns), await testProxy()];
      const member = configMap('far', await admin.namespace());
      const render = ({ metadata }) => [
        { ...member, data: metadata.labels ?? {} },
        hookJob('migrate', 'pre-upgrade'),
        hookJob('backup', 'pre-delete'),
      ];
      const ledger = ledgerIn(await operator({ render, settings }).settle());
      await admin.patch(owner, { metadata: { labels: { version: '2' } } });
      const die = () => proxy.rule({ respond: { status: 403 } });
      const kill = proxy.rule({ match: { write: true, path: '/jobs' }, nth: 1, after: die });
      await operator({ render, settings }, proxy).step();
      expect(kill.hits).toBe(1);
      if (release !== 'this release') await withoutNewFacts(ledger);

      await admin.delete(owner);
      await operator({ render, settings }).settle();
      expect([await exist(owner, member), kubelet.order().includes('backup')]).toEqual([
        [false, false],
        true,
      ]);
    },
  );

  test('is not inferred from a once Secret that was there before the setting', async () => {
    const { ns, owner, operator } = await openSite();
    const objects = [secret('db', ns, annotated('once')), clusterRole(unique('global'))];
    await operator({ render: () => objects }).settle();
    await operator({ render: () => objects, settings }).settle();
    await admin.delete(owner);
    await operator({ render: () => objects, settings }).settle();
    expect(await exist(...objects)).toEqual([false, false]);
  });

  test("is assumed, with a Warning, where an earlier release's ledger cannot say", async () => {
    const { ns, owner, operator } = await openSite();
    const member = secret('db', ns, annotated('once'));
    const { settle } = operator({ render: () => [member], settings });
    await withoutNewFacts(ledgerIn(await settle()));
    await deleteWith(owner, 'Orphan');
    await collectorDone(owner);
    await settle();
    expect(await exist(owner, member)).toEqual([false, true]);
    expect(await eventsOf(owner, 'MaybeOrphaned')).toMatchObject([{ type: 'Warning' }]);
  });

  test('holds for a reference in a manifest', async () => {
    const { ns, owner, operator } = await openSite();
    const member = configMap('data', ns, ownedBy(owner));
    const { settle } = operator({ render: () => [member] });
    await settle();
    await deleteWith(owner, 'Orphan');
    await collectorDone(owner);
    await settle();
    expect(await exist(owner, member)).toEqual([false, true]);
  });

  test('holds if it comes during a render', async () => {
    const { ns, owner, operator } = await openSite();
    const member = configMap('data', ns);
    await operator({ render: () => [member], settings }).settle();
    const render = async () => (await deleteWith(owner, 'Orphan'), await collectorDone(owner), [member]);
    await operator({ render, settings }).settle();
    expect(await exist(owner, member)).toEqual([false, true]);
    expect((await admin.get(member)).metadata.ownerReferences).toBeUndefined();
  });
});

describe('a lost ledger', () => {
  test('wakes its owner, is told, and is rebuilt with the members that are no longer rendered', async () => {
    const site = await ownerKind(admin);
    const [kept, stale] = [configMap('kept', site.ns), clusterRole(unique('stale'))];
    const render = ({ spec }) => (spec.size === 1 ? [kept, stale] : [kept]);
    const controller = await testController(plane, site, { render });
    const owner = await reaches(admin, await site.create('w'), 'Applied');
    await controller.settled();
    await admin.delete(ledgerFor(owner));
    await eventually(async () => (await eventsOf(owner, 'LedgerLost')).length === 1);
    await controller.stop();

    await admin.delete(ledgerFor(owner));
    await admin.patch(owner, { spec: { size: 2 } });
    await testController(plane, site, { render });
    await reaches(admin, owner, 'Applied');
    expect(await exist(kept, stale)).toEqual([true, false]);
  });

  test('does not cost a deletion its finalize, its delete hook or a member, and runs no install hook again', async () => {
    const { ns, owner, operator } = await openSite();
    const kubelet = await kubeletIn(ns);
    const [near, global, kept] = [
      configMap('near', ns),
      clusterRole(unique('global')),
      configMap('kept', ns, annotated('keep')),
    ];
    const finalize = vi.fn();
    const render = () => [
      near,
      global,
      kept,
      hookJob('init', 'pre-install'),
      hookJob('backup', 'pre-delete'),
    ];
    const ledger = ledgerIn(await operator({ render, finalize }).settle());
    await admin.delete(ledger);
    await operator({ render, finalize }).settle();
    await admin.delete(ledger);
    // A controller's copy of a member's annotations is no mark.
    const { annotations } = (await admin.get(near)).metadata;
    const copy = await admin.create(configMap('copy', ns, { metadata: { annotations } }));
    await admin.delete(owner);
    await operator({ render, finalize }).settle();
    expect(await exist(owner, ledger, near, global, kept, copy)).toEqual([
      false,
      false,
      false,
      false,
      true,
      true,
    ]);
    expect([finalize.mock.calls.length, kubelet.order()]).toEqual([1, ['init', 'backup']]);
    expect(await eventsOf(owner, 'LedgerLost')).toHaveLength(2);
  });

  test('leaks nothing when the namespace that holds it and its owner is deleted', async () => {
    const { ns, owner, operator } = await openSite();
    const [global, finalize] = [clusterRole(unique('global')), vi.fn()];
    const { settle } = operator({ ledgerNamespace: ns, render: () => [configMap('near'), global], finalize });
    const ledger = ledgerIn(await settle());
    await admin.delete(namespaceObject(ns));
    await admin.gone(ledger);
    await eventually(async () => (await admin.get(owner)).metadata.deletionTimestamp !== undefined);
    const { warnings } = await settle();
    expect([await exist(owner, global), finalize.mock.calls.length]).toEqual([[false, false], 1]);
    expect(warnings[0]).toMatch(/ledger .* is gone/);
  });

  test('is not searched for, or told of, by an owner that is new, or a copy of another', async () => {
    const { ns, owner, operator } = await openSite();
    const render = vi.fn(({ metadata }) => [configMap(metadata.name)]);
    await operator({ render }).settle();
    const { annotations, finalizers } = (await admin.get(owner)).metadata;
    const copy = await admin.create(serviceAccount('copy', ns, { metadata: { annotations, finalizers } }));
    expect((await operator({ render }).settle(copy)).warnings).toEqual([]);
    expect(render.mock.lastCall[0].metadata.annotations).toBeUndefined();

    const finalize = vi.fn();
    const unborn = await admin.create(serviceAccount('unborn', ns, { metadata: { finalizers } }));
    await admin.delete(unborn);
    expect((await operator({ render, finalize }).step(unborn)).warnings).toEqual([]);
    expect([await exist(unborn), finalize.mock.calls]).toEqual([[false], []]);
  });
});

describe('settings', () => {
  async function deletedUnder(settings) {
    const { ns, owner, operator } = await openSite();
    const member = configMap('data', ns);
    await operator({ render: () => [member] }).settle();
    await admin.delete(owner);
    const outcome = await operator({ render: () => [member], settings }).step();
    return { outcome, owner, left: await exist(owner, member) };
  }

  test('are awaited', async () => {
    expect((await deletedUnder(async () => ({ retain: true }))).left).toEqual([false, true]);
  });

  test.each([
    [() => ({ retian: true }), 'did you mean retain?'],
    [() => Promise.reject(new Error('no answer')), 'no answer'],
    [() => 'retain', 'must return an object'],
  ])('that are in doubt delete nothing: %s', async (settings, words) => {
    const { outcome, left } = await deletedUnder(settings);
    expect([left, readyIn(outcome)]).toMatchObject([
      [true, true],
      { reason: 'DeleteFailed', message: expect.stringContaining(words) },
    ]);
  });

  test('with an unknown key work, and warn', async () => {
    const { outcome, owner, left } = await deletedUnder(() => ({ colour: 'red' }));
    expect([left, outcome.warnings]).toEqual([[false, false], [expect.stringContaining('"colour"')]]);
    expect(await eventsOf(owner, 'UnknownSetting')).toHaveLength(1);
  });

  test('under a mistyped name are refused at once, as is a mistyped "not yet" of finalize', async () => {
    const { ns, owner, operator } = await openSite();
    const render = () => [configMap('data')];
    expect(() => operator({ render, setting: () => ({ retain: true }) })).toThrow('did you mean settings?');
    const { step } = operator({ render, finalize: () => ({ retryAfter: 5000 }) });
    await step();
    await admin.delete(owner);
    expect(readyIn(await step()).message).toContain('did you mean retryAfterMs?');
    expect(await exist(configMap('data', ns))).toEqual([true]);
  });
});

test('adoptLegacy leaves an unrendered object that another live object owns too, and says so', async () => {
  const { ns, owner, operator } = await openSite();
  const other = await admin.create(serviceAccount('other', ns));
  const shared = await admin.create(configMap('shared', ns, ownedBy(owner, other)));
  const rendered = await admin.create(configMap('rendered', ns, ownedBy(owner, other)));
  const vanished = { ...other, metadata: { name: 'vanished', uid: crypto.randomUUID() } };
  const stale = await admin.create(configMap('stale', ns, ownedBy(owner, vanished)));
  const settings = () => ({ adoptLegacy: { kinds: ['cm'] } });
  await operator({ render: () => [configMap('rendered')], settings }).settle();
  expect([await admin.get(shared), await exist(rendered, stale)]).toEqual([shared, [true, false]]);
  expect(await eventsOf(owner, 'NotAdopted')).toMatchObject([
    { message: expect.stringMatching(/shared.*ServiceAccount other/) },
  ]);
});

describe('a generated password', () => {
  const render = async (_, { seed }) => [
    secret('db', undefined, { stringData: { password: (await seed()).toString('hex') } }),
  ];
  const passwordIn = async (ns) => (await admin.get(secret('db', ns))).data.password;

  test('survives a lost or replaced key, until the way out is taken', async () => {
    const { ns, ledgerNamespace, owner, operator } = await openSite();
    await operator({ render }).settle();
    const password = await passwordIn(ns);
    const key = (stringData?) => secret('kube-inventory-seed', ledgerNamespace, { stringData });
    await admin.delete(key());
    const { reason, message } = readyIn(await operator({ render }).step());
    expect([reason, message]).toEqual(['RenderFailed', expect.stringContaining('Restore it from a backup')]);
    const newcomer = await admin.create(serviceAccount('new', await admin.namespace()));
    expect(readyIn(await operator({ render }).step(newcomer)).reason).toBe('RenderFailed');

    await admin.create(key({ key: 'another' }));
    expect(readyIn(await operator({ render }).step()).message).toContain('has another key');
    expect(await passwordIn(ns)).toBe(password);

    await admin.apply(key({ key: 'another', replaces: /replaces=(\w+)/.exec(message)[1] }));
    await operator({ render }).settle();
    expect(await passwordIn(ns)).not.toBe(password);
    expect(await eventsOf(owner, 'NewSeed')).toHaveLength(1);
  });

  test('survives the loss of the ledger, and is not replaced when the key is lost with it', async () => {
    const { ns, ledgerNamespace, owner, operator } = await openSite();
    const { settle } = operator({ render });
    const ledger = ledgerIn(await settle());
    const password = await passwordIn(ns);
    await admin.delete(ledger);
    await settle();
    expect(await eventsOf(owner, 'NewSeed')).toEqual([]);

    await admin.delete(ledger);
    await admin.delete(secret('kube-inventory-seed', ledgerNamespace));
    for (let restart = 0; restart < 2; restart++)
      expect(readyIn(await operator({ render }).step()).message).toContain('Restore it from a backup');
    expect(await passwordIn(ns)).toBe(password);

    await admin.create(secret('kube-inventory-seed', ledgerNamespace, { stringData: { key: 'another' } }));
    await operator({ render }).settle();
    expect(await eventsOf(owner, 'NewSeed')).toHaveLength(1);
  });

  test("changes with a Warning if the key is lost under an earlier release's ledger", async () => {
    const { ledgerNamespace, owner, operator } = await openSite();
    await withoutNewFacts(ledgerIn(await operator({ render }).settle()));
    await admin.delete(secret('kube-inventory-seed', ledgerNamespace));
    await operator({ render }).settle();
    expect(await eventsOf(owner, 'NewSeed')).toHaveLength(1);
  });

  test('survives retain and a new owner of the same name, and the loss of its ledger too', async () => {
    const { ns, ledgerNamespace, owner, operator } = await openSite();
    const { settle } = operator({ render, settings: () => ({ retain: true, adopt: true }) });
    await settle();
    const password = await passwordIn(ns);
    await admin.delete(owner);
    await settle();
    const heir = await admin.create(serviceAccount('shop', ns));
    await admin.delete(ledgerIn(await settle(heir)));
    await settle(heir);
    expect([await passwordIn(ns), await eventsOf(heir, 'NewSeed')]).toEqual([password, []]);

    await admin.delete(heir);
    await operator({ render }).settle(heir);
    const left = await admin.list('v1', 'ConfigMap', ledgerNamespace);
    expect(left.filter(({ metadata }) => metadata.name !== 'kube-root-ca.crt')).toEqual([]);
  });

  test('changes with a Warning when a Secret of unknown origin is adopted', async () => {
    const { ns, owner, operator } = await openSite();
    await admin.create(secret('db', ns));
    await operator({ render, settings: () => ({ adopt: true }) }).settle();
    expect(await eventsOf(owner, 'NewSeed')).toMatchObject([
      { message: expect.stringContaining(`${ns}/db`) },
    ]);
  });
});

test.each(['deployer'])(
  'with no right to read Namespaces, an owner with a delete hook and the account %s does not hold up its namespace',
  async (serviceAccountName) => {
    const { ns, ledgerNamespace, owner, operator } = await openSite();
    await restrictedAccount(plane, ns, [{ namespace: ns }], 'deployer');
    const verbs = ['get', 'list', 'watch', 'create', 'patch', 'delete'];
    const account = await restrictedAccount(plane, ledgerNamespace, [
      {
        apiGroups: [''],
        resources: ['serviceaccounts'],
        verbs: ['get', 'list', 'watch', 'patch', 'impersonate'],
      },
      { apiGroups: [''], resources: ['configmaps'], verbs },
      { apiGroups: ['batch'], resources: ['jobs'], verbs },
      { apiGroups: [''], resources: ['events'], verbs: ['create'] },
      {
        namespace: ledgerNamespace,
        apiGroups: [''],
        resources: ['configmaps', 'secrets'],
        verbs: ['get', 'create', 'update', 'delete'],
      },
    ]);
    const render = () => [configMap('data'), hookJob('backup', 'pre-delete')];
    const { settle } = operator({ render, settings: () => ({ serviceAccountName }) }, account);
    await settle();
    await admin.delete(namespaceObject(ns));
    await admin.delete(owner);
    expect((await settle()).warnings.join()).toMatch(/hook.*skipped/);
    expect(await exist(owner)).toEqual([false]);
  },
);

test.each([
  ['an empty List', [{ apiVersion: 'v1', kind: 'List', items: [] }]],
  ['only a hook', [hookJob('test', 'post-upgrade')]],
  ['an empty List to record', { record: [{ apiVersion: 'v1', kind: 'List', items: [] }] }],
])('a render of %s is RenderFailed, and prunes nothing', async (_, rendered) => {
  const { ns, operator } = await openSite();
  await operator({ render: () => [configMap('data')] }).settle();
  const ready = readyIn(await operator({ render: () => rendered }).step());
  expect(ready).toMatchObject({
    reason: 'RenderFailed',
    message: expect.stringContaining('set allowEmpty: true'),
  });
  expect(await exist(configMap('data', ns))).toEqual([true]);
});
