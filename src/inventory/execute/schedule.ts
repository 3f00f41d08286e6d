import type { Entries } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import type { GuardInput } from '../guards/guard.js';
import type { PassOptions } from '../plan/apply.js';
import { held, isRepair, waiting, type Operation, type ObjectResult } from '../plan/operation.js';
import { APPLY_FAILED } from '../plan/prune.js';
import { refsOf, type Stage } from '../plan/schedule.js';
import { describeSome } from '../health/waiting.js';
import type { WantedSet } from '../member/wanted.js';
import type { Journal } from './journal.js';
import type { Run } from '../run/run.js';
import { applyStage } from './apply-stage.js';
import { Gates, type ClosedGate } from './gates.js';
import { Pruner } from './prune-stage.js';

/** The stages of one pass, and what is needed to decide an operation again after a conflict. */
export interface Schedule {
  stages: readonly Stage[];
  /** The objects that may be waited for. */
  wanted: WantedSet;
  entries: Entries;
  guardInput: GuardInput;
  passOptions: PassOptions;
}

/** Runs each stage as far as its gates allow. What is behind a closed one is reported as waiting. */
export async function runSchedule(
  run: Run,
  journal: Journal,
  lock: () => Promise<void>,
  schedule: Schedule,
): Promise<void> {
  const { stages, wanted, entries } = schedule;
  const gates = new Gates(run, journal, wanted);
  const pruner = new Pruner(run, journal, lock, schedule);

  const admit = async <T extends Operation>(stage: {
    do: Stage['do'];
    operations: readonly T[];
  }): Promise<T[]> => {
    // An object whose kind is not served, or that a patch waits for, has no task yet, but must still report the gate that it is behind.
    const gated = stage.operations.filter((operation) =>
      operation.task
        ? stage.do === 'prune' || !isRepair(operation)
        : /^(served|exists)$/.test(operation.awaited?.until ?? ''),
    );
    const closed = gated.length > 0 ? await gates.firstClosed() : undefined;
    const blocked =
      closed || stage.do === 'prune'
        ? undefined
        : await gates.heldByDependencies(gated.map(({ ref }) => ref));
    if (!closed && gated.length > (blocked?.size ?? 0)) gates.warnOfAssumed();
    const applyFailed =
      closed && stage.do === 'prune' && closed.until !== 'gone' && hasFailedApply(journal, stages);
    for (const operation of gated) {
      const why = closed?.why ?? blocked?.get(keyOf(operation.ref));
      if (closed && stage.do === 'prune')
        journal.set(unpruned(operation, entries, closed, applyFailed === true, schedule));
      else if (why) journal.set(waiting(operation.ref, operation.entry, why));
    }
    return stage.operations.filter((operation) => operation.task && !journal.changeOf(operation));
  };

  for (const stage of stages) {
    if (stage.gate) await gates.reach(stage.gate);
    if (stage.do === 'prune') await pruner.prune(await admit(stage));
    else await applyStage(run, journal, lock, schedule, await admit(stage));
    // A later stage may have a webhook that would refuse the next attempt.
    const retried = stage.operations.filter(({ ref }) => journal.resultOf(ref)?.awaited?.until === 'retry');
    if (retried.length > 0) await gates.reach({ until: 'written', objects: refsOf(retried) });
  }
  suggestPruneFirst(journal);
}

const hasFailedApply = (journal: Journal, stages: readonly Stage[]): boolean =>
  stages.some(
    (stage) =>
      stage.do === 'apply' &&
      stage.operations.some((operation) => journal.changeOf(operation)?.action === 'failed'),
  );

/** A member that is not pruned because the rollout failed has not failed itself: it is held, and goes on serving. */
function unpruned(
  { ref }: Operation,
  entries: Entries,
  { until, why }: ClosedGate,
  applyFailed: boolean,
  { guardInput }: Schedule,
): ObjectResult {
  const entry = entries.get(keyOf(ref));
  const otherwise =
    entry && until !== 'gone' && guardInput.mode === 'prune' ? held(entry, APPLY_FAILED) : undefined;
  return applyFailed && otherwise ? otherwise : { ...waiting(ref, entry, why), otherwise };
}

/** The member that is to be pruned may hold the node port, host or quota that its successor was refused. */
function suggestPruneFirst(journal: Journal): void {
  const { all } = journal;
  const unpruned = all.filter(({ change }) => change.reason === 'apply-failed').map(({ ref }) => ref);
  if (unpruned.length === 0) return;
  const goal = `What is not pruned yet may hold its port, name or quota: ${describeSome(unpruned)}. To delete that first, with any data in it`;
  for (const objectResult of all) {
    const { action, reason, hook } = objectResult.change;
    if (
      action === 'failed' &&
      (reason === 'rejected' || reason === 'forbidden') &&
      !hook &&
      !objectResult.remedy
    )
      journal.set({ ...objectResult, remedy: { goal, option: 'pruneFirst', value: true } });
  }
}
