import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../../../kube/errors.js';
import type { Ledger, LedgerOwner } from '../../../ledger/format.js';
import { readLedger, writeLedger, type Snapshot } from '../../../ledger/store.js';
import type { Settings } from '../api/options.js';
import type { ReconcileContext } from './context.js';
import type { Provenance, SeedOrigin } from './seed.js';

/** What a ledger's `owner` holds besides the owner's identity and account: all that must outlive the process. */
export interface OwnerNotes extends Pick<LedgerOwner, 'finalized'> {
  /** The UID that the seed derives from, if that is a vanished owner's. */
  seedUid?: string;
  /** The id of the key that the seed derives from, once a render has used it. */
  seedKey?: string;
  /** The reconciler that last wrote the ledger with a render. It is stored only along with other changes. */
  writer?: string;
  /** A vanished owner's ledger is being taken over. */
  inheriting?: true;
  legacyAdopted?: true;
  /** The settings of these names, as last applied. */
  ownerReferences?: true;
  retain?: true;
  /** Each entry says whether its member has an ownerReference. An earlier release did not record that. */
  referencesRecorded?: true;
  /** The owner was deleted with `--cascade=orphan`. */
  orphaning?: true;
}

export type OwnerRecord = LedgerOwner & OwnerNotes;

/** The ledger's `owner` with these changes. A field that is given as undefined is removed. */
export function ownerRecord(
  { handle }: ReconcileContext,
  ledger: Ledger | undefined,
  changes: Partial<OwnerRecord> = {},
): OwnerRecord {
  const fields = Object.entries<unknown>({ ...ledger?.owner, ...handle.id, ...changes });
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined)) as unknown as OwnerRecord;
}

export const seedOriginOf = ({ uid, seedUid = uid, seedKey }: OwnerRecord): SeedOrigin => ({
  seedUid,
  seedKey,
});

export function provenanceOf(
  context: ReconcileContext,
  { adopt, adoptLegacy }: Settings,
  ledger: Ledger | undefined,
): Provenance {
  const { seedUid, seedKey } = seedOriginOf(ledger?.owner ?? context.handle.id);
  const adopts = Boolean(adopt) || Boolean(adoptLegacy);
  const inventory = {
    ...context.id,
    nextRollout: nextRollout(ledger),
    inputs: ledger?.rollout?.inputs,
    adopts,
  };
  return { seedUid, seedKey, inventory };
}

const nextRollout = (ledger: Ledger | undefined): 'install' | 'upgrade' =>
  ledger?.rollout?.open !== 'install' && (ledger?.rollout ?? ledger?.entries.size) ? 'upgrade' : 'install';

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
  context.state.hasLedger = ledger !== undefined;
  const ours = !ledger || ledger.owner?.uid === handle.id.uid;
  // The next run that takes the lock stores them.
  if (!ours || ledger?.lock || ledger?.damage || holdsNotes(ledger, notes)) return;
  if (!ledger) await handle.refresh(api);
  if (!ledger && !handle.alive) return;
  const noted = { entries: new Map(), ...ledger, owner: ownerRecord(context, ledger, notes) };
  await writeLedger(api.client, id, noted, ledger?.metadata).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
  context.state.hasLedger = true;
}
