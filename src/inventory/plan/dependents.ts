import { refTo, type Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { dependentsByOwner } from '../guards/owner.js';
import { liveIn, type View } from '../observe/view.js';
import type { Step } from './step.js';

/** A kept object leaves the ledger, so its owners' entries remember it, or a later prune would take it after all. */
export function remembering(view: View, leaving: readonly Ref[]): (entry: Entry) => Entry {
  const survivors = leaving.map((ref) => ({ ref, owners: liveIn(view, ref)?.owners ?? [] }));
  const dependents = dependentsByOwner(view, survivors);
  return (entry) => {
    const refs = dependents.size > 0 && dependents.get(liveIn(view, entry)?.uid ?? entry.uid ?? '');
    if (!refs) return entry;
    const all = [...(entry.dependents ?? []), ...refs].map((ref) => refTo(ref, ref.namespace, ref.name));
    return { ...entry, dependents: [...new Map(all.map((ref) => [keyOf(ref), ref])).values()] };
  };
}

export function rememberDependents<T extends Step>(
  view: View,
  steps: readonly T[],
  drops: readonly Step[],
): readonly T[] {
  const leaving = drops.filter(({ change }) => change.action === 'released' && change.reason !== 'replaced');
  if (leaving.length === 0) return steps;
  const remember = remembering(
    view,
    leaving.map(({ ref }) => ref),
  );
  return steps.map((step) => ({ ...step, entry: step.entry && remember(step.entry) }));
}
