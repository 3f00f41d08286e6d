import { refTo, type Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import type { Verdict } from '../failure.js';
import { objectId, type Action, type Change } from '../result.js';

/** What becomes of one object: the change to report, and its entry. It has none if it is not in the ledger. */
export interface Outcome {
  ref: Ref;
  change: Change;
  entry: Entry | undefined;
}

/** With a task, `change` is what the task should bring about, and `entry` the intent that is stored first. */
export interface Step<Task = unknown> extends Outcome {
  task?: Task;
}

export function outcome(
  ref: Ref,
  action: Action,
  entry: Entry | undefined,
  { uid = entry?.uid, ...why }: Partial<Verdict> & { uid?: string } = {},
): Outcome {
  return { ref, entry, change: { action, ...objectId(ref, uid), ...why } };
}

/** The entry stays, and says why. */
export function failed(ref: Ref, entry: Entry | undefined, why: Verdict): Outcome {
  return outcome(ref, 'failed', entry && { ...entry, held: undefined, error: why.message }, why);
}

export function held(entry: Entry, why: Verdict): Outcome {
  return outcome(entry, 'held', { ...entry, error: undefined, held: why.message }, why);
}

/** The entry of a wanted object. Of its earlier entry, only what outlasts an apply is carried over. */
export function entryFor(ref: Ref, earlier: Entry | undefined, fields: Partial<Entry>): Entry {
  return { ...refTo(ref, ref.namespace, ref.name), dependents: earlier?.dependents, ...fields };
}
