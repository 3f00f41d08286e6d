import { setTimeout } from 'node:timers/promises';
import { backoffMs, type Backoff } from './backoff.js';
import { ApiError, ConnectionError, isStale } from './errors.js';

const ATTEMPTS = 10;
const RETRIES: Backoff = { firstMs: 60, longestMs: 3750, jitter: 0.4 };
const POLLS: Backoff = { firstMs: 25, longestMs: 1000, factor: 1.5 };
const NETWORK_FAULTS = new Set([
  'ECONNRESET',
  'ECONNREFUSED',
  'EPIPE',
  'ETIMEDOUT',
  'EAI_AGAIN',
  'EHOSTUNREACH',
]);

/**
 * How long to wait after a request's nth failure, or undefined to give up. Any request may be repeated:
 * each write carries a precondition, so a repeat after a lost reply gets a conflict and its caller reads again.
 */
export function retryDelay(error: unknown, failures: number, reached: boolean): number | undefined {
  if (failures >= attemptsFor(error, reached)) return undefined;
  return Math.max(
    backoffMs(RETRIES, failures - 1),
    error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0,
  );
}

function attemptsFor(error: unknown, reached: boolean): number {
  if (error instanceof ConnectionError) {
    if (!NETWORK_FAULTS.has(error.code ?? '')) return 1;
    if (reached || error.code === 'ECONNRESET') return ATTEMPTS;
    return error.code === 'ETIMEDOUT' ? 1 : 4;
  }
  if (!(error instanceof ApiError)) return 1;
  // Credentials are loaded again after a 401, and may rotate once more before the next attempt.
  if (error.code === 401) return 3;
  if (error.code === 429) return 3 * ATTEMPTS;
  if ([502, 503, 504].includes(error.code)) return ATTEMPTS;
  // A manifest with an unknown field gets a 500 too, so only storage trouble is worth repeating.
  const storage =
    error.status.reason === 'ServerTimeout' ||
    /etcdserver: (?!request is too|mvcc: database space)/.test(error.message);
  return error.code === 500 && (storage || error.retryAfterMs) ? ATTEMPTS : 1;
}

/** How often an object may change under a write before the caller gives up on it. */
export const MAX_CONFLICTS = 20;

/** Repeats a read and its write for as long as the object of that name changes in between. */
export async function retryOnConflict<T>(
  name: string,
  attempt: (conflicts: number) => Promise<T>,
): Promise<T> {
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await attempt(conflicts);
    } catch (error) {
      if (!isStale(error, name) || conflicts >= MAX_CONFLICTS) throw error;
    }
  }
}

/** Rejects with the signal's own reason, which says why the run stopped. */
export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Asks until `done` says so: often at first, then once a second. */
export async function poll(signal: AbortSignal, done: () => Promise<boolean>): Promise<void> {
  for (let polls = 0; !(await done()); polls++) await sleep(backoffMs(POLLS, polls), signal);
}
