import type { Entry } from '../../ledger/entry.js';
import type { Rollout } from '../../ledger/format.js';
import { RefusalError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import type { GuardInput } from '../guards/guard.js';
import { isLedgerNamespace } from '../member/containers.js';
import { applySchedule, inRolloutOrder, withOrder } from '../plan/apply-schedule.js';
import type { ApplyOperation } from '../plan/apply.js';
import { rememberDependents } from '../plan/dependents.js';
import type { HookState } from '../plan/hooks.js';
import { held, isUnfinished, settled, type Operation } from '../plan/operation.js';
import { APPLY_FAILED, planPrunes, type PruneOperation } from '../plan/prune.js';
import { inPruneOrder, refsOf } from '../plan/schedule.js';
import { describeSome } from '../health/waiting.js';
import { hooksFor, type Input } from '../member/wanted.js';
import { idleHookEntry, rolloutAfter, type Writes } from '../plan/writes.js';
import type { Change } from '../result.js';
import { namespaceCreator } from './ledger-namespace.js';
import { worded } from './report.js';
import type { Run } from '../run/run.js';
import type { Transaction } from './transaction.js';
import { applyOne } from './apply-one.js';
import type { HookStorage } from './delete-hooks.js';
import { serverDryRun, type DryRunDetail } from './dry-run.js';
import { runSchedule } from './schedule.js';

/** All that was decided for one pass of an apply. */
export interface ApplyDecisions {
  input: Input;
  state: HookState;
  rollout: Rollout;
  /** Of every member, also of those that are left for a later pass. */
  applies: readonly ApplyOperation[];
  writes: Writes;
  storage: HookStorage;
  guardInput: GuardInput;
  /** The entries that would be pruned if pruning were on. */
  unpruned: readonly Entry[];
  /** The members that this render lacks, and that stay as they are. */
  omitted: readonly Entry[];
}

const NO_PRUNE = { reason: 'no-prune', message: 'it is no longer wanted, and pruning is off' } as const;

/** Puts the decisions into a schedule, and says what the ledger stores before and after it runs. */
export function applyTransaction(run: Run, decisions: ApplyDecisions, detail: DryRunDetail): Transaction {
  const { input, state, rollout, storage, guardInput } = decisions;
  const { entries, terms } = state;
  const wanted = new Map([
    ...input.members,
    ...hooksFor(input.hooks, 'sync').map((hook) => [keyOf(hook.ref), hook] as const),
  ]);
  const dropping = planPrunes(guardInput);
  const complete = <T extends Operation>(operations: readonly T[]): T[] =>
    rememberDependents(guardInput.observed, operations, dropping).map((operation) =>
      withOrder(operation, wanted),
    );
  const { early, members, spent, pending, forecast } = decisions.writes;
  const writes = { ...decisions.writes, early: complete(early), members: complete(members) };
  const cleanups = complete(dropping.slice(0, spent.length)).map(asHookCleanup);
  const prunes = inPruneOrder(run.id, complete(dropping.slice(spent.length)), entries);
  checkMaxPrune(prunes, terms.maxPrune);
  const stages = applySchedule({ id: run.id, entries, wanted, writes, cleanups, prunes }, terms);
  const schedule = { stages, wanted, entries, guardInput, terms };
  const unpruned = [
    ...decisions.unpruned.map((entry) => held(entry, NO_PRUNE)),
    ...decisions.omitted.map((entry) => settled(entry, 'unchanged', entry)),
  ];

  const expected = (judged?: ReadonlyMap<string, Change>): Change[] => {
    const sync = pending.sync.flatMap(({ ref }, at) =>
      forecast.sync[at] ? [{ ref, entry: undefined, change: forecast.sync[at] }] : [],
    );
    const applied = [...decisions.applies, ...sync].map((operation): Operation => {
      const change = judged?.get(keyOf(operation.ref)) ?? onceServed(operation.change);
      return withOrder({ ...operation, change }, wanted);
    });
    const withholds = !terms.pruneFirst && applied.some(({ change }) => change.action === 'failed');
    const pruned = prunes.map((operation) =>
      withholds && operation.task && operation.entry ? held(operation.entry, APPLY_FAILED) : operation,
    );
    const [before, after] = terms.pruneFirst ? [pruned, []] : [[], pruned];
    const changes = (operations: readonly Operation[]): Change[] =>
      operations.map((operation) => worded(run, operation));
    return [
      ...forecast.pre,
      ...changes([...before, ...inRolloutOrder(applied, wanted)]),
      ...forecast.post,
      ...changes([...after, ...unpruned]),
    ];
  };

  const hooks = new Map(
    input.hooks.filter(({ ref }) => !input.members.has(keyOf(ref))).map((hook) => [keyOf(hook.ref), hook]),
  );
  const home = decisions.applies.find(({ ref, task }) => task && isLedgerNamespace(run.id, ref));
  const ordered = inRolloutOrder([...writes.early, ...writes.members], wanted);
  const [prunedFirst, prunedLast] = terms.pruneFirst ? [prunes, []] : [[], prunes];
  return {
    operations: [
      ...writes.pre,
      ...prunedFirst,
      ...ordered,
      ...writes.post,
      ...cleanups,
      ...prunedLast,
      ...unpruned,
    ],
    amend:
      hooks.size === 0
        ? undefined
        : (entry) => {
            const hook = hooks.get(keyOf(entry));
            return hook ? idleHookEntry(state, hook, entry, rollout) : entry;
          },
    records: {
      rollout: { ...rollout, done: writes.done.length > 0 ? writes.done : undefined },
      deletion: undefined,
      deleteHooks: storage.intent,
    },
    recordsAfter: (journal) => ({
      deleteHooks: storage.outcome(),
      rollout: rolloutAfter(rollout, writes, input, journal.entries, (hook) => {
        const change = journal.changeOf(hook);
        return change?.hook === hook.event && change !== undefined && !isUnfinished(change);
      }),
    }),
    more: Object.values(pending).some((some) => some.length > 0),
    storesDigest: (key) => wanted.get(key)?.storesDigest === true,
    forecast: expected(),
    dryRun: async () => expected(await serverDryRun(run, schedule, decisions.applies, detail)),
    // The one object that precedes its entry. Its mark lets `delete` find it all the same.
    createNamespace: home ? () => applyOne(run, schedule, home) : namespaceCreator(run, terms),
    locksOnDemand: true,
    async execute(locked, journal, lock) {
      await storage.write(locked, lock);
      await runSchedule(locked, journal, lock, schedule);
    },
  };
}

/** An object that waits for its kind to be served will be created. */
function onceServed(change: Change): Change {
  if (change.action !== 'waiting') return change;
  const { action, reason, ...object } = change;
  return { action: 'created', ...object };
}

/** Without a reason, it would read as a member that was pruned. */
function asHookCleanup(operation: PruneOperation): PruneOperation {
  return { ...operation, change: { reason: 'hook-succeeded', ...operation.change } };
}

function checkMaxPrune(prunes: readonly PruneOperation[], most: number = Infinity): void {
  const doomed = refsOf(prunes.filter(({ task }) => task?.do === 'delete' && !task.live.terminating));
  if (doomed.length <= most) return;
  const message = `this would delete ${doomed.length} of the members, and the limit is ${most}: ${describeSome(doomed)}`;
  throw new RefusalError([
    { message, remedy: { goal: 'To delete them', option: 'maxPrune', value: doomed.length } },
  ]);
}
