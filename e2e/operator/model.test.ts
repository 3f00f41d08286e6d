// The safety model, run through a controller whose watch events are delayed, dropped and replayed, and that restarts.
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { noMarks } from '../safety/site.js';
import { startEventProxy, type EventFault } from '../support/event-proxy.js';
import { admin, configMap, eventually, testProxy, type Json } from '../support/index.js';
import { ownerKind, testController } from '../support/operator-library.js';
import { ledgerFor, reaches } from '../support/operator.js';

const NAMES = ['x', 'y', 'z'];
const OWNERS = ['a', 'b', 'c', 'd'];

const action = fc.record({
  does: fc.constantFrom('want', 'want', 'edit', 'edit', 'remove', 'strip', 'replace'),
  owner: fc.constantFrom(...OWNERS),
  name: fc.constantFrom(...NAMES),
  names: fc.subarray(NAMES),
});
const fault = fc.constantFrom<EventFault>('pass', 'pass', 'delay', 'drop', 'cut', 'replay');

/** The controller may create or delete the same object at the same time. */
const lostRace = (error: Json) => void expect([404, 409]).toContain(error.status);

/** Knows what may be deleted from what it did itself, never from a mark or a ledger. */
class Model {
  readonly owners: Record<string, Json> = {};
  readonly wants = Object.fromEntries(OWNERS.map((owner) => [owner, NAMES]));
  /** By name. A member may be deleted once for each time that its owner has dropped it. */
  readonly drops: Record<string, number> = {};
  /** By name: what someone else has put in a member's place. */
  readonly strangers = new Map<string, Json>();

  constructor(readonly ns: string) {}

  want(owner: string, names: string[]) {
    for (const name of this.wants[owner].filter((name) => !names.includes(name)))
      this.drops[`${owner}-${name}`] = (this.drops[`${owner}-${name}`] ?? 0) + 1;
    this.wants[owner] = names;
  }

  async perform({ does, owner, name, names }) {
    const member = configMap(`${owner}-${name}`, this.ns);
    if (does === 'want') {
      this.want(owner, names);
      return admin.patch(this.owners[owner], { spec: { wants: names } });
    }
    if (this.strangers.has(member.metadata.name)) return;
    if (does === 'edit') return admin.patch(member, { data: { key: 'edited' } }).catch(lostRace);
    if (does === 'strip') return admin.patch(member, noMarks).catch(lostRace);
    await admin.delete(member).catch(lostRace);
    const stranger = does === 'replace' && (await admin.create(member).catch(lostRace));
    if (stranger) this.strangers.set(member.metadata.name, stranger);
  }

  /** Each wanted member is intact and in its owner's ledger, and nothing else is left but the strangers. */
  async expectConverged() {
    const live = (await admin.list('v1', 'ConfigMap', this.ns)).filter(
      ({ metadata: { name } }) => /^.-.$/.test(name) && !this.strangers.has(name),
    );
    expect(live.map(({ metadata, data }) => `${metadata.name} ${data.key}`)).toEqual(
      OWNERS.flatMap((owner) => this.wants[owner].map((name) => `${owner}-${name} value`)),
    );
    for (const { metadata } of live) {
      const ledger = await admin.get(ledgerFor(this.owners[metadata.name[0]]));
      expect(JSON.stringify(ledger.data), metadata.name).toContain(metadata.uid);
      expect(metadata.annotations, metadata.name).toBeDefined();
    }
  }
}

test('whatever happens to watch events, and across restarts, a controller deletes only what was dropped, leaks nothing and repairs all drift', async () => {
  const site = await ownerKind(admin);
  const model = new Model(site.ns);
  const faults = fc.sample(fault, { seed: 1, numRuns: 41 });
  let [events, meddling] = [0, false];
  const recorder = await testProxy();
  const proxy = await startEventProxy(recorder, () => (meddling ? faults[events++ % faults.length] : 'pass'));
  onTestFinished(proxy.close);
  const render = ({ metadata, spec }) => spec.wants.map((name) => configMap(`${metadata.name}-${name}`));
  const settings = () => ({ intervalMs: 1000, allowEmpty: true });
  const start = () => testController(proxy, site, { render, settings, lockTtlMs: 1000 });
  let controller = await start();
  for (const name of OWNERS)
    model.owners[name] = await reaches(admin, await site.create(name, { spec: { wants: NAMES } }), 'Applied');

  meddling = true;
  for (const [at, step] of fc.sample(action, { seed: 2, numRuns: 60 }).entries()) {
    // Each controller is stopped at whatever it is doing, and misses two actions. The next has no memory of it.
    if (at % 12 === 8) await controller.stop();
    if (at % 12 === 10) controller = await start();
    await model.perform(step);
    await sleep(150);
  }
  const { strangers } = model;
  expect(strangers.size).toBeGreaterThan(0);
  // A stranger in a wanted member's place stops its owner's applies, so those make room.
  for (const [name, stranger] of strangers) {
    expect(await admin.get(stranger)).toEqual(stranger);
    if (name[0] === 'd' || !model.wants[name[0]].includes(name[2])) continue;
    await admin.delete(stranger);
    strangers.delete(name);
  }
  model.want('d', []);
  await admin.delete(model.owners.d);

  await eventually(
    async () => {
      await model.expectConverged();
      expect([await admin.get(model.owners.d), (await site.ledgers()).length]).toEqual([undefined, 3]);
    },
    { timeoutMs: 120_000, everyMs: 500 },
  );
  for (const stranger of strangers.values()) expect(await admin.get(stranger)).toEqual(stranger);
  const deleted = recorder
    .seen({ method: 'DELETE', path: `/${site.ns}/` })
    .flatMap(({ status, path }) => (status === 200 ? path.slice(-3) : []));
  expect(deleted).not.toEqual([]);
  for (const name of deleted)
    expect(deleted.filter((one) => one === name).length, name).toBeLessThanOrEqual(model.drops[name] ?? 0);
  expect(events).toBeGreaterThan(faults.length);
});
