import type { InventoryId } from '../ledger/format.js';
import { apiVersionOf, describe, type Identity } from '../manifest/identity.js';
import { listSome } from '../messages/list.js';

/** One object. A cluster-scoped one has no `namespace`, and one that was never created has no `uid`. */
export interface ObjectId {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid?: string;
}

/**
 * `released` is left alone and out of the ledger. `held` is left alone and still in it.
 * `waiting` comes only from an operator's step, which never blocks. Later releases may add words.
 */
export type Action =
  | 'created'
  | 'updated'
  | 'unchanged'
  | 'adopted'
  | 'recorded'
  | 'deleted'
  | 'released'
  | 'held'
  | 'waiting'
  | 'failed';

/** Why an action was taken. docs/reference/output.md explains each. */
export type Reason =
  // created, updated, unchanged, adopted
  | 'missing'
  | 'recreated'
  | 'drifted'
  | 'once'
  | 'create-only'
  | 'completed'
  | 'taken-over'
  // deleted, released, held
  | 'already-gone'
  | 'hook-succeeded'
  | 'replaced'
  | 'moved'
  | 'keep'
  | 'shared'
  | 'patch'
  | 'protected'
  | 'in-use'
  | 'requested'
  | 'no-prune'
  | 'apply-failed'
  // failed, waiting
  | 'rejected'
  | 'forbidden'
  | 'immutable'
  | 'conflict'
  | 'unavailable'
  | 'terminating'
  | 'blocked'
  | 'not-ready'
  | 'superseded'
  | 'timeout'
  | 'aborted'
  | 'lock-lost';

/** One field that an apply would change. A Secret's values are masked. */
export interface FieldChange {
  /** A JSON pointer. It is empty for a whole new object. */
  path: string;
  /** Absent where the field is added. */
  before?: unknown;
  /** Absent where the field is removed. */
  after?: unknown;
}

/** What happened to one object, or on a dry run what would. */
export interface Change extends ObjectId {
  action: Action;
  reason?: Reason;
  /** For people. */
  message?: string;
  /** What this run has done to the object, also where it is then `waiting` or has failed. Never on a dry run. */
  wrote?: 'created' | 'updated';
  /** For a hook: the event that it runs for, such as `pre-upgrade`. */
  hook?: string;
  /** Absent for wave 0. */
  wave?: number;
  /** The objects that must be ready first, as `Kind namespace/name`. */
  dependsOn?: string[];
  /** From `diff` only. */
  fields?: FieldChange[];
}

/** An object that `adopt` came across and left alone, that an apply leaves out, or that a diff may not read. */
export interface Skipped extends ObjectId {
  reason:
    | 'not-found'
    | 'controlled'
    | 'not-member'
    | 'terminating'
    | 'protected'
    | 'managed'
    | 'hook'
    | 'not-compared';
  message: string;
}

export interface Result {
  inventory: InventoryId;
  /** False if any change failed, or if the run stopped early. */
  ok: boolean;
  changes: Change[];
  dryRun?: true;
  /** What stopped the run, if that was no single object. */
  error?: string;
  /** Worth knowing, such as that there was no inventory to delete. */
  notice?: string;
  skipped?: Skipped[];
  /** From `adopt` only: what must be done so that the old tool leaves the objects alone, and whether it was. */
  retirement?: { steps: string[]; done: boolean };
}

/** The run left something undone. The ledger says what, and the next run tries again. */
export class IncompleteError extends Error {
  override readonly name: string = 'IncompleteError';
  readonly result: Result;

  constructor(result: Result, options?: ErrorOptions) {
    super(summarize(result), options);
    this.result = result;
  }
}

const NAMED = 3;

/** Why a run is not ok, in a few sentences. */
export function summarize({ error, changes }: Pick<Result, 'error' | 'changes'>): string {
  const failures = changes.filter(({ action }) => action === 'failed');
  // These only follow from another failure, or from the run's own end.
  const causes = failures.filter(({ reason }) => !/^(blocked|timeout|aborted|lock-lost)$/.test(reason ?? ''));
  const named = (causes.length > 0 || error ? causes : failures).slice(0, NAMED);
  const rest = failures.length - named.length;
  const sentences = [...(error ? [error] : []), ...named.map(sentenceOf)];
  return [...sentences, ...(rest > 0 ? [`${rest} ${named.length > 0 ? 'more ' : ''}not done`] : [])].join(
    '; ',
  );
}

/** What a run is waiting for. A `blocked` object is left out, since it only waits for the others. */
export function summarizeWaiting({ changes }: Pick<Result, 'changes'>): string {
  const causes = changes.filter(({ action, reason }) => action === 'waiting' && reason !== 'blocked');
  return causes.length > 0
    ? `waiting for ${listSome(causes.map(sentenceOf), NAMED, '; ')}`
    : 'hooks have yet to run';
}

const sentenceOf = (change: Change): string =>
  `${change.hook ? `the ${change.hook} hook ` : ''}${describe(change)}: ${change.message ?? change.action}`;

export function objectId(ref: Identity & { version: string }, uid?: string): ObjectId {
  const { kind, namespace, name } = ref;
  return { apiVersion: apiVersionOf(ref), kind, ...(namespace && { namespace }), name, ...(uid && { uid }) };
}
