// Seeded lives of an owner under ownerReferences: edits, steps that are killed at any write, and each kind of deletion.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { admin, configMap, eventually, testProxy } from '../support/index.js';
import { collectorDone, deleteWith, hookJob, kubeletIn, ledgerIn, openSite } from './site.js';

const step = fc.record({
  edits: fc.boolean(),
  atHook: fc.boolean(),
  nth: fc.integer({ min: 1, max: 5 }),
  landed: fc.boolean(),
});
const life = fc.record({
  before: fc.array(step, { minLength: 1, maxLength: 3 }),
  after: fc.array(step, { maxLength: 2 }),
});
const lives = ['Background', 'Foreground', 'Orphan'].flatMap((cascade, seed) =>
  fc
    .sample(life, { seed, numRuns: 4 })
    .map((one, at) => ({ ...one, cascade, beside: cascade === 'Orphan' || at % 2 === 0 })),
);

test.for(lives)(
  'life %# ends in a $cascade deletion, which keeps its meaning',
  async ({ before, after, cascade, beside }) => {
    const { ns, owner, operator } = await openSite();
    const [kubelet, proxy] = [await kubeletIn(ns), await testProxy()];
    const far = configMap('far', await admin.namespace());
    const members = beside ? [far, configMap('near', ns)] : [far];
    const options = {
      settings: () => ({ ownerReferences: true }),
      render: ({ metadata }) => [
        ...members.map((member) => ({ ...member, data: metadata.labels ?? {} })),
        hookJob('migrate', 'pre-upgrade'),
        hookJob('backup', 'pre-delete'),
      ],
    };
    const ledger = ledgerIn(await operator(options).settle());

    async function killedStep({ atHook, nth, landed }) {
      // A step that finds the lock of a killed one does nothing.
      const { lock } = (await admin.get(ledger))?.data ?? {};
      if (lock)
        await admin.patch(ledger, { data: { lock: JSON.stringify({ ...JSON.parse(lock), ttlMs: 1 }) } });
      proxy.reset();
      const die = () => proxy.rule({ respond: { status: 403 } });
      proxy.rule({
        ...(atHook ? { match: { write: true, path: '/jobs' }, nth: 1 } : { match: { write: true }, nth }),
        ...(landed ? { after: die } : { before: die, respond: { status: 403 } }),
      });
      await operator(options, proxy).step();
    }
    for (const [at, one] of before.entries()) {
      if (one.edits || at === 0) await admin.patch(owner, { metadata: { labels: { version: `v${at}` } } });
      await killedStep(one);
    }
    await deleteWith(owner, cascade);
    if (cascade === 'Orphan') await collectorDone(owner);
    for (const one of after) await killedStep(one);
    await operator(options).settle();

    await eventually(async () => (await admin.get(owner)) === undefined);
    const left = await Promise.all(
      [...members, ledger].map(async (one) => (await admin.get(one)) !== undefined),
    );
    expect(left).toEqual([...members.map(() => cascade === 'Orphan'), false]);
    expect(kubelet.order().filter((name) => name === 'backup')).toEqual(
      cascade === 'Orphan' ? [] : ['backup'],
    );
  },
);
