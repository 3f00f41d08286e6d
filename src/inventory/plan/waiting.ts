import type { Ref } from '../../kube/resource.js';
import { describe, isNamespace } from '../../manifest/identity.js';
import type { Verdict } from '../failure.js';
import { nameSome } from '../guards/guard.js';
import type { Live } from '../observe/live.js';
import type { View } from '../observe/view.js';
import { deleteStages } from '../order.js';
import { undeleted, type DropStep } from './pruning.js';
import { failed } from './step.js';

export function stillTerminating(ref: Ref, { finalizers }: Pick<Live, 'finalizers'>): Verdict {
  const reason = 'terminating';
  if (finalizers.length > 0) {
    const plural = finalizers.length > 1 ? 's' : '';
    return { reason, message: `terminating, held by the finalizer${plural} ${finalizers.join(', ')}` };
  }
  return { reason, message: isNamespace(ref) ? 'terminating, until its contents are gone' : 'terminating' };
}

export const waitsFor = (refs: readonly Ref[]): Verdict => ({
  reason: 'blocked',
  message: `it waits for ${nameSome(refs)}`,
});

export const waitingMessage = (ref: Ref, live: Pick<Live, 'finalizers'>): string =>
  `${describe(ref)} is ${stillTerminating(ref, live).message}`;

/** For a run that waits for nothing. Settling this in the plan lets it come back often without taking the lock. */
export function withoutWaiting(view: View, steps: readonly DropStep[]): DropStep[] {
  const settled = new Map<DropStep, DropStep>();
  const blockers: Ref[] = [];
  for (const stage of deleteStages(view.id, steps)) {
    const blocked = blockers.length > 0 && waitsFor(blockers);
    for (const step of stage) {
      const { ref, entry, task } = step;
      if (!task || !entry) continue;
      if (task.do === 'delete' && task.live.terminating) {
        settled.set(step, undeleted(view, entry, stillTerminating(ref, task.live)));
        blockers.push(ref);
      } else if (blocked) settled.set(step, failed(ref, entry, blocked));
    }
  }
  return steps.map((step) => settled.get(step) ?? step);
}
