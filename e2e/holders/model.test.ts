import fc from 'fast-check';
import { expect, test } from 'vitest';
import { inventoryVia } from '../safety/site.js';
import { admin, configMap, ledgerOf, testProxy, type Proxy } from '../support/index.js';
import { patchOf, runKilled, shared, type Crash } from './members.js';

const INVENTORIES = ['one', 'two', 'three'];
const SHARED = ['x', 'y'];

/** A version of 0 is left out of the input. */
interface Step {
  deletes: boolean;
  versions: Record<string, number>;
  crash: Crash | null;
}

const NOTHING = { x: 0, y: 0, patched: 0 };
const version = fc.integer({ min: 0, max: 2 });
const crash = fc.option(fc.record({ nth: fc.integer({ min: 1, max: 6 }), landed: fc.boolean() }), {
  freq: 2,
});
const step = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.record({
      deletes: fc.constant(false),
      versions: fc.record({ x: version, y: version, patched: version }),
      crash,
    }),
  },
  { weight: 1, arbitrary: fc.record({ deletes: fc.constant(true), versions: fc.constant(NOTHING), crash }) },
);
/** In a round, each inventory that has a step takes it, all at the same time. */
const rounds = fc.array(fc.tuple(...INVENTORIES.map(() => fc.option(step, { freq: 5 }))), {
  minLength: 3,
  maxLength: 6,
});

const happened = new Set<string>();

/** Knows what an inventory holds from the runs that it has made, never from a mark or a ledger. */
class Holder {
  last: Step = { deletes: true, versions: NOTHING, crash: null };
  /** What it holds for certain, and what a killed run may have left it with. */
  holds = new Set<string>();
  mayHold = new Set<string>();

  constructor(
    readonly name: string,
    readonly ns: string,
    readonly proxy: Proxy,
  ) {}

  /** Each adds a key of its own and one that all add, and overwrites one that was there. */
  get fields() {
    return { [`${this.name}-${this.last.versions.patched}`]: 'added', all: 'added', before: 'overwritten' };
  }

  async take(step: Step) {
    const { name, ns, proxy } = this;
    this.last = step;
    const wanted = Object.keys(step.versions).filter((key) => step.versions[key] > 0);
    const objects = wanted.map((key) =>
      key === 'patched'
        ? patchOf(configMap(key, ns), { data: this.fields })
        : shared(configMap(key, ns, { data: { [`v${step.versions[key]}`]: 'value' } })),
    );
    const inventory = inventoryVia(proxy, ns, name);
    const killed = await runKilled(proxy, ledgerOf(name, ns), step.crash, async (options) => {
      const result = await (step.deletes ? inventory.delete(options) : inventory.apply(objects, options));
      for (const { action, reason = '' } of result.changes) happened.add(`${action} ${reason}`.trim());
      if (proxy.writes().some(({ status }) => status === 409)) happened.add('a race');
      return result;
    });
    if (killed) happened.add('a kill');
    this.last = { ...step, crash: killed ? step.crash : null };
    this.holds = new Set(wanted.filter((key) => !killed || this.holds.has(key)));
    this.mayHold = new Set([...wanted, ...(killed ? this.mayHold : [])]);
  }
}

async function play(holders: Holder[], steps: (Step | null)[], patchedUid: string) {
  const [{ ns }] = holders;
  const live = async () =>
    new Map((await admin.list('v1', 'ConfigMap', ns)).map((one) => [one.metadata.name, one]));
  const [before, held] = [await live(), holders.map(({ holds }) => holds)];
  await Promise.all(holders.map((holder, at) => steps[at] && holder.take(steps[at])));
  const after = await live();

  for (const name of SHARED) {
    const uid = after.get(name)?.metadata.uid;
    if (holders.some(({ holds }) => holds.has(name))) expect(uid, `${name} is held`).toBeDefined();
    if (!holders.some(({ mayHold }) => mayHold.has(name))) expect(uid, `${name} is not held`).toBeUndefined();
    if (holders.some(({ holds }, at) => holds.has(name) && held[at].has(name)))
      expect(uid, `${name} was held all along`).toBe(before.get(name).metadata.uid);
  }
  const { metadata, data } = after.get('patched');
  expect([metadata.uid, data.theirs, 'before' in data]).toEqual([patchedUid, 'theirs', true]);
  if (holders.some(({ last }) => last.crash)) return;
  const patches = holders.filter(({ holds }) => holds.has('patched')).map(({ fields }) => fields);
  expect(data).toEqual(Object.assign({ theirs: 'theirs', before: data.before }, ...patches));
}

test('three inventories share and patch at the same time, with kills', { timeout: 900_000 }, async () => {
  // A proxy each, as three processes would have: within one, the writers of an object take turns.
  const proxies = await Promise.all(INVENTORIES.map(() => testProxy()));
  const property = fc.asyncProperty(rounds, async (all) => {
    const ns = await admin.namespace();
    const patched = await admin.create(
      configMap('patched', ns, { data: { theirs: 'theirs', before: 'theirs' } }),
    );
    const holders = INVENTORIES.map((name, at) => new Holder(name, ns, proxies[at]));
    const round = (steps: (Step | null)[]) => play(holders, steps, patched.metadata.uid);
    for (const steps of all) await round(steps);

    // Half of the time the killed runs are repeated, and otherwise the deletes must cope with what they left.
    if (all.length % 2 === 0) {
      const again = () => round(holders.map(({ last }) => ({ ...last, crash: null })));
      await again();
      await again();
      expect(
        proxies.flatMap((proxy) => proxy.writes()),
        'writes once all is quiet',
      ).toEqual([]);
    }
    await round(holders.map(() => ({ deletes: true, versions: NOTHING, crash: null })));
    expect((await admin.get(patched)).metadata.annotations).toBeUndefined();
  });
  await fc.assert(property, { seed: 20_261_231, numRuns: 20, endOnFailure: true });
  const outcomes = ['created', 'adopted shared', 'updated', 'released shared', 'released patch', 'deleted'];
  expect([...happened]).toEqual(expect.arrayContaining([...outcomes, 'a race', 'a kill']));
});
