import { IncompleteError, type Change, type Result } from '../inventory/result.js';
import { LockedError } from '../inventory/run/unlocked-ledger.js';
import { messageOf } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import type { Condition } from './outcome.js';

/** How a step ended. */
export interface Verdict {
  reason: Condition['reason'];
  message: string;
  changes: Change[];
  error?: Error;
  /** When the lock in the way expires. */
  retryAfterMs?: number;
  /** The ledger is gone, so the finalizer may go. */
  done?: true;
}

const NAMED = 3;

export const asError = (thrown: unknown): Error =>
  thrown instanceof Error ? thrown : new Error(messageOf(thrown));

export function failure(reason: Verdict['reason'], thrown: unknown): Verdict {
  const error = asError(thrown);
  const changes = error instanceof IncompleteError ? error.result.changes : [];
  return { reason, message: error.message || error.name, changes, error };
}

/** The message says how things stand, not what this step did, so that the next step has nothing to write. */
export function applied({ changes }: Pick<Result, 'changes'>): Verdict {
  const held = changes.filter(({ action, reason }) => action === 'held' && reason !== 'no-prune');
  const count = changes.filter(({ action }) => !['deleted', 'released', 'held'].includes(action)).length;
  const message = [
    `${count} object${count === 1 ? '' : 's'} applied`,
    ...held.slice(0, NAMED).map((change) => `${describe(change)} is held: ${change.message ?? 'in use'}`),
    ...(held.length > NAMED ? [`${held.length - NAMED} more held`] : []),
  ].join('; ');
  return { reason: 'Applied', message, changes };
}

/** A run that only met a lock or a finalizer has not failed: it is waiting. */
export function unfinished(verb: 'apply' | 'delete', error: unknown): Verdict {
  const failed = failure(verb === 'apply' ? 'ApplyFailed' : 'DeleteFailed', error);
  if (!(error instanceof IncompleteError)) return failed;
  const { message, changes } = failed;
  const waiting: Verdict = { reason: verb === 'apply' ? 'Progressing' : 'Deleting', message, changes };
  if (error.cause instanceof LockedError) return { ...waiting, retryAfterMs: error.cause.retryAfterMs };
  const passing = changes.every(
    ({ action, reason }) => action !== 'failed' || reason === 'terminating' || reason === 'blocked',
  );
  return passing && error.result.error === undefined ? waiting : failed;
}

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 60_000;

/** The pause after the nth attempt in a row that did not finish. */
export const backoffMs = (attempts: number): number =>
  Math.round(Math.min(FIRST_RETRY_MS * 2 ** (attempts - 1), LAST_RETRY_MS) * (1 - Math.random() / 5));
