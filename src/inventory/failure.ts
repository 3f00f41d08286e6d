import { ApiError, ConnectionError, hasCode } from '../kube/errors.js';
import { UnservedError } from '../kube/read-many.js';
import { InputError, messageOf } from '../manifest/errors.js';
import type { Problem } from '../messages/remedy.js';
import type { Reason } from './result.js';
import { isDnsLabel } from '../manifest/identity.js';

/** Why something is done to an object, or left undone. */
export interface Explanation extends Problem {
  reason: Reason;
}

/** A failure whose reason is known where it is thrown. */
export class ExplainedError extends Error {
  constructor(
    readonly reason: Reason,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Why a whole run ends early. */
export class StopError extends ExplainedError {
  override readonly name: string = 'StopError';
}

/** The input has no member, and applying it would prune them all. */
export class EmptyInputError extends InputError {}

export function failureOf(error: unknown): Explanation {
  const why = { reason: reasonOf(error), message: messageOf(error) };
  const { kind, name } = (hasCode(error, 404) && error.status.details) || {};
  if (kind !== 'namespaces' || !name || !isDnsLabel(name)) return why;
  return { ...why, remedy: { goal: 'If that name is right', command: `kubectl create namespace ${name}` } };
}

function reasonOf(error: unknown): Reason {
  if (error instanceof ExplainedError) return error.reason;
  if (hasCode(error, 401, 403)) return 'forbidden';
  if (hasCode(error, 409)) return 'conflict';
  return error instanceof ApiError && ![429, 502, 503, 504].includes(error.code) ? 'rejected' : 'unavailable';
}

/** Whether every other object would fail in the same way, each after its own retries. */
export function endsTheRun(error: unknown): boolean {
  if (error instanceof ConnectionError)
    return !['ECONNRESET', 'EPIPE', 'ETIMEDOUT'].includes(error.code ?? '');
  if (error instanceof ApiError) return error.code === 401;
  return !(error instanceof ExplainedError || error instanceof UnservedError);
}
