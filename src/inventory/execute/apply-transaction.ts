import type { Entries, Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import type { GuardInput } from '../guards/guard.js';
import { isLedgerNamespace } from '../member/containers.js';
import { hooksFor, type Input, type WantedSet } from '../member/wanted.js';
import { applyParts, inRolloutOrder, stagesOf, withOrder, type Part } from '../plan/apply-schedule.js';
import type { ApplyOperation } from '../plan/apply.js';
import type { HookState } from '../plan/hooks.js';
import { held, resultFor, type Operation } from '../plan/operation.js';
import { wasPlanned, type Earlier } from '../plan/overlap.js';
import { progressBytes, type Records } from '../plan/progress.js';
import { APPLY_FAILED, checkMaxPrune, planPrunes, type PruneOperation } from '../plan/prune.js';
import { inPruneOrder } from '../plan/schedule.js';
import { idleHookEntry, type Writes } from '../plan/writes.js';
import type { Change } from '../result.js';
import type { Run } from '../run/run.js';
import type { HookSecret } from './delete-hooks.js';
import { serverDryRun, type DryRunDetail } from './dry-run.js';
import { worded } from './report.js';
import type { Transaction } from './transaction.js';

/** All that was decided for one pass of an apply. */
export interface ApplyDecisions {
  input: Input;
  state: HookState;
  /** As the ledger has them. */
  stored: Entries;
  records: Records;
  hookSecret: HookSecret | undefined;
  /** Of every member, also of those that are left for a later pass. */
  applies: readonly ApplyOperation[];
  writes: Writes;
  guardInput: GuardInput;
  /** The entries that would be pruned if pruning were on. */
  unpruned: readonly Entry[];
  /** The members that this render lacks, and that stay as they are. */
  omitted: readonly Entry[];
  earlier: Earlier | undefined;
}

const NO_PRUNE = { reason: 'no-prune', message: 'it is no longer wanted, and pruning is off' } as const;
const UNPLANNED = {
  reason: 'no-prune',
  message: 'this run did not plan to delete it, and the next will',
} as const;

/** Puts the decisions into a schedule, and says what the ledger stores before it runs. */
export async function applyTransaction(
  run: Run,
  decisions: ApplyDecisions,
  detail: DryRunDetail,
): Promise<Transaction> {
  const { input, state, records, hookSecret, applies, guardInput, earlier } = decisions;
  const { entries, passOptions } = state;
  const wanted = new Map([
    ...input.members,
    ...hooksFor(input.hooks, 'sync').map((hook) => [keyOf(hook.ref), hook] as const),
  ]);
  const dropping = planPrunes(guardInput);
  const ordered = <T extends Operation>(operations: readonly T[]): T[] =>
    operations.map((operation) => withOrder(operation, wanted));
  const { early, members, spent, pending } = decisions.writes;
  const writes = { ...decisions.writes, early: ordered(early), members: ordered(members) };
  const cleanups = ordered(dropping.slice(0, spent.length)).map(asHookCleanup);
  const dropped = dropping.slice(spent.length).map((operation) => asAnnounced(operation, entries, earlier));
  const prunes = inPruneOrder(run.id, ordered(dropped), entries);
  checkMaxPrune(prunes, passOptions.maxPrune);
  const parts = applyParts({ id: run.id, entries, wanted, writes, cleanups, prunes }, passOptions);
  const schedule = { stages: stagesOf(parts, wanted, passOptions), wanted, entries, guardInput, passOptions };
  const staying = [
    ...decisions.unpruned.map((entry) => held(entry, NO_PRUNE)),
    ...decisions.omitted.map((entry) => resultFor(entry, 'unchanged', entry)),
  ];
  const expected = (judged?: ReadonlyMap<string, Change>): Change[] => [
    ...forecastOf(run, parts, decisions, wanted, judged),
    ...staying.map(({ change }) => change),
  ];
  const home = applies.find(({ ref, task }) => task && isLedgerNamespace(run.id, ref));
  const hooks = passOptions.hooks === false ? [] : input.hooks.filter(({ hook }) => hook?.events.length);
  return {
    operations: [...parts.flatMap(({ operations }) => operations), ...staying],
    schedule,
    entries: withIdleHooks(decisions),
    records,
    remaining: { of: 'rollout', hooks: Object.values(pending).flat(), members: input.members, spent },
    hookSecret,
    namespace: home ?? (passOptions.createNamespace ? 'bare' : undefined),
    forecast: expected(),
    preview: run.dryRun ? expected(await serverDryRun(run, schedule, applies, detail)) : undefined,
    growth: earlier
      ? undefined
      : {
          entries: hooks.map(({ ref, hook }) => ({
            ...ref,
            hook: hook?.events[0],
            runFor: state.progress.id,
          })),
          digests: { has: (key) => wanted.get(key)?.storesDigest ?? hooks.length > 0 },
          bytes: progressBytes(hooks, passOptions.inputs),
        },
  };
}

/** What each part will do by the end of the run. `judged` has what the server says of the members. */
function forecastOf(
  run: Run,
  parts: readonly Part[],
  { applies, writes: { pending, forecast }, state: { passOptions } }: ApplyDecisions,
  wanted: WantedSet,
  judged: ReadonlyMap<string, Change> | undefined,
): Change[] {
  const sync = pending.sync.flatMap(({ ref }, at) =>
    forecast.sync[at] ? [{ ref, entry: undefined, change: forecast.sync[at] }] : [],
  );
  const applied = [...applies, ...sync].map((operation): Operation => {
    const change = judged?.get(keyOf(operation.ref)) ?? onceServed(operation.change);
    return withOrder({ ...operation, change }, wanted);
  });
  const withholds = !passOptions.pruneFirst && applied.some(({ change }) => change.action === 'failed');
  return parts.flatMap(({ name, operations }) => {
    if (name === 'pre' || name === 'post') return forecast[name];
    if (name === 'members') return inRolloutOrder(applied, wanted).map((one) => worded(run, one));
    if (name !== 'prunes') return [];
    return operations.map((one) =>
      worded(run, withholds && one.task && one.entry ? held(one.entry, APPLY_FAILED) : one),
    );
  });
}

function withIdleHooks({ input, stored, state, records }: ApplyDecisions): Entries {
  if (input.hooks.length === 0) return stored;
  const entries = new Map(stored);
  for (const hook of input.hooks) {
    const key = keyOf(hook.ref);
    const entry = input.members.has(key) ? undefined : stored.get(key);
    const idle = entry && idleHookEntry(state, hook, entry, records.rollout);
    if (idle) entries.set(key, idle);
    else if (entry) entries.delete(key);
  }
  return entries;
}

/** What held a member back in the first pass may be gone in a later one. */
function asAnnounced(
  operation: PruneOperation,
  entries: Entries,
  earlier: Earlier | undefined,
): PruneOperation {
  const entry = entries.get(keyOf(operation.ref));
  const isUnannounced = operation.task?.do === 'delete' && !wasPlanned(earlier, operation.ref);
  return entry && isUnannounced ? held(entry, UNPLANNED) : operation;
}

/** An object that waits for its kind to be served will be created. One that is only patched will not. */
function onceServed(change: Change): Change {
  if (change.action !== 'waiting' || change.reason === 'missing') return change;
  const { action, reason, ...object } = change;
  return { action: 'created', ...object };
}

/** Without a reason, it would read as a member that was pruned. */
function asHookCleanup(operation: PruneOperation): PruneOperation {
  return { ...operation, change: { reason: 'hook-succeeded', ...operation.change } };
}
