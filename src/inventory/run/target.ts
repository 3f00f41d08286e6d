import type { Api } from '../../kube/read-many.js';
import type { Expiry } from '../../ledger/expiry.js';
import type { InventoryId, Ledger, LedgerOwner } from '../../ledger/format.js';
import type { Wording } from '../../messages/remedy.js';
import type { BadEnd } from '../member/job-end.js';

/** What the inventories of one `connect` share. */
export interface Connection extends Api {
  expiry: Expiry;
  /** How messages name an option: as a flag, as the library's option, or as an operator's setting. */
  wording: Wording;
}

/** What an operator's runs do differently. The defaults are those of the library and the command. */
export interface Policies {
  /**
   * Whether a run waits for a lock, a finalizer or a gate. If not, a lock fails it with a `LockedError` as
   * the cause, and the rest is reported with the action `waiting`. True by default.
   */
  waits?: boolean;
  /** Stored in the ledger. A ledger that names another UID is refused. */
  owner?: LedgerOwner;
  /** Give each member an ownerReference to `owner`, wherever that is legal. */
  ownerReferences?: boolean;
  /** For objects that name no namespace. The ledger's by default. */
  defaultNamespace?: string;
  /** Members are read and written as this user. Ledgers never are. */
  impersonate?: string;
  /** The hooks that the first pass starts again. Any other that has ended badly fails the run. All by default. */
  restarts?: readonly BadEnd[];
  /** Stands in for a ledger that is lost and cannot be stored again. The run takes no lock, and stores nothing. */
  unstoredLedger?: Ledger;
}

/** One inventory on one cluster. */
export interface Target extends Connection, Policies {
  id: InventoryId;
}
