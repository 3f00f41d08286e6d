// `--cascade=orphan` gives the owner the finalizer `orphan`. The garbage collector takes that off as soon as it has
// removed the members' references, and from then on their absence is the only sign.
import { fingerprintOf } from '../../inventory/member/fingerprint.js';
import { hookOf } from '../../inventory/member/hooks.js';
import { keepMarkers } from '../../inventory/member/keep-markers.js';
import { markedBy } from '../../inventory/member/mark.js';
import { readMany } from '../../kube/read-many.js';
import type { Metadata } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { apiAs, type ReconcileContext } from './step/context.js';
import type { OwnerRecord } from './step/owner-record.js';

/** A run that was cut short may have removed the reference that an unsettled entry records. */
export const usesReferences = ({ ownerReferences }: OwnerRecord, entries: Entries): boolean =>
  ownerReferences ?? [...entries.values()].some(({ owned, phase, outdated }) => owned && !phase && !outdated);

/** Whether no member points at the owner any more, while the ledger records that a live one did. */
export async function referencesWereRemoved(
  context: ReconcileContext,
  stored: OwnerRecord,
  entries: Entries,
  account: string | undefined,
): Promise<boolean> {
  const { finalizers, ref, id } = context.handle;
  if (finalizers.includes('foregroundDeletion')) return false;
  const dependents = [...entries.values()].filter(
    ({ namespace }) => !ref.namespace || namespace === ref.namespace,
  );
  const reads = await readMany(apiAs(context, account), dependents, 'metadata', ({ metadata }) => metadata);
  const live = dependents.flatMap((entry) => {
    const read = reads.get(keyOf(entry));
    if (read?.state === 'unknown') throw read.error;
    if (read?.state !== 'live') return [];
    const same = entry.uid
      ? read.object.uid === entry.uid
      : markedBy(entry, read.object) === nameOf(context.id);
    return same ? [{ entry, metadata: read.object }] : [];
  });
  if (live.some(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === id.uid))) return false;

  // A kept member gets no ownerReference, so its lack of one shows nothing.
  const unkept = live.filter(({ metadata }) => !keepMarkers(metadata).delete);
  if (unkept.some(({ entry }) => entry.owned)) return true;

  // Where the ledger cannot say, releasing is the side that loses nothing.
  const unrecorded = unkept.filter(({ entry }) => !stored.referencesRecorded || entry.phase === 'pending');
  const doubtful = unrecorded.find(({ entry, metadata }) => mayHaveLostReference(entry, metadata));
  if (doubtful)
    context.warn(
      `the members are released, and no delete hook runs: the owner may have been deleted with --cascade=orphan, ` +
        `since ${describe(doubtful.entry)} has no ownerReference and the ledger does not say whether it had one`,
      'MaybeOrphaned',
    );
  return doubtful !== undefined;
}

/** A hook gets none. Nor has a member lost one whose applied fields are still as the ledger has them. */
function mayHaveLostReference({ fingerprint }: Entry, metadata: Metadata): boolean {
  const applied = fingerprintOf(metadata);
  return !hookOf(metadata.annotations) && applied !== undefined && applied !== fingerprint;
}
