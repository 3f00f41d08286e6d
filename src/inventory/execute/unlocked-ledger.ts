import { poll } from '../../kube/retry.js';
import { nameOf, type InventoryId, type LockRecord } from '../../ledger/format.js';
import { readLedger, type Snapshot } from '../../ledger/store.js';
import { InputError, messageOf } from '../../manifest/errors.js';
import { describe } from '../../manifest/identity.js';
import { StopError } from '../failure.js';
import type { Run } from '../run/run.js';

/** Another run holds the lock, and this one does not wait. */
export class LockedError extends Error {
  override readonly name: string = 'LockedError';

  constructor(
    id: InventoryId,
    lock: LockRecord,
    /** Until the lock expires, if it is not renewed. */
    readonly retryAfterMs: number,
  ) {
    super(`${nameOf(id)} is locked by ${lock.holder} since ${lock.since}`);
  }
}

/** Reads the ledger once no other run holds it. Nothing seen before a lock's expiry can be trusted after it. */
export async function readUnlockedLedger(run: Run, salvage: boolean): Promise<Snapshot | undefined> {
  if (run.unstoredLedger)
    return { ...run.unstoredLedger, metadata: { name: '', uid: '', resourceVersion: '' } };
  let ledger: Snapshot | undefined;
  let locked: LockedError | undefined;
  try {
    await poll(run.signal, async () => {
      ledger = await readLedger(run.ledgers, run.id, { salvage });
      checkOwner(run, ledger);
      const lock = run.dryRun ? undefined : ledger?.lock;
      const remainingMs = lock ? run.expiry.remainingMs(lock) : 0;
      if (!lock || remainingMs === 0) return true;
      const error = new LockedError(run.id, lock, remainingMs);
      if (!run.waits) throw error;
      if (error.message !== locked?.message) run.emit({ type: 'waiting', message: error.message });
      locked = error;
      return false;
    });
  } catch (error) {
    if (!locked || !(error instanceof StopError)) throw error;
    throw new StopError(error.reason, `${messageOf(error)}: ${locked.message}`, { cause: locked });
  }
  return ledger;
}

function checkOwner({ id, owner }: Run, ledger: Snapshot | undefined): void {
  if (!owner || !ledger || ledger.owner?.uid === owner.uid) return;
  const whose = ledger.owner ? `belongs to another ${describe(ledger.owner)}` : "is not an operator's";
  throw new InputError(`the inventory ${nameOf(id)} ${whose}`);
}
