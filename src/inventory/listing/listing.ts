import type { InventoryId, LastRun, LedgerOwner } from '../../ledger/format.js';
import type { ObjectId } from '../result.js';

export type State =
  'present' | 'drifted' | 'missing' | 'replaced' | 'moved' | 'terminating' | 'pending' | 'unknown';

export interface EntryStatus extends ObjectId {
  state: State;
  /** What is not well, if anything. A `present` entry may have one too: its last error, or why it is held. */
  message?: string;
  /** What to do about it. */
  next?: string;
  phase?: 'pending' | 'deleting';
  /** Why the last run failed on it. */
  error?: string;
  /** Why it is no longer wanted and yet not deleted. */
  held?: string;
  /** When `terminating`. */
  finalizers?: string[];
  /** When `drifted`: the other field managers, the latest first. */
  editors?: { manager: string; time?: string }[];
  createdAt?: string;
}

/** What a ledger says beside its entries. */
export interface Heading {
  owner?: LedgerOwner;
  lock?: { holder: string; since: string };
  lastRun?: LastRun;
  createdAt?: string;
}

export interface Listing extends Heading {
  inventory: InventoryId;
  /** False if there is no such inventory. It then has no entries. */
  exists: boolean;
  entries: EntryStatus[];
}

export interface Summary extends InventoryId, Heading {
  entryCount: number;
  /** Why the ledger cannot be read whole. */
  error?: string;
}
