import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { outcomes } from './legacy/checks.js';
import {
  admin,
  clusterRole,
  configMap,
  inventory,
  ledgerOf,
  plane,
  secret,
  succeed,
  testProxy,
  unique,
  type Json,
} from '../support/index.js';

const cluster = connect(plane.kubeConfig);
const annotated = (name: string, value: string) => ({
  metadata: { annotations: { [`kube-inventory.dev/${name}`]: value } },
});

async function stored(name: string, ns: string) {
  const { entries, rollout } = (await admin.get(ledgerOf(name, ns))).data;
  const parsed = entries.trim().split('\n').map(JSON.parse);
  return { rollout, entries: parsed.map((entry: Json) => ({ ...entry, fingerprint: !!entry.fingerprint })) };
}

/** An inventory `old` with members in two namespaces and the cluster, and every sort of entry. */
async function site() {
  const [ns, other] = [await admin.namespace(), await admin.namespace()];
  const [old, next] = ['old', 'new'].map((name) => cluster.inventory({ namespace: ns, name }));
  const members = [configMap('far', other, annotated('wave', '1')), clusterRole(unique('reader'))];
  const hooks = [
    configMap('farewell', ns, annotated('hook', 'pre-delete')),
    configMap('upgraded', ns, annotated('hook', 'pre-upgrade')),
  ];
  const objects = [...members, secret('used-up', ns, annotated('once', 'true')), ...hooks];
  await old.apply(objects);
  await admin.delete(secret('used-up', ns));
  return { ns, old, next, members, objects };
}

test('a rename that is killed at any write and run again keeps every entry and UID, and the delete hooks', async () => {
  const attempt = async (nth: number) => {
    const { ns, next, members, objects } = await site();
    const before = await stored('old', ns);
    const uids = () => Promise.all(members.map((member) => admin.uid(member)));
    const uidsBefore = await uids();
    const proxy = await testProxy();
    proxy.rule({ match: { write: true }, nth, after: () => running.kill(), fault: 'lose-reply' });
    const running = proxy.inventory([
      'adopt',
      'new',
      '-n',
      ns,
      '--from',
      'inventory:old',
      '--retire',
      '--lock-ttl',
      '3s',
      '--concurrency',
      '1',
    ]);
    const killed = (await running).signal !== null;

    expect((await next.adopt({ from: 'inventory:old' }, { retire: true })).retirement?.done).toBe(true);

    expect(await stored('new', ns)).toEqual(before);
    expect(await uids()).toEqual(uidsBefore);
    expect(await admin.get(ledgerOf('old', ns))).toBeUndefined();
    expect((await admin.list('v1', 'Secret', ns)).map(({ metadata }) => metadata.name)).toEqual([
      expect.stringContaining('new'),
    ]);
    proxy.reset();
    await connect(proxy.kubeConfig).inventory({ namespace: ns, name: 'new' }).apply(objects);
    expect(proxy.writes()).toEqual([]);
    expect((await next.delete()).changes).toContainEqual(
      expect.objectContaining({ name: 'farewell', hook: 'pre-delete' }),
    );
    expect(await uids()).toEqual([undefined, undefined]);
    return killed;
  };
  for (let nth = 1, killed = true; killed; nth += 3)
    killed = (await Promise.all([nth, nth + 1, nth + 2].map(attempt))).every(Boolean);
});

test('without retire the old inventory stays, and deleting it leaves the members', async () => {
  const [ns, home] = [await admin.namespace(), await admin.namespace()];
  const old = cluster.inventory({ namespace: ns, name: 'old' });
  await old.apply(['edited', 'moved'].map((name) => configMap(name)));
  await old.record([await admin.create(configMap('recorded', ns))]);
  await admin.patch(configMap('edited', ns), { data: { key: 'changed' } });
  await cluster.inventory({ namespace: ns, name: 'third' }).apply([configMap('moved')], { takeOver: true });

  const { json } = await succeed(
    inventory(['adopt', 'new', '-n', home, '--from', `inventory:${ns}/old`, '-o', 'json']),
  );

  expect(outcomes(json)).toEqual({
    'ConfigMap/edited': 'adopted',
    'ConfigMap/recorded': 'adopted',
    'ConfigMap/moved': 'managed',
  });
  expect(json.retirement).toEqual({
    steps: [expect.stringContaining(`release old -n ${ns} --all`)],
    done: false,
  });
  await old.delete();
  const { entries } = await cluster.inventory({ namespace: home, name: 'new' }).list();
  expect(entries.map(({ name, state }) => [name, state])).toEqual([
    ['edited', 'drifted'],
    ['recorded', 'present'],
  ]);
});

test('an inventory that gains a member during its rename is not retired', async () => {
  const { ns, old, next } = await site();
  const proxy = await testProxy();
  proxy.rule({
    match: { method: 'PATCH' },
    nth: 1,
    before: async () => old.record([await admin.create(configMap('late', ns))]),
  });
  const { code, stderr } = await proxy.inventory([
    'adopt',
    'new',
    '-n',
    ns,
    '--from',
    'inventory:old',
    '--retire',
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining('is not retired')]);
  expect(outcomes(await next.adopt({ from: 'inventory:old' }, { retire: true }))['ConfigMap/late']).toBe(
    'adopted',
  );
});

test("a rename from a misspelt name, from itself or from an operator's inventory is refused", async () => {
  const { ns, old, next } = await site();
  await expect(old.adopt({ from: 'inventory:typo' }, { retire: true })).rejects.toThrow(
    'there is no inventory',
  );
  await expect(old.adopt({ from: 'inventory:old' }, { retire: true })).rejects.toThrow('from itself');
  const owner = JSON.stringify({ apiVersion: 'example.com/v1', kind: 'App', name: 'shop', uid: 'u' });
  await admin.patch(ledgerOf('old', ns), { data: { owner } });
  await expect(next.adopt({ from: 'inventory:old' })).rejects.toThrow('an operator keeps');
});
