import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runSchedule } from '../../src/inventory/execute/schedule.js';
import { applyStages, deleteStages } from '../../src/inventory/member/order.js';
import { pruneStages } from '../../src/inventory/plan/schedule.js';
import { Journal } from '../../src/inventory/execute/journal.js';
import { Report } from '../../src/inventory/execute/report.js';
import { assertFits } from '../../src/ledger/capacity.js';
import { keyOf } from '../../src/manifest/identity.js';
import { configMap, drops, entryOf, id, kind, viewOf, widget } from './situation.js';

const range = (length: number) => Array.from({ length }, (_, at) => at);

/** Counts how often the objects' names are read, which grows as the work does, and as no clock could show. */
function counted() {
  const counter = { reads: 0 };
  const count = (ref) => {
    const { name } = ref;
    return Object.defineProperty({ ...ref }, 'name', {
      enumerable: true,
      get: () => (counter.reads++, name),
    });
  };
  return { counter, count };
}

test('each object comes after its dependencies and the earlier waves, and a delete turns that round', () => {
  const kinds = [configMap('x'), widget('x'), kind('apps', 'Deployment'), kind('', 'ServiceAccount')];
  const objects = fc.array(
    fc.record({ like: fc.constantFrom(...kinds), step: fc.nat(1), after: fc.array(fc.nat()) }),
    { maxLength: 12 },
  );
  const property = fc.property(objects, (drawn) => {
    let wave = -2;
    const refs = drawn.map(({ like }, at) => ({ ...like, name: `n${at}` }));
    const items = drawn.map(({ step, after }, at) => ({
      ref: refs[at],
      order: { wave: (wave += step), dependsOn: at > 0 ? after.map((other) => keyOf(refs[other % at])) : [] },
    }));
    for (const stages of [applyStages(items.toReversed()), deleteStages(id, items).reverse()]) {
      const place = new Map(stages.flatMap((stage, at) => stage.map(({ ref }) => [keyOf(ref), at])));
      for (const { ref, order } of items) {
        const earlier = [
          ...order.dependsOn,
          ...items.filter((other) => other.order.wave < order.wave).map((other) => keyOf(other.ref)),
        ];
        for (const key of earlier) expect(place.get(key)).toBeLessThan(place.get(keyOf(ref)));
      }
    }
  });
  fc.assert(property, { seed: 20_261_225, numRuns: 200 });
});

test.each([
  ['10,000 objects in 100 waves', 10_000, 100, (at) => ({ wave: at % 100 })],
  ['a chain of 1,000', 1000, 1000, (at) => ({ dependsOn: [keyOf(configMap(`app-${at + 1}`))] })],
  [
    'a chain deeper than the call stack',
    15_000,
    15_000,
    (at) => ({ dependsOn: [keyOf(configMap(`app-${at + 1}`))] }),
  ],
])('%s is ordered in linear work, and fits the ledger', (_, size, stages, orderOf) => {
  const { counter, count } = counted();
  const items = range(size).map((at) => ({ ref: count(configMap(`app-${at}`)), order: orderOf(at) }));
  expect([applyStages(items).length, deleteStages(id, items).length]).toEqual([stages, stages]);
  expect(counter.reads).toBeLessThan(20 * size);
  assertFits(new Map(items.map(({ ref, order }) => [keyOf(ref), { ...ref, ...order }])), new Map(), {
    digests: { has: () => true },
  });
});

test('dependencies that would not fit the ledger are refused, also where it lists the same objects', () => {
  const refs = range(2000).map((at) => configMap(crypto.randomUUID() + at));
  const stored = new Map(refs.map((ref) => [keyOf(ref), entryOf(ref)]));
  const dense = refs.map((ref, at) =>
    entryOf(ref, {
      dependsOn: range(60).map((step) => keyOf(refs[(at * 61 + step * step * 7) % refs.length])),
    }),
  );
  expect(() => assertFits(new Map(dense.map((entry) => [keyOf(entry), entry])), stored)).toThrow(
    'too many for one ledger',
  );
});

test('3,000 terminating members with 3,000 blocked behind them take linear work, and no lock', async () => {
  const { counter, count } = counted();
  const [held, blocked] = [
    range(3000).map((at) => widget(`w${at}`)),
    range(3000).map((at) => configMap(`c${at}`)),
  ];
  const observed = viewOf([
    ...held.map((ref) => [ref, { deletionTimestamp: 'now', finalizers: ['example.com/hold'] }]),
    ...blocked.map((ref) => [ref, {}]),
  ]);
  const operations = drops(observed, [...held, ...blocked], { mode: 'delete' }).map((one) => ({
    ...one,
    ref: count(one.ref),
  }));
  const entries = new Map([...held, ...blocked].map((ref) => [keyOf(ref), entryOf(ref)]));
  const run = { id, waits: false, emit: () => undefined };
  const journal = new Journal(run, new Report(run), operations, entries);
  const lock = () => Promise.reject(new Error('it took the lock'));

  await runSchedule(run, journal, lock, {
    stages: pruneStages(id, operations, entries),
    entries,
    wanted: new Map(),
    guardInput: { observed, mode: 'delete' },
  });
  expect(
    new Set(journal.all.map(({ change }) => `${change.kind} ${change.action} ${change.reason}`)),
  ).toEqual(new Set(['Widget waiting terminating', 'ConfigMap waiting blocked']));
  expect(counter.reads).toBeLessThan(30 * operations.length);
});
