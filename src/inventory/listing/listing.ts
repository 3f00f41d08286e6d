import type { InventoryId, LastRun, LedgerOwner, PastRun } from '../../ledger/format.js';
import type { ReadOptions } from '../options.js';
import type { ObjectId } from '../result.js';

export interface ListOptions extends ReadOptions {
  /** Read no member. Each state is then `unknown` or `pending`, and there is no `health`. */
  ledgerOnly?: boolean;
  /** Also give the last runs that wrote the ledger. */
  history?: boolean;
}

export interface OverviewOptions extends ReadOptions {
  /** All namespaces by default. */
  namespace?: string;
  /** A `KIND/NAME` in that namespace: give the inventories that an operator keeps for it, wherever they are. */
  owner?: string;
  /** Read no owner. */
  ledgerOnly?: boolean;
  /** Also read every member, so that `attention` covers drift, missing and failed objects, and workloads that are down. */
  check?: boolean;
}

export type State =
  | 'present'
  | 'completed'
  | 'drifted'
  | 'missing'
  | 'replaced'
  | 'moved'
  | 'terminating'
  | 'pending'
  | 'unknown';

export interface EntryStatus extends ObjectId {
  state: State;
  /** Absent with `ledgerOnly`. */
  health?: 'ready' | 'waiting' | 'failed';
  /** It is taken for ready, since no rule found an answer in its status. */
  assumed?: true;
  /** Why it is not ready, in the cluster's words. */
  healthMessage?: string;
  /** What is not well, if anything. A `present` entry may have one too: its last error, or why it is held. */
  message?: string;
  /** What to do about it. */
  next?: string;
  phase?: 'pending' | 'deleting';
  /** Why the last run failed on it. */
  error?: string;
  /** Why it is no longer wanted and yet not deleted. */
  held?: string;
  /** Its manifest has changed, and the change is not applied yet. */
  outdated?: true;
  /** Absent for wave 0. */
  wave?: number;
  /** The members that must be ready first, as `Kind namespace/name`. */
  dependsOn?: string[];
  /** For a hook: the event that it was last run for, such as `pre-upgrade`. */
  hook?: string;
  /** The server's warning, if the API version that it was applied in is deprecated. */
  deprecated?: string;
  /** Absent for a member that is this inventory's alone. */
  role?: 'shared' | 'patch';
  /** For a shared object: every inventory that holds it, this one included. */
  holders?: InventoryId[];
  /** When `terminating`. */
  finalizers?: string[];
  /** When `drifted`: the other field managers, the latest first. */
  editors?: { manager: string; time?: string }[];
  createdAt?: string;
}

/** What is wrong with the object that an operator keeps an inventory for. */
export interface OwnerProblem {
  /** `orphaned`: the owner is gone, and its ledger is not. `not-ready`: its Ready condition is not true. */
  reason: 'orphaned' | 'not-ready';
  message: string;
  /** What to do about it. */
  next: string;
}

/** What is known of an inventory beside its entries. */
export interface Heading {
  owner?: LedgerOwner;
  ownerProblem?: OwnerProblem;
  lock?: { holder: string; since: string };
  lastRun?: LastRun;
  createdAt?: string;
}

export interface Listing extends Heading {
  inventory: InventoryId;
  /** False if there is no such inventory. It then has no entries. */
  exists: boolean;
  entries: EntryStatus[];
  /** With the option `history`. The latest first. */
  history?: PastRun[];
}

export interface Summary extends InventoryId, Heading {
  entryCount: number;
  /** That of the last run that applied anything, if it was given one. */
  revision?: string;
  /** With the option `check`: the server's warning for each deprecated API version among the members. */
  deprecated?: string[];
  /** Why the ledger cannot be read whole. */
  error?: string;
  /** Why someone should look at it, if there is a reason. */
  attention?: string[];
}

export interface Overview {
  inventories: Summary[];
  /** With the option `owner`, if it has no inventory and says why. */
  ownerProblem?: OwnerProblem;
}

/** Which inventory holds an object. */
export interface Membership {
  inventory: InventoryId | null;
  /** Set if the object was not found. It may still be listed by the inventory that would create it again. */
  exists?: false;
  /** If the object is no member itself: the member that owns it, directly or through other owners. */
  via?: ObjectId;
  /** If the member is shared: every inventory that holds it. `inventory` is the first of them that has a ledger. */
  holders?: InventoryId[];
  /** The inventories that set some of the object's fields. */
  patchedBy?: InventoryId[];
}
