import { IncompleteError, type Change, type Skipped } from '../../../inventory/result.js';
import { EmptyInputError } from '../../../inventory/failure.js';
import { LockedError } from '../../../inventory/execute/unlocked-ledger.js';
import { messageOf } from '../../../manifest/errors.js';
import { describe } from '../../../manifest/identity.js';
import { listSome } from '../../../messages/list.js';
import { masker } from '../../../messages/mask.js';
import { Stalled, Waiting } from '../api/errors.js';
import type { Member, RenderedSet } from '../api/options.js';
import type { ReadyReason } from '../api/outcome.js';
import { HOW_TO_SKIP_HOOKS } from '../owner/settings.js';
import { fitReason } from './limits.js';
import type { Provenance } from './seed.js';
import type { RenderSource } from './sources.js';

/** How a step ended. With no error, a reason other than `Applied` means that it waits. */
export interface StepResult {
  reason: ReadyReason;
  message: string;
  changes: Change[];
  /** What the run left out. */
  skipped?: Skipped[];
  /** The author's code threw `Waiting` or `Stalled`, with this reason for `Ready`. */
  paused?: { as: 'waiting' | 'stalled'; reason: string };
  /** Set if there is no new render, and `changes` come from the last one. `current` if the spec is still the same. */
  repair?: { current: boolean; ended: 'done' | 'waiting' | 'failed' };
  /** This step has finished a rollout. */
  rolledOut?: true;
  /** A hash of what `preflight` and `render` gave, and of what they read. */
  digest?: string;
  provenance?: Provenance;
  /** When `render` asked to be called again, on the monotonic clock. */
  renderAgain?: { from: number; afterMs: number };
  error?: Error;
  /** When the lock in the way expires. No watch shows its release. */
  lockExpiresInMs?: number;
  /** What `finalize` asked for. */
  retryAfterMs?: number;
  /** The ledger is gone, so the finalizer may go. */
  done?: true;
  rendered?: RenderOutput;
  /** What the author's functions have asked. */
  sources?: readonly RenderSource[];
}

/** What `render` returned, in one shape. */
export interface RenderOutput extends RenderedSet {
  /** `render` has applied the objects itself. */
  recorded?: true;
}

const NAMED = 3;

export const asError = (thrown: unknown): Error =>
  thrown instanceof Error ? thrown : new Error(messageOf(thrown));

export function stepFailure(reason: StepResult['reason'], thrown: unknown): StepResult {
  const error = asError(thrown);
  const changes = error instanceof IncompleteError ? error.result.changes : [];
  return { reason, message: error.message || error.name, changes, error };
}

/** For what `preflight` or `render` threw. */
export function afterThrow(reason: 'PreflightFailed' | 'RenderFailed', thrown: unknown): StepResult {
  if (thrown instanceof Stalled)
    return {
      ...stepFailure(reason, thrown),
      paused: { as: 'stalled', reason: fitReason(thrown.reason, 'Stalled') },
    };
  if (!(thrown instanceof Waiting)) return stepFailure(reason, thrown);
  const paused = { as: 'waiting', reason: fitReason(thrown.reason, 'Progressing') } as const;
  return { reason: 'Progressing', message: thrown.message, changes: [], paused };
}

/** A run masks what the server answers. A member's status, which says why it is not ready, may quote a value too. */
export function withMasked(values: readonly string[] | undefined, result: StepResult): StepResult {
  if (!values?.length) return result;
  const mask = masker(values);
  const changes = result.changes.map((change) => ({
    ...change,
    message: change.message && mask(change.message),
  }));
  const { error } = result;
  const leaks = error && mask(error.message) !== error.message;
  return {
    ...result,
    message: mask(result.message),
    changes,
    error: leaks ? new Error(mask(error.message)) : error,
  };
}

/** A failure that holds up a deletion says how to get past it. */
export const withWayOut = (result: StepResult, goal: string): StepResult => ({
  ...result,
  message: `${result.message.slice(0, 800).replace(/\.$/, '')}. ${goal}, ${HOW_TO_SKIP_HOOKS}`,
});

/** The message says how things stand, not what this step did, so that the next step has nothing to write. */
export function afterRun(verb: 'apply' | 'delete', changes: Change[]): StepResult {
  const waiting = changes.filter(({ action }) => action === 'waiting');
  if (waiting.length > 0) {
    const causes = waiting.filter(({ reason }) => reason !== 'blocked');
    const sentences = (causes.length > 0 ? causes : waiting).map(
      (change) => `${describe(change)}: ${change.message ?? 'waiting'}`,
    );
    return { reason: WAITING[verb], message: listSome(sentences, NAMED, '; '), changes };
  }
  if (verb === 'delete') return { reason: 'Deleting', message: 'no member is left', changes, done: true };

  const count = changes.filter(
    ({ action, hook }) => !hook && !/^(deleted|released|held)$/.test(action),
  ).length;
  const held = changes
    .filter(({ action, reason }) => action === 'held' && reason !== 'no-prune')
    .map((change) => `${describe(change)} is held: ${change.message ?? 'in use'}`);
  const parts = [`${count} object${count === 1 ? '' : 's'} applied`, listSome(held, NAMED, '; ')];
  return { reason: 'Applied', message: parts.filter(Boolean).join('; '), changes };
}

const WAITING = { apply: 'Progressing', delete: 'Deleting' } as const;

/** For a run that rejected. One that only met a lock has not failed: it is waiting. */
export function afterRejection(verb: 'apply' | 'delete', error: unknown): StepResult {
  if (error instanceof EmptyInputError) return stepFailure('RenderFailed', error);
  const failed = stepFailure(verb === 'apply' ? 'ApplyFailed' : 'DeleteFailed', error);
  if (!(error instanceof IncompleteError)) return failed;
  const { message, changes } = failed;
  if (error.cause instanceof LockedError)
    return { reason: WAITING[verb], message, changes, lockExpiresInMs: error.cause.retryAfterMs };
  if (error.result.error !== undefined) return failed;

  const causes = changes.filter(({ action, reason }) => action === 'failed' && reason !== 'blocked');
  if (causes.some(({ hook }) => hook))
    return verb === 'delete' ? withWayOut(failed, 'To delete without hooks') : failed;
  const unhealthy =
    verb === 'apply' && causes.length > 0 && causes.every(({ reason }) => reason === 'not-ready');
  return unhealthy ? { ...failed, reason: 'Unhealthy' } : failed;
}

/** The setting `wait` for recorded members, whose health no apply has judged. */
export function withHealthOf(members: readonly Member[], result: StepResult): StepResult {
  const having = (health: Member['health']): string => {
    const found = members.filter((member) => member.health === health);
    const sentences = found.map((member) => `${describe(member)}: ${member.healthMessage ?? health}`);
    return listSome(sentences, NAMED, '; ');
  };
  const [failed, waiting] = [having('failed'), having('waiting')];
  if (failed) return { ...result, reason: 'Unhealthy', message: failed, error: new Error(failed) };
  return waiting ? { ...result, reason: 'Progressing', message: waiting } : result;
}
