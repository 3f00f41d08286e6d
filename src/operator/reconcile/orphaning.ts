import { fingerprintOf } from '../../inventory/member/fingerprint.js';
import { keepMarkers } from '../../inventory/member/keep-markers.js';
import { readMany } from '../../kube/read-many.js';
import type { Metadata } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { apiAs, type ReconcileContext } from './step/context.js';

/**
 * Whether the owner was deleted with `--cascade=orphan`. That gives it the finalizer `orphan`, which the garbage
 * collector takes off as soon as it has removed the members' references. From then on the only sign is that no
 * member points at the owner, and that one which did has lost a field of ours.
 */
export async function isOrphaning(
  context: ReconcileContext,
  entries: Entries,
  account: string | undefined,
): Promise<boolean> {
  const { finalizers, ref, id } = context.handle;
  if (finalizers.includes('orphan')) return true;
  const dependents = [...entries.values()].filter(
    ({ namespace }) => !ref.namespace || namespace === ref.namespace,
  );
  const reads = await readMany(apiAs(context, account), dependents, 'metadata', ({ metadata }) => metadata);
  const live = dependents.flatMap((entry) => {
    const read = reads.get(keyOf(entry));
    if (read?.state === 'unknown') throw read.error;
    return read?.state === 'live' && read.object.uid === entry.uid ? [{ entry, metadata: read.object }] : [];
  });
  return (
    !live.some(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === id.uid)) &&
    live.some(({ entry, metadata }) => mayHaveLostReference(entry, metadata))
  );
}

/** A kept member never had one. The entry of a member that is never updated has no fingerprint to rule it out. */
function mayHaveLostReference({ fingerprint }: Entry, metadata: Metadata): boolean {
  const applied = fingerprintOf(metadata);
  return applied !== undefined && applied !== fingerprint && !keepMarkers(metadata).delete;
}
