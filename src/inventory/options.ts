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

export interface WaitOptions extends ReadOptions {
  /** If it throws, the run stops as if aborted. */
  onEvent?: (event: InventoryEvent) => void;
}

export interface RunOptions extends WaitOptions {
  /** How long the lock of a killed run holds up the next one. 30 seconds by default. */
  lockTtlMs?: number;
  /** Say what would happen, and write nothing. */
  dryRun?: boolean;
  /** A commit or a note, stored with this run in the ledger's history. */
  revision?: string;
  /** Values from a Secret that the objects may hold. They are masked in what the server says of a member. */
  sensitive?: readonly string[];
}

export interface DeleteOptions extends RunOptions {
  /** Delete a Namespace or CRD although it holds objects that are not ours. Kept objects still hold it. */
  dangerousDeleteContents?: boolean;
  /** Run hooks. On by default. */
  hooks?: boolean;
}

export interface AdoptOptions extends RunOptions {
  /** Create the ledger's namespace if it is missing. It does not become a member. */
  createNamespace?: boolean;
  /** Also take objects from another inventory. */
  takeOver?: boolean;
  /** Also take the fields of these field managers, so that the next apply removes those it does not set. */
  absorbManagers?: readonly string[];
  /** With `from`: remove the old tool's record, once every member is adopted. */
  retire?: boolean;
}

export interface RecordOptions extends DeleteOptions {
  createNamespace?: boolean;
  /** Delete the members that are not among the objects. Off by default. */
  prune?: boolean;
  /** Accept an empty set, and so prune every member. */
  allowEmpty?: boolean;
  /** Refuse, before any write, a run that would delete more members than this. */
  maxPrune?: number;
}

export interface DiffOptions extends ApplyOptions {
  /** Send only reads. The server's defaults and admission are not consulted, and what may not be read is not compared. */
  readOnly?: boolean;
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
  /** Prune before anything is applied, for a member that holds the port or quota that its successor needs. */
  pruneFirst?: boolean;
  /** Refuse, before any write, a run that would delete more members than this. */
  maxPrune?: number;
  /**
   * A name for all that the objects were rendered from. While it stays the same, an intact member is not
   * rewritten, whatever random values a new render holds. It is stored in the ledger, so it must be no secret.
   */
  inputs?: string;
  /** Also take the fields of these field managers, so that those not in the manifest are removed. */
  absorbManagers?: readonly string[];
  /** Wait until every object is ready, and prune only then. */
  wait?: boolean;
  /** Take existing objects that no inventory owns. */
  adopt?: boolean;
  /** Take existing objects, also from another inventory. */
  takeOver?: boolean;
}
