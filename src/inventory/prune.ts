import type { Entries } from '../ledger/entry.js';
import { keyOf } from '../manifest/identity.js';
import { dropAll } from './execute/drops.js';
import type { Verdict } from './failure.js';
import type { Journal } from './journal.js';
import { observe } from './observe/observe.js';
import { observeSurroundings } from './observe/surroundings.js';
import { liveIn } from './observe/view.js';
import type { DeleteOptions } from './options.js';
import { droppedFrom } from './plan/claim.js';
import { planDrops, type DropStep, type Pruning } from './plan/pruning.js';
import { held, type Step } from './plan/step.js';
import { withoutWaiting } from './plan/waiting.js';
import type { WantedSet } from './resolve.js';
import type { Run } from './run.js';

const APPLY_FAILED: Verdict = {
  reason: 'apply-failed',
  message: 'nothing is pruned until every wanted object is in place',
};

/** Observes the wanted objects, the entries that are to go, and whatever deleting those would take. */
export async function survey(
  run: Run,
  entries: Entries,
  wantedSet: WantedSet,
  occasion: Pruning['occasion'] | 'keep-all',
  { dangerousDeleteContents = false }: DeleteOptions,
): Promise<Pruning> {
  const wanted = [...wantedSet.values()];
  const dropped = occasion === 'keep-all' ? [] : droppedFrom(entries, wantedSet);
  const view = await observe(run, { entries, wanted: wanted.map(({ ref }) => ref), dropped });
  const pruning: Pruning = {
    view,
    entries,
    wanted,
    wantedUids: new Set(wanted.flatMap(({ ref }) => liveIn(view, ref)?.uid ?? [])),
    dropped,
    stuck: new Map(),
    occasion: occasion === 'delete' ? occasion : 'prune',
    deleteContents: dangerousDeleteContents,
  };
  await observeSurroundings(run.api, pruning, dropped);
  return pruning;
}

/** `others` are the steps of the wanted objects. */
export function planPrune(pruning: Pruning, others: readonly Step[] = []): DropStep[] {
  const drops = planDrops(pruning);
  if (others.some(({ change }) => change.action === 'failed'))
    return drops.map((step) => withheld(pruning, step));
  return pruning.view.embedded ? withoutWaiting(pruning.view, drops) : drops;
}

/** Prunes, unless something has failed that the dropped members may still be standing in for. */
export async function prune(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  drops: readonly DropStep[],
  applied: boolean,
): Promise<void> {
  for (const { ref, change } of drops) if (change.action === 'failed') pruning.stuck.set(keyOf(ref), ref);
  if (applied) await dropAll(run, journal, pruning, drops);
  else for (const step of drops) if (step.task) journal.settle(withheld(pruning, step));
}

export function withheld({ entries }: Pruning, step: DropStep): DropStep {
  const entry = entries.get(keyOf(step.ref));
  return step.task && entry ? held(entry, APPLY_FAILED) : step;
}
