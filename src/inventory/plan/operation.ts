import { refTo, type Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import type { Explanation } from '../run/failure.js';
import { objectId, type Action, type Change } from '../result.js';

/** What becomes of one object: the change to report, and its entry. It has none if it is not in the ledger. */
export interface Settled {
  ref: Ref;
  change: Change;
  entry: Entry | undefined;
}

/** With a task, `change` is what the task should bring about, and `entry` the intent that is stored first. */
export interface Operation<Task = unknown> extends Settled {
  task?: Task;
}

export function settled(
  ref: Ref,
  action: Action,
  entry: Entry | undefined,
  { uid = entry?.uid, ...why }: Partial<Explanation> & { uid?: string } = {},
): Settled {
  return { ref, entry, change: { action, ...objectId(ref, uid), ...why } };
}

/** The entry stays, and says why. */
export function failed(ref: Ref, entry: Entry | undefined, why: Explanation): Settled {
  return settled(ref, 'failed', entry && { ...entry, held: undefined, error: why.message }, why);
}

export function held(entry: Entry, why: Explanation): Settled {
  return settled(entry, 'held', { ...entry, error: undefined, held: why.message }, why);
}

/** The entry of a wanted object. Of its earlier entry, only what outlasts an apply is carried over. */
export function entryFor(ref: Ref, earlier: Entry | undefined, fields: Partial<Entry>): Entry {
  return { ...refTo(ref, ref.namespace, ref.name), dependents: earlier?.dependents, ...fields };
}
