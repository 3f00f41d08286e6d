import type { Owner } from '../ledger/format.js';
import type { Change, ObjectId } from './result.js';

export type InventoryEvent =
  /** Before the first write: what the run expects to do to each object. It comes again after a conflict. */
  | { type: 'plan'; changes: readonly Change[] }
  | { type: 'change'; change: Change }
  /** For a lock, a finalizer, a new CRD or readiness. */
  | { type: 'waiting'; message: string; object?: ObjectId }
  | { type: 'warning'; message: string; object?: ObjectId };

export interface ReadOptions {
  signal?: AbortSignal;
  /** For the whole call, waits included. Five minutes by default. */
  timeoutMs?: number;
  /** Requests at a time. 32 by default. */
  concurrency?: number;
}

export interface RunOptions extends ReadOptions {
  /** If it throws, the run stops as if aborted. */
  onEvent?: (event: InventoryEvent) => void;
  /** How long the lock of a killed run holds up the next one. 30 seconds by default. */
  lockTtlMs?: number;
  /** Say what would happen, and write nothing. */
  dryRun?: boolean;
  /** @internal */
  embedding?: Embedding;
}

export interface DeleteOptions extends RunOptions {
  /** Delete a Namespace or CRD although it holds objects that are not ours. Kept objects still hold it. */
  dangerousDeleteContents?: boolean;
}

export interface AdoptOptions extends RunOptions {
  /** Create the ledger's namespace if it is missing. It does not become a member. */
  createNamespace?: boolean;
  /** Also take objects from another inventory. */
  takeOver?: boolean;
  /** With `from`: remove the old tool's record, once every member is adopted. */
  retire?: boolean;
}

export interface RecordOptions extends DeleteOptions {
  createNamespace?: boolean;
  /** Delete the members that are not among the objects. Off by default. */
  prune?: boolean;
  /** Accept an empty set, and so prune every member. */
  allowEmpty?: boolean;
}

export interface ApplyOptions extends DeleteOptions {
  /** Create the ledger's namespace if it is missing. It does not become a member. */
  createNamespace?: boolean;
  /** Delete the members that are not among the objects. On by default. */
  prune?: boolean;
  /** Accept an empty set, and so prune every member. */
  allowEmpty?: boolean;
  /** Apply unchanged objects too. */
  full?: boolean;
  /** Wait until every object is ready. */
  wait?: boolean;
  /** Take existing objects that no inventory owns. */
  adopt?: boolean;
  /** Take existing objects, also from another inventory. */
  takeOver?: boolean;
}

export interface ListOptions extends ReadOptions {
  /** Read no member. Each state is then `unknown` or `pending`. */
  ledgerOnly?: boolean;
}

/**
 * How a run differs inside an operator. It waits for no lock and no finalizer: it fails with `LockedError`
 * as its cause, or with the reasons `terminating` and `blocked`, and the operator comes back.
 */
export interface Embedding {
  /** Stored in the ledger. A ledger that names another UID is refused. */
  owner: Owner;
  /** The default for objects that name no namespace, in place of the ledger's. */
  namespace?: string;
  /** Members are read and written as this user. The ledger is not. */
  as?: string;
}
