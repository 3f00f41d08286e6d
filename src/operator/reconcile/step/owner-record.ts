import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../../../kube/errors.js';
import type { LedgerOwner } from '../../../ledger/format.js';
import { readLedger, writeLedger, type Snapshot } from '../../../ledger/store.js';
import type { ReconcileContext } from './context.js';

/** What a ledger's `owner` holds besides the owner's identity and account: all that must outlive the process. */
export interface OwnerNotes extends Pick<LedgerOwner, 'finalized'> {
  /** The UID that the seed derives from, if that is a vanished owner's. */
  seedUid?: string;
  /** A vanished owner's ledger is being taken over. */
  inheriting?: true;
  legacyAdopted?: true;
  /** The settings of these names, as last applied. */
  ownerReferences?: true;
  retain?: true;
  /** The owner was deleted with `--cascade=orphan`. */
  orphaning?: true;
}

export type OwnerRecord = LedgerOwner & OwnerNotes;

/** The ledger's `owner` with these changes. A field that is given as undefined is removed. */
export function ownerRecord(
  { handle }: ReconcileContext,
  ledger: Snapshot | undefined,
  changes: Partial<OwnerRecord> = {},
): OwnerRecord {
  const fields = Object.entries<unknown>({ ...ledger?.owner, ...handle.id, ...changes });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined)) as unknown as OwnerRecord;
}

export const holdsNotes = (ledger: Snapshot | undefined, notes: OwnerNotes): boolean =>
  ledger !== undefined &&
  Object.entries(notes).every(([name, value]) => isDeepStrictEqual(ledger.owner?.[name as never], value));

/**
 * Stores notes where no run has, in a ledger that is created empty if need be. A controller finds an owner that
 * has left its selector only through the ledger, so each owner with a finalizer needs one.
 */
export async function saveNotes(context: ReconcileContext, notes: OwnerNotes): Promise<void> {
  const { api, id, handle } = context;
  const ledger = await readLedger(api.client, id, { salvage: true });
  const ours = !ledger || ledger.owner?.uid === handle.id.uid;
  // The next run that takes the lock stores them.
  if (!ours || ledger?.lock || ledger?.damage || holdsNotes(ledger, notes)) return;
  if (!ledger) await handle.refresh(api);
  if (!ledger && !handle.alive) return;
  const noted = { entries: new Map(), ...ledger, owner: ownerRecord(context, ledger, notes) };
  await writeLedger(api.client, id, noted, ledger?.metadata).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
}
