import { refTo, type Ref } from '../../kube/resource.js';
import { unknownFields, type Entry } from '../../ledger/entry.js';
import type { Remedy } from '../../messages/remedy.js';
import { objectId, type Action, type Change } from '../result.js';
import type { Explanation } from '../failure.js';
import { isRunnable } from '../member/hooks.js';
import type { Wanted } from '../member/wanted.js';

/** What a run watches between two passes. */
export interface Awaited {
  ref: Ref;
  /** `retry` is for a short delay that nothing can be watched for. */
  until: 'ready' | 'complete' | 'served' | 'exists' | 'gone' | 'retry';
  /** The version that is waited for. Any other ends the wait. */
  uid?: string;
  digest?: string;
}

/** What becomes of one object: the change to report, and its entry. It has none if it is not in the ledger. */
export interface ObjectResult {
  ref: Ref;
  change: Change;
  entry: Entry | undefined;
  /** It is added to the change's message, in the caller's words. */
  remedy?: Remedy;
  /** With the action `waiting`: what to watch. Absent if it only waits for other objects. */
  awaited?: Awaited;
  /** With the action `waiting`: what becomes of it if the run gives up. By default it fails. */
  otherwise?: ObjectResult;
  /** With the action `waiting`: the write that it is half-way through. A later pass sees only the second half. */
  begun?: Change;
  /** It is taken for ready, since no rule found an answer in its status. */
  assumed?: true;
}

/** With a task, `change` is what the task should bring about, and `entry` the intent that is stored first. */
export interface Operation<Task = unknown> extends ObjectResult {
  task?: Task;
}

export function resultFor(
  ref: Ref,
  action: Action,
  entry: Entry | undefined,
  { uid = entry?.uid, remedy, ...why }: Partial<Explanation> & { uid?: string } = {},
): ObjectResult {
  return { ref, entry, change: { action, ...objectId(ref, uid), ...why }, ...(remedy && { remedy }) };
}

/** The entry stays, and says why. */
export function failed(ref: Ref, entry: Entry | undefined, why: Explanation): ObjectResult {
  const { reason, message: error } = why;
  return resultFor(ref, 'failed', entry && { ...entry, held: undefined, error, reason }, why);
}

export function held(entry: Entry, why: Explanation): ObjectResult {
  return resultFor(entry, 'held', { ...entry, error: undefined, held: why.message }, why);
}

/** The entry does not say why, so that waiting for the same thing again needs no write. */
export function waiting(
  ref: Ref,
  entry: Entry | undefined,
  why: Explanation,
  awaited?: Awaited,
): ObjectResult {
  return { ...resultFor(ref, 'waiting', entry && { ...entry, error: undefined }, why), awaited };
}

/** A wait that is part of a write. It is seen through even if another object has failed. */
export const finishesWrite = ({ awaited }: ObjectResult): boolean =>
  awaited?.until === 'gone' || awaited?.until === 'retry';

/** A write that only repairs drift. No gate holds it up. */
export const isRepair = ({ task, entry, change }: Operation): boolean =>
  task !== undefined && change.hook === undefined && entry?.outdated === undefined;

/** What a waiting object comes to when the run ends without it. */
export function givenUp({ ref, entry, change, remedy, otherwise }: ObjectResult): ObjectResult {
  const { reason = 'blocked', message = '' } = change;
  return otherwise ?? failed(ref, entry, { reason, message, remedy });
}

export const hasAction = (results: readonly ObjectResult[], action: Action): boolean =>
  results.some(({ change }) => change.action === action);

export const isUnfinished = ({ action }: Change): boolean => action === 'failed' || action === 'waiting';

/** The entry of a wanted object. Of its earlier entry, only what outlasts an apply is carried over. */
export function entryFor(ref: Ref, earlier: Entry | undefined, fields: Partial<Entry>): Entry {
  const { dependents, wave, dependsOn, hook, rollingOut, role } = earlier ?? {};
  const unknown = earlier && unknownFields(earlier);
  return {
    ...unknown,
    ...refTo(ref, ref.namespace, ref.name),
    dependents,
    wave,
    dependsOn,
    hook,
    rollingOut,
    role,
    ...fields,
  };
}

/** The entry of a wanted object, with its place in the order. */
export const entryOfWanted = (
  { ref, order, event, runs, role }: Wanted,
  earlier: Entry | undefined,
  fields: Partial<Entry>,
): Entry =>
  entryFor(ref, earlier, {
    wave: order?.wave,
    dependsOn: order?.dependsOn,
    hook: event,
    role,
    awaited: runs && !isRunnable(ref) ? true : undefined,
    ...fields,
  });
