import type { Change } from '../inventory/result.js';
import type { InventoryId } from '../ledger/format.js';
import type { Identity } from '../manifest/identity.js';
import type { ObjectInput } from '../manifest/object.js';

export interface Condition {
  type: 'Ready';
  /** `Unknown` while `Progressing`. */
  status: 'True' | 'False' | 'Unknown';
  reason:
    | 'Applied'
    | 'Progressing'
    | 'PreflightFailed'
    | 'RenderFailed'
    | 'ApplyFailed'
    | 'Deleting'
    | 'DeleteFailed';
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
  /** @internal */
  interests?: Interest[];
}

export interface Step {
  /** Ends the step. A `TimeoutError` is reported as its failure; any other reason rejects. Five minutes by default. */
  signal?: AbortSignal;
  /** @internal */
  loop?: Loop;
}

/** One step for one owner, which it reads afresh. A failure is in the outcome, and does not reject. */
export interface Reconciler {
  (owner: ObjectInput, step?: Step): Promise<Outcome>;
  /** @internal */
  readonly ledgerNamespace?: string;
}

/** An object whose change calls for another step: a member, or a source that a hook has read. */
export interface Interest extends Identity {
  source: boolean;
}

/** What `runController` adds to a step. */
export interface Loop {
  /** Only a watched object may have changed: the owner has not, and no timer is due. */
  watched: boolean;
  /** Lets another step have this one's worker until `slow` settles. */
  aside: (slow: Promise<unknown>) => Promise<unknown>;
}
