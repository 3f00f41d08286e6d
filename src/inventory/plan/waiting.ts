import type { Ref } from '../../kube/resource.js';
import { describe, isNamespace } from '../../manifest/identity.js';
import type { Explanation } from '../run/failure.js';
import { nameSome } from '../guards/guard.js';
import type { Live } from '../observe/live.js';
import type { Observed } from '../observe/observed.js';
import { deleteStages } from './order.js';
import { undeleted, type PruneOperation } from './prune.js';
import { failed } from './operation.js';

export function stillTerminating(ref: Ref, { finalizers }: Pick<Live, 'finalizers'>): Explanation {
  const reason = 'terminating';
  if (finalizers.length > 0) {
    const plural = finalizers.length > 1 ? 's' : '';
    return { reason, message: `terminating, held by the finalizer${plural} ${finalizers.join(', ')}` };
  }
  return { reason, message: isNamespace(ref) ? 'terminating, until its contents are gone' : 'terminating' };
}

export const waitsFor = (refs: readonly Ref[]): Explanation => ({
  reason: 'blocked',
  message: `it waits for ${nameSome(refs)}`,
});

export const waitingMessage = (ref: Ref, live: Pick<Live, 'finalizers'>): string =>
  `${describe(ref)} is ${stillTerminating(ref, live).message}`;

/** For a run that waits for nothing. Settling this in the plan lets it come back often without taking the lock. */
export function withoutWaiting(observed: Observed, operations: readonly PruneOperation[]): PruneOperation[] {
  const settled = new Map<PruneOperation, PruneOperation>();
  const blockers: Ref[] = [];
  for (const stage of deleteStages(observed.id, operations)) {
    const blocked = blockers.length > 0 && waitsFor(blockers);
    for (const operation of stage) {
      const { ref, entry, task } = operation;
      if (!task || !entry) continue;
      if (task.do === 'delete' && task.live.terminating) {
        settled.set(operation, undeleted(observed, entry, stillTerminating(ref, task.live)));
        blockers.push(ref);
      } else if (blocked) settled.set(operation, failed(ref, entry, blocked));
    }
  }
  return operations.map((operation) => settled.get(operation) ?? operation);
}
