import type { Change } from '../../../inventory/result.js';
import type { InventoryId } from '../../../ledger/format.js';
import type { ObjectInput } from '../../../manifest/object.js';

/** The library's own reasons for `Ready`. */
export type ReadyReason =
  | 'Applied'
  | 'Progressing'
  | 'Suspended'
  | 'PreflightFailed'
  | 'RenderFailed'
  | 'ApplyFailed'
  | 'Unhealthy'
  | 'Deleting'
  | 'DeleteFailed';

export interface Condition {
  type: 'Ready';
  /** `Unknown` while the owner waits or is suspended. */
  status: 'True' | 'False' | 'Unknown';
  /** `Waiting`, `Stalled` and the `ready` of `status` bring reasons of their own. */
  reason: ReadyReason | (string & Record<never, never>);
  message: string;
  /** 0 for a kind that has no generation. */
  observedGeneration: number;
  lastTransitionTime: string;
}

export interface Outcome {
  inventory: InventoryId;
  /** The `Ready` condition. Empty if the owner is suspended, or no longer ours to clean up. */
  conditions: Condition[];
  /** When to call again at the latest. Absent if only a change to the owner calls for another step. */
  requeueAfterMs?: number;
  changes: Change[];
  /** Why the step failed, if it did. */
  error?: Error;
  /** What went wrong without failing the step, such as an Event that could not be written. */
  warnings: string[];
}

/** The second argument of `reconcile`. A function that wraps `reconcile` passes it on. */
export interface Step {
  /** Ends the step. A `TimeoutError` is reported as its failure; any other reason rejects. Five minutes by default. */
  signal?: AbortSignal;
  /**
   * An opaque handle on the loop that runs this step. Without it, the loop watches only the members in the
   * outcome's `changes`, and every step renders and reads afresh.
   */
  loop?: object;
}

/** One step for one owner, which it reads afresh. A failure is in the outcome, and does not reject. */
export interface Reconciler {
  (owner: ObjectInput, step?: Step): Promise<Outcome>;
  /** Where `runController` looks for orphaned ledgers. Of a wrapper, it learns that from the first outcome. */
  readonly ledgerNamespace?: string;
}
