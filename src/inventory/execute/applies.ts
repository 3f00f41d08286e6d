import { isCrd, keyOf } from '../../manifest/identity.js';
import type { Journal } from '../journal.js';
import { presentIn } from '../observe/view.js';
import type { ApplyOptions } from '../options.js';
import { applyStages } from '../order.js';
import type { ApplyStep } from '../plan/applying.js';
import type { Pruning } from '../plan/pruning.js';
import { failed } from '../plan/step.js';
import { stillTerminating, waitsFor } from '../plan/waiting.js';
import type { Wanted } from '../resolve.js';
import type { Run } from '../run.js';
import { NewSchemas } from './crds.js';
import { awaitGone } from './gone.js';
import { put } from './put.js';

/** Applies stage by stage. A failure does not stop the others, so one run shows every fault. */
export async function applyAll(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  steps: readonly ApplyStep[],
  options: ApplyOptions,
): Promise<void> {
  const schemas = new NewSchemas(run);
  const inStages = async (ready: readonly ApplyStep[]): Promise<void> => {
    for (const stage of applyStages(ready)) {
      const crds = new Map<Wanted, ApplyStep>();
      await run.api.client.each(stage, (step) =>
        journal.attempt(step, async () => {
          const done = await schemas.patiently(step.ref, () => put(run, pruning, step, options));
          if (!isCrd(step.ref) || !step.task || done.change.action === 'failed') return done;
          crds.set(step.task.wanted, done);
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

  const blockerOf = ({ task }: ApplyStep): Wanted | undefined =>
    task?.do === 'create' ? task.after : undefined;
  await inStages(steps.filter((step) => step.task && !blockerOf(step)));

  // What waits for a terminating object goes last, so that a stuck finalizer holds up nothing else.
  const waiting = steps.filter(blockerOf);
  const blockers = presentIn(pruning.view, [
    ...new Set(waiting.flatMap((step) => blockerOf(step)?.ref ?? [])),
  ]);
  const left = new Map((await awaitGone(run, blockers)).map((blocker) => [keyOf(blocker.ref), blocker]));
  for (const step of waiting) {
    const blocker = left.get(keyOf(blockerOf(step)?.ref ?? step.ref));
    if (!blocker) continue;
    const why =
      keyOf(blocker.ref) === keyOf(step.ref)
        ? stillTerminating(step.ref, blocker.live)
        : waitsFor([blocker.ref]);
    journal.settle(failed(step.ref, step.entry, why));
  }
  await inStages(waiting.filter((step) => !journal.changeOf(step)));
}
