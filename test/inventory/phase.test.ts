import { expect, test } from 'vitest';
import { hookOf, runningOf } from '../../src/inventory/member/hooks.js';
import { planApplies } from '../../src/inventory/plan/apply.js';
import { supersededBy } from '../../src/inventory/plan/overlap.js';
import { doneName, hookStatus, nextRollout, phaseOf } from '../../src/inventory/plan/phase.js';
import { planRollout } from '../../src/inventory/plan/rollout.js';
import { keyOf } from '../../src/manifest/identity.js';
import { configMap, entryOf, kind, marked, namespace, viewOf, wantedOf, widget } from './situation.js';

const byKey = (items, keyed = (item) => item) => new Map(items.map((item) => [keyOf(keyed(item)), item]));
const ledgerOf = (entries, records = {}) => ({ entries: byKey(entries), ...records });

const [app, values, shop] = [widget('app'), configMap('values'), namespace('shop')];
const job = { ...kind('batch', 'Job'), namespace: 'shop' };
const finished = { id: 'r1', digest: 'd' };
const deletion = { id: 'd1' };

test.each([
  ['no ledger', undefined, 'absent', 'install'],
  ['only a Namespace that was made beforehand', ledgerOf([entryOf(shop)]), 'applied', 'install'],
  ['members and no rollout, as after an adoption', ledgerOf([entryOf(app)]), 'applied', 'upgrade'],
  ['a finished rollout', ledgerOf([], { rollout: finished }), 'applied', 'upgrade'],
  [
    'an open install',
    ledgerOf([entryOf(app)], { rollout: { ...finished, open: 'install' } }),
    'installing',
    'install',
  ],
  [
    'an open upgrade',
    ledgerOf([entryOf(app)], { rollout: { ...finished, open: 'upgrade' } }),
    'upgrading',
    'upgrade',
  ],
  ['a deletion that has left a member', ledgerOf([entryOf(app)], { deletion }), 'deleting', 'upgrade'],
  [
    'a deletion over an open install',
    ledgerOf([], { deletion, rollout: { open: 'install' } }),
    'deleting',
    'install',
  ],
  [
    'a deletion that has left only a hook, a Namespace and what is terminating',
    ledgerOf([entryOf(job, { hook: 'post-delete' }), entryOf(shop), entryOf(app, { phase: 'deleting' })], {
      deletion,
    }),
    'deleting',
    'install',
  ],
  [
    "an earlier release's failed delete",
    ledgerOf([entryOf(app)], { lastRun: { verb: 'delete' } }),
    'deleting',
    'upgrade',
  ],
])('with %s, the phase and the next rollout are known', (_, ledger, phase, next) => {
  expect([phaseOf(ledger), nextRollout(ledger)]).toEqual([phase, next]);
});

function hookFor(object, event, annotations = {}) {
  const wanted = wantedOf(object, { annotations: { 'kube-inventory.dev/hook': event, ...annotations } });
  const hook = hookOf(wanted.manifest.metadata.annotations);
  return { ...wanted, hook, event, runs: runningOf(object, wanted.manifest, hook) };
}

const migrate = hookFor(job, 'pre-upgrade');
const started = { hook: 'pre-upgrade', runFor: 'r1' };
const ours = { annotations: marked(job) };

test.each([
  ['due', 'it has no entry', {}],
  ['due', 'it ran for an earlier rollout', { entry: { ...started, runFor: 'r0' }, live: ours, end: 'ready' }],
  [
    'due',
    'it ran for another event',
    { entry: { ...started, hook: 'post-upgrade' }, live: ours, end: 'ready' },
  ],
  [
    'due',
    'only its predecessor exists',
    { entry: { ...started, phase: 'pending' }, live: ours, end: 'ready' },
  ],
  ['due', 'another version of it is done', { done: [doneName({ ...migrate, digest: 'other' }, undefined)] }],
  ['running', 'it has not ended', { entry: started, live: ours, end: 'waiting' }],
  [
    'running',
    'a killed run started it',
    { entry: { ...started, phase: 'pending', uid: 'old' }, live: ours, end: 'waiting' },
  ],
  ['done', 'it has succeeded', { entry: started, live: ours, end: 'ready' }],
  ['done', 'it succeeded and is gone', { entry: started, end: 'ready' }],
  ['done', 'the rollout says so', { done: [doneName(migrate, undefined)] }],
  ['failed', 'it has failed', { entry: started, live: ours, end: 'failed' }],
  [
    'reported',
    'a run has failed on it',
    { entry: { ...started, error: 'exit 1' }, live: ours, end: 'failed' },
  ],
  ['lost', 'it is gone, with no known end', { entry: started }],
])('a hook is %s when %s', (status, _, { entry, live = 'absent', end, done }) => {
  const observed = { ...viewOf([[job, live]]), completions: new Map(end && [[keyOf(job), { is: end }]]) };
  const entries = byKey(entry ? [entryOf(job, entry)] : []);
  expect(hookStatus({ observed, entries, progress: { id: 'r1', done } }, migrate)).toBe(status);
});

const versionOf = (object, version) => wantedOf(object, { labels: { version } });
const digestsOf = (wanted) => ({
  annotations: { ...marked(wanted.ref), 'kube-inventory.dev/digest': wanted.digest },
});

/** Plans an apply of `wants` over a ledger and a cluster at version 1. */
function plan({ wants = ['1', '1'], records = {}, entry = {}, gone = false, passOptions = {} }) {
  const inputOf = ([one, two]) => ({
    members: byKey([versionOf(app, one), versionOf(values, two)], ({ ref }) => ref),
    hooks: [],
  });
  const evidence = (input, ledger, observed) => {
    const entries = ledger?.entries ?? new Map();
    return {
      ledger,
      input,
      entries,
      observed,
      passOptions,
      applies: planApplies(observed, input.members, entries, passOptions),
    };
  };
  const empty = viewOf([app, values].map((ref) => [ref, 'absent']));
  const installed = inputOf(['1', '1']);
  const first = planRollout(evidence(installed, undefined, empty)).rollout;
  const members = [...installed.members.values()];
  const ledger = ledgerOf(
    members.map(({ ref }) => entryOf(ref, { fingerprint: 'f', ...entry })),
    { ...records, rollout: { ...first, open: undefined, ...records.rollout } },
  );
  const observed = gone ? empty : viewOf(members.map((wanted) => [wanted.ref, digestsOf(wanted)]));
  const { rollout, succession } = planRollout(evidence(inputOf(wants), ledger, observed));
  expect(rollout.id === first.id).toBe(succession !== 'starts');
  return { first: first.open, then: [succession, rollout.open, rollout.done].filter(Boolean).join(' ') };
}

const open = (phase) => ({ rollout: { open: phase, done: ['hook'] } });

test.each([
  ['the same manifests', {}, 'joins'],
  ['the same manifests, after drift', { gone: true }, 'takes-over'],
  ['other manifests', { wants: ['2', '1'] }, 'starts upgrade'],
  ["only another ConfigMap's value", { wants: ['1', '2'] }, 'starts upgrade'],
  [
    'another render of the same inputs',
    { wants: ['2', '2'], passOptions: { inputs: 'i', sameInputs: true } },
    'joins',
  ],
  ['the same manifests in an open upgrade', { records: open('upgrade') }, 'joins upgrade hook'],
  [
    'values that cannot be compared',
    { records: open('upgrade'), entry: { outdated: true } },
    'takes-over upgrade hook',
  ],
  ['other manifests in an open upgrade', { wants: ['2', '1'], records: open('upgrade') }, 'starts upgrade'],
  [
    'other manifests in an open install',
    { wants: ['2', '1'], records: open('install') },
    'starts install hook',
  ],
  ['the same manifests in a deletion that has taken nothing', { records: { deletion } }, 'joins'],
  [
    'the same manifests in a deletion that has taken all',
    { records: { deletion }, gone: true },
    'starts install',
  ],
])('an apply of %s', (_, situation, then) => {
  expect(plan(situation)).toEqual({ first: 'install', then });
});

const left = { ...ledgerOf([]), uid: 'u', rollout: finished };
const lastly = (verb) => ({ history: [{ verb, user: 'ann', at: 'noon' }] });

test.each([
  ['nothing', left, {}, undefined],
  ['an adoption', left, { entries: byKey([entryOf(app)]), ...lastly('adopt') }, undefined],
  [
    'a run that has joined and finished',
    { ...left, rollout: { ...finished, open: 'upgrade' } },
    { rollout: finished },
    undefined,
  ],
  ['a delete that has joined', { ...left, deletion }, lastly('delete'), undefined],
  ['another rollout', left, { rollout: { id: 'r2' }, ...lastly('apply') }, 'a later apply by ann at noon'],
  ['a delete', left, { deletion, ...lastly('delete') }, 'a later delete by ann at noon'],
  ['an apply in a deletion', { ...left, deletion }, { deletion: undefined }, 'a later apply'],
  ['a new ledger', left, { uid: 'v' }, 'a later run, which has made a new inventory of this name'],
  ['a rename', left, { takeover: { id: 't', renamedTo: 'home/store' } }, 'its rename to home/store'],
  [
    'a takeover',
    left,
    { takeover: { id: 't' } },
    'a later apply, whose Secrets or ConfigMaps may have other values',
  ],
])('whether a run may go on after %s', (_, before, change, other) => {
  expect(supersededBy(before, { ...before, ...change })).toBe(other);
});
