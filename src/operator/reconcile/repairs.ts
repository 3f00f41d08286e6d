import { fingerprintOf } from '../../inventory/member/fingerprint.js';
import type { Change } from '../../inventory/result.js';
import { readMany } from '../../kube/read-many.js';
import type { Entries } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { apiAs, type ReconcileContext } from './context.js';
import { identityOfChange, isRepair } from './fights.js';
import { revisionOf, type Revision } from './revision.js';

/** Up to this many members, another whole step is cheap, and leaves the owner at rest. */
const FEW_MEMBERS = 50;

/**
 * By identity, the repaired members that a read shows to be as their entries say. The watch events of those
 * repairs are then no news, which saves a second pass over a large inventory.
 */
export async function confirmRepairs(
  context: ReconcileContext,
  account: string | undefined,
  changes: readonly Change[],
  entries: Entries | undefined,
): Promise<Map<string, Revision>> {
  if (!context.loop || !entries || entries.size <= FEW_MEMBERS) return new Map();
  const repaired = changes
    .filter(isRepair)
    .flatMap((change) => entries.get(keyOf(identityOfChange(change))) ?? []);
  // A repair that cannot be confirmed is checked by the next step.
  const reads = await readMany(
    apiAs(context, account),
    repaired,
    'metadata',
    ({ metadata }) => metadata,
  ).catch(() => undefined);
  return new Map(
    repaired.flatMap((entry): [string, Revision][] => {
      const read = reads?.get(keyOf(entry));
      if (read?.state !== 'live') return [];
      const { uid, deletionTimestamp } = read.object;
      const intact =
        uid === entry.uid && !deletionTimestamp && fingerprintOf(read.object) === entry.fingerprint;
      return intact ? [[keyOf(entry), revisionOf(read.object)]] : [];
    }),
  );
}
