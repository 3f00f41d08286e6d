import { isJsonObject, textAt, valueAt, type JsonObject } from '../../../manifest/object.js';
import { READY, waitingFor, worstOf, type Health } from '../health.js';
import { meaningOf, wordsOf } from './words.js';

const STATE = ['phase', 'state', 'status', 'health'];
/** A field such as `desiredState` does not say how things are now. */
const NOT_NOW = ['desired', 'target', 'requested', 'previous', 'prev', 'next', 'expected'];
const FLAGS = ['ready', 'isReady', 'readyToUse', 'healthy', 'available'];
const ERRORS = ['error', 'errors', 'errorMessage', 'failureMessage', 'failureReason'];

function byWord(path: string, value: unknown, status: JsonObject): Health | undefined {
  const is = typeof value === 'string' ? meaningOf(value) : undefined;
  if (is === undefined || is === 'ready') return is && READY;
  const detail = ['message', 'reason', ...ERRORS].map((field) => textAt(status, field)?.trim()).find(Boolean);
  return { is, why: `${path} is ${String(value)}${detail ? `: ${detail}` : ''}` };
}

/** The fields that speak for the whole object: `phase`, `state`, `status`, `health`, and flags like `ready`. */
export const byOwnState = (status: JsonObject): Health | undefined =>
  worstOf([
    ...STATE.map((field) => byWord(`status.${field}`, status[field], status)),
    ...FLAGS.map((field) => {
      if (typeof status[field] !== 'boolean') return undefined;
      return status[field] ? READY : waitingFor(`status.${field} is false`);
    }),
  ]);

const namesState = (field: string): boolean => {
  const words = wordsOf(field);
  return STATE.includes(words.at(-1) ?? '') && !words.some((word) => NOT_NOW.includes(word));
};

/** Fields such as `syncStatus`, `health.status` and `jobStatus.state`. Each is about a part, so none fails the whole. */
export function byOtherStates(status: JsonObject): Health | undefined {
  const fields = Object.entries(status).flatMap(([field, value]): [string, unknown, JsonObject][] => {
    if (!namesState(field)) return [];
    if (!isJsonObject(value)) return [[field, value, status]];
    return Object.keys(value)
      .filter(namesState)
      .map((inner) => [`${field}.${inner}`, value[inner], value]);
  });
  // The other parts of something that was asked to stop are missing on purpose.
  if (fields.some(([, value]) => typeof value === 'string' && /^(suspended|paused|stopped)$/i.test(value)))
    return undefined;
  const known = fields.filter(([, value]) => typeof value === 'string' && !/^unknown$/i.test(value));
  const worst = worstOf(known.map(([path, value, parent]) => byWord(`status.${path}`, value, parent)));
  return worst?.is === 'failed' ? waitingFor(worst.why) : worst;
}

export function byErrorField(status: JsonObject): Health | undefined {
  for (const field of ERRORS) {
    const [error] = [status[field]].flat();
    const text = textAt(error) ?? textAt(error, 'message');
    if (text) return waitingFor(`status.${field} is set: ${text}`);
  }
  return undefined;
}

/** The counts that a workload's status has. One that is left out may be 0, or unknown to this kind. */
export function byReplicas(object: unknown, status: JsonObject): Health | undefined {
  const goal = valueAt(object, 'spec', 'replicas') ?? status.desiredReplicas ?? status.replicas;
  if (typeof goal !== 'number') return undefined;
  return worstOf(
    ['readyReplicas', 'availableReplicas'].map((field) => {
      const count = status[field];
      if (typeof count !== 'number') return undefined;
      return count < goal ? waitingFor(`status.${field} is ${count} of ${goal}`) : READY;
    }),
  );
}
