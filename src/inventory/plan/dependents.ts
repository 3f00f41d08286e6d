import { refTo, type Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { dependentsByOwner } from '../guards/owner.js';
import { liveIn, type Observed } from '../observe/observed.js';
import type { Operation } from './operation.js';

/** A kept object leaves the ledger, so its owners' entries remember it, or a later prune would take it after all. */
export function remembering(observed: Observed, leaving: readonly Ref[]): (entry: Entry) => Entry {
  const staying = leaving.map((ref) => ({ ref, owners: liveIn(observed, ref)?.owners ?? [] }));
  const dependents = dependentsByOwner(observed, staying);
  return (entry) => {
    const refs = dependents.size > 0 && dependents.get(liveIn(observed, entry)?.uid ?? entry.uid ?? '');
    if (!refs) return entry;
    const all = [...(entry.dependents ?? []), ...refs].map((ref) => refTo(ref, ref.namespace, ref.name));
    return { ...entry, dependents: [...new Map(all.map((ref) => [keyOf(ref), ref])).values()] };
  };
}

export function rememberDependents<T extends Operation>(
  observed: Observed,
  operations: readonly T[],
  prunes: readonly Operation[],
): readonly T[] {
  const leaving = prunes.filter(({ change }) => change.action === 'released' && change.reason !== 'replaced');
  if (leaving.length === 0) return operations;
  const remember = remembering(
    observed,
    leaving.map(({ ref }) => ref),
  );
  return operations.map((operation) => ({
    ...operation,
    entry: operation.entry && remember(operation.entry),
  }));
}
