import { refTo } from '../../kube/resource.js';
import { keyOf } from '../../manifest/identity.js';
import { dependentsByOwner } from '../guards/owner.js';
import { liveIn, type View } from '../observe/view.js';
import type { Step } from './step.js';

/** A kept object leaves the ledger, so its owners' entries remember it, or a later prune would take it after all. */
export function rememberDependents<T extends Step>(
  view: View,
  steps: readonly T[],
  drops: readonly Step[],
): T[] {
  const leaving = drops.filter(({ change }) => change.action === 'released' && change.reason !== 'replaced');
  const survivors = leaving.map(({ ref }) => ({ ref, owners: liveIn(view, ref)?.owners ?? [] }));
  const dependents = dependentsByOwner(view, survivors);
  return steps.map((step) => {
    const refs = dependents.size > 0 && dependents.get(liveIn(view, step.ref)?.uid ?? '');
    if (!refs || !step.entry) return step;
    const all = [...(step.entry.dependents ?? []), ...refs].map((ref) => refTo(ref, ref.namespace, ref.name));
    return {
      ...step,
      entry: { ...step.entry, dependents: [...new Map(all.map((ref) => [keyOf(ref), ref])).values()] },
    };
  });
}
