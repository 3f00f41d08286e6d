import type { ObjectId } from '../../inventory/result.js';
import type { InventoryId } from '../../ledger/format.js';
import { InputError } from '../../manifest/errors.js';
import type { ObjectInput } from '../../manifest/object.js';
import type { Owner } from '../reconcile/api/options.js';
import type { Outcome, Step } from '../reconcile/api/outcome.js';

export type ControllerEvent =
  /** Another process holds the Lease. */
  | { type: 'standby' }
  /** The owners are listed, and their steps begin. */
  | { type: 'leading' }
  | { type: 'step'; owner: ObjectId; outcome: Partial<Outcome>; durationMs: number }
  /** An owner was deleted, or has left the selector. */
  | { type: 'gone'; owner: ObjectId }
  /** Every ledger whose owner went without its finalizer. It comes each minute. */
  | { type: 'orphans'; orphans: { inventory: InventoryId; message: string }[] }
  /** A watch, the Lease or the search for orphans failed, and is tried again. */
  | { type: 'warning'; message: string };

export interface LoopOptions<O = Owner> {
  /** A function that wraps the one from `createReconciler` must pass `step` on and return its outcome. */
  reconcile: (owner: O, step: Step) => Promise<Partial<Outcome> | undefined>;
  /** Stops it, once the steps under way have ended. */
  signal?: AbortSignal;
  /** Watch in this namespace only. */
  namespace?: string;
  /** Steps at a time. 8 by default. */
  concurrency?: number;
  /** The deadline of each step. Five minutes by default. */
  timeoutMs?: number;
  /** For logs, metrics and readiness. What it throws is ignored. */
  onEvent?: (event: ControllerEvent) => unknown;
}

export interface LeaseOptions {
  namespace: string;
  name: string;
  /** How long a killed leader holds up the next one. 15 seconds by default. */
  durationMs?: number;
}

export interface ControllerOptions<O = Owner> extends LoopOptions<O> {
  apiVersion: string;
  kind: string;
  /** A label selector for the owners. */
  selector?: string;
  /** Work only while holding this Lease. Controllers of one process that name the same one share it. */
  lease?: LeaseOptions;
}

export interface Loop {
  /** Asks for a step. The owner needs its `apiVersion`, `kind`, name, namespace and UID. */
  enqueue: (owner: ObjectInput) => void;
  /** Resolves after the signal has aborted and the steps have ended. */
  stopped: Promise<void>;
}

export type Emit = (event: ControllerEvent) => void;

export const emitterOf =
  ({ onEvent }: Pick<LoopOptions, 'onEvent'>): Emit =>
  (event) =>
    void new Promise((resolve) => resolve(onEvent?.(event))).catch(() => undefined);

/** Up front, since a standby would meet a bad option only on the day that it takes over. */
export function checkLoopOptions(options: LoopOptions & { lease?: LeaseOptions }): void {
  const { reconcile, concurrency = 1, timeoutMs = 1, lease: { durationMs = 1 } = {} } = options;
  if (typeof reconcile !== 'function') throw new InputError('reconcile must be a function');
  if (!(concurrency >= 1)) throw new InputError(`concurrency must be 1 or more, and is ${concurrency}`);
  if (!(timeoutMs > 0)) throw new InputError(`timeoutMs must be more than zero, and is ${timeoutMs}`);
  if (!(durationMs > 0 && Number.isFinite(durationMs)))
    throw new InputError(`lease.durationMs must be finite and more than zero, and is ${durationMs}`);
}
