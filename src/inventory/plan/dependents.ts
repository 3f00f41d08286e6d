// What a ledger remembers of the members that leave it, for the guards of later passes and runs.
import { refTo, type Ref } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import type { DroppedKinds } from '../../ledger/format.js';
import { isCrd, isNamespace, keyOf } from '../../manifest/identity.js';
import type { GuardInput } from '../guards/guard.js';
import { dependentsByOwner } from '../guards/owner.js';
import { liveIn, type Observed } from '../observe/observed.js';
import type { Operation } from './operation.js';

/** The members that leave the ledger and stay in the cluster. */
export const releasedBy = (operations: readonly Operation[]): Ref[] =>
  operations.flatMap(({ ref, change }) =>
    change.action === 'released' && change.reason !== 'replaced' ? [ref] : [],
  );

/** A kept object leaves the ledger, so its owners' entries remember it, or a later prune would take it after all. */
export function withDependents(observed: Observed, entries: Entries, leaving: readonly Ref[]): Entries {
  const staying = leaving.map((ref) => ({ ref, owners: liveIn(observed, ref)?.owners ?? [] }));
  const dependents = dependentsByOwner(observed, staying);
  if (dependents.size === 0) return entries;
  const remember = (entry: Entry): Entry => {
    // A CRD takes its instances, and through them what they own.
    const instances = isCrd(entry) ? (observed.contents.get(keyOf(entry))?.objects ?? []) : [];
    const uids = [liveIn(observed, entry)?.uid ?? entry.uid ?? '', ...instances.map(({ live }) => live.uid)];
    const refs = uids.flatMap((uid) => dependents.get(uid) ?? []);
    if (refs.length === 0) return entry;
    const all = [...(entry.dependents ?? []), ...refs].map((ref) => refTo(ref, ref.namespace, ref.name));
    return { ...entry, dependents: [...new Map(all.map((ref) => [keyOf(ref), ref])).values()] };
  };
  return new Map([...entries].map(([key, entry]) => [key, remember(entry)]));
}

/** Sets or removes an entry. It keeps its dependents, which an operation that was planned earlier may not know of. */
export function putEntry(entries: Map<string, Entry>, key: string, entry: Entry | undefined): void {
  const dependents = entries.get(key)?.dependents;
  if (entry) entries.set(key, dependents ? { ...entry, dependents } : entry);
  else entries.delete(key);
}

/** They are stored while a Namespace is still to go, for it may hold dependents of their instances. */
export function droppedKindsToStore(
  { observed: { droppedKinds }, wanted }: GuardInput,
  entries: Entries,
): DroppedKinds | undefined {
  if (Object.keys(droppedKinds).length === 0) return undefined;
  const staying = new Set(wanted.map(({ ref }) => keyOf(ref)));
  return [...entries].some(([key, entry]) => isNamespace(entry) && !staying.has(key))
    ? droppedKinds
    : undefined;
}
