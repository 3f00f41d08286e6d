import type { Entries } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { dropAll } from '../execute/drops.js';
import type { Explanation } from '../run/failure.js';
import type { Journal } from '../run/journal.js';
import { observe } from './observe.js';
import { observeCascade } from './cascade.js';
import { liveIn } from './observed.js';
import type { DeleteOptions } from '../options.js';
import { droppedFrom } from '../plan/claim.js';
import { planPrunes, type PruneOperation, type Pruning } from '../plan/prune.js';
import { held, type Operation } from '../plan/operation.js';
import { withoutWaiting } from '../plan/waiting.js';
import type { WantedSet } from '../plan/resolve.js';
import type { Run } from '../run/run.js';

const APPLY_FAILED: Explanation = {
  reason: 'apply-failed',
  message: 'nothing is pruned until every wanted object is in place',
};

/** Observes the wanted objects, the entries that are to go, and whatever deleting those would take. */
export async function survey(
  run: Run,
  entries: Entries,
  wantedSet: WantedSet,
  mode: Pruning['mode'] | 'keep-all',
  { dangerousDeleteContents = false }: DeleteOptions,
): Promise<Pruning> {
  const wanted = [...wantedSet.values()];
  const dropped = mode === 'keep-all' ? [] : droppedFrom(entries, wantedSet);
  const observed = await observe(run, { entries, wanted: wanted.map(({ ref }) => ref), dropped });
  const pruning: Pruning = {
    observed,
    entries,
    wanted,
    wantedUids: new Set(wanted.flatMap(({ ref }) => liveIn(observed, ref)?.uid ?? [])),
    dropped,
    stuck: new Map(),
    mode: mode === 'delete' ? mode : 'prune',
    deleteContents: dangerousDeleteContents,
  };
  await observeCascade(run.api, pruning, dropped);
  return pruning;
}

/** `others` are the steps of the wanted objects. */
export function planPrune(pruning: Pruning, others: readonly Operation[] = []): PruneOperation[] {
  const drops = planPrunes(pruning);
  if (others.some(({ change }) => change.action === 'failed'))
    return drops.map((operation) => withheld(pruning, operation));
  return pruning.observed.embedded ? withoutWaiting(pruning.observed, drops) : drops;
}

/** Prunes, unless something has failed that the dropped members may still be standing in for. */
export async function prune(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  drops: readonly PruneOperation[],
  applied: boolean,
): Promise<void> {
  for (const { ref, change } of drops) if (change.action === 'failed') pruning.stuck.set(keyOf(ref), ref);
  if (applied) await dropAll(run, journal, pruning, drops);
  else for (const operation of drops) if (operation.task) journal.settle(withheld(pruning, operation));
}

export function withheld({ entries }: Pruning, operation: PruneOperation): PruneOperation {
  const entry = entries.get(keyOf(operation.ref));
  return operation.task && entry ? held(entry, APPLY_FAILED) : operation;
}
