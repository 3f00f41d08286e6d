import { isCrd, keyOf } from '../../manifest/identity.js';
import { waitsFor } from '../health/waiting.js';
import { presentIn } from '../observe/observed.js';
import type { ApplyOperation } from '../plan/apply.js';
import { running } from '../plan/hooks.js';
import { isUnfinished, waiting, type ObjectResult } from '../plan/operation.js';
import type { Run } from '../run/run.js';
import { applyOne } from './apply-one.js';
import { waitingUntilGone } from './gone.js';
import type { Journal } from './journal.js';
import type { WriteContext } from './recreate.js';

/** Writes the objects of one stage. A failure does not stop the others, so one run shows every fault. */
export async function applyStage(
  run: Run,
  journal: Journal,
  lock: () => Promise<void>,
  context: WriteContext,
  operations: readonly ApplyOperation[],
): Promise<void> {
  const due = operations.filter((operation) => {
    const waits = waitForPredecessor(context, operation);
    if (waits) journal.set(waits);
    return !waits;
  });
  if (due.length === 0) return;
  await lock();
  await run.api.client.each(due, (operation) =>
    journal.attempt(operation, async () => {
      const { ref, task } = operation;
      const done = await applyOne(run, context, operation);
      if (isUnfinished(done.change)) return done;
      if (isCrd(ref)) run.patience.start('schema', ref.name);
      if (!task?.wanted.runs) return done;
      journal.set(done);
      return running(ref, done.entry);
    }),
  );
}

/** For an object that a terminating one stands in the way of: one of its name, or its Namespace or CRD. */
function waitForPredecessor(
  { guardInput }: WriteContext,
  operation: ApplyOperation,
): ObjectResult | undefined {
  const { ref, entry, task, change } = operation;
  const [blocker] =
    task?.do === 'create' && task.after ? presentIn(guardInput.observed, [task.after.ref]) : [];
  if (!blocker) return undefined;
  if (keyOf(blocker.ref) === keyOf(ref))
    return { ...waitingUntilGone(ref, entry, blocker.live), begun: change };
  return waiting(ref, entry, waitsFor([blocker.ref]));
}
