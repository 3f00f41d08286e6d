import { isCrd, keyOf } from '../../manifest/identity.js';
import type { Journal } from '../run/journal.js';
import { presentIn } from '../observe/observed.js';
import type { ApplyOptions } from '../options.js';
import { applyStages } from '../plan/order.js';
import type { ApplyOperation } from '../plan/apply.js';
import type { Pruning } from '../plan/prune.js';
import { failed } from '../plan/operation.js';
import { stillTerminating, waitsFor } from '../plan/waiting.js';
import type { Wanted } from '../plan/resolve.js';
import type { Run } from '../run/run.js';
import { NewSchemas } from './crds.js';
import { awaitGone } from './gone.js';
import { applyOne } from './apply-one.js';

/** Applies stage by stage. A failure does not stop the others, so one run shows every fault. */
export async function applyAll(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  operations: readonly ApplyOperation[],
  options: ApplyOptions,
): Promise<void> {
  const schemas = new NewSchemas(run);
  const inStages = async (ready: readonly ApplyOperation[]): Promise<void> => {
    for (const stage of applyStages(ready)) {
      const crds = new Map<Wanted, ApplyOperation>();
      await run.api.client.each(stage, (operation) =>
        journal.attempt(operation, async () => {
          const done = await schemas.patiently(operation.ref, () =>
            applyOne(run, pruning, operation, options),
          );
          if (!isCrd(operation.ref) || !operation.task || done.change.action === 'failed') return done;
          crds.set(operation.task.wanted, done);
          return undefined;
        }),
      );
      const unserved = await schemas.awaitServed([...crds.keys()]);
      for (const [crd, done] of crds) {
        const why = unserved.get(crd);
        // With its fingerprint, the next run would take it for unchanged.
        journal.settle(
          why ? failed(done.ref, done.entry && { ...done.entry, fingerprint: undefined }, why) : done,
        );
      }
    }
  };

  const blockerOf = ({ task }: ApplyOperation): Wanted | undefined =>
    task?.do === 'create' ? task.after : undefined;
  await inStages(operations.filter((operation) => operation.task && !blockerOf(operation)));

  // What waits for a terminating object goes last, so that a stuck finalizer holds up nothing else.
  const waiting = operations.filter(blockerOf);
  const blockers = presentIn(pruning.observed, [
    ...new Set(waiting.flatMap((operation) => blockerOf(operation)?.ref ?? [])),
  ]);
  const left = new Map((await awaitGone(run, blockers)).map((blocker) => [keyOf(blocker.ref), blocker]));
  for (const operation of waiting) {
    const blocker = left.get(keyOf(blockerOf(operation)?.ref ?? operation.ref));
    if (!blocker) continue;
    const why =
      keyOf(blocker.ref) === keyOf(operation.ref)
        ? stillTerminating(operation.ref, blocker.live)
        : waitsFor([blocker.ref]);
    journal.settle(failed(operation.ref, operation.entry, why));
  }
  await inStages(waiting.filter((operation) => !journal.changeOf(operation)));
}
