import { later, shared } from '../kube/signals.js';

export const STEP_TIMEOUT_MS = 5 * 60_000;

export const isTimeout = (reason: unknown): boolean =>
  reason instanceof Error && reason.name === 'TimeoutError';

const timeoutError = (ms: number): Error =>
  new DOMException(`no answer within ${ms / 1000} s`, 'TimeoutError');

/** Settles as `work` does, or rejects when the signal aborts: a hook may ignore its signal. */
export function untilAborted<T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    void Promise.resolve()
      .then(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Runs `work` with a signal that follows `parent` and times out. `AbortSignal.any` leaks under a long-lived parent. */
export async function within<T>(
  ms: number,
  parent: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parent?.throwIfAborted();
  const controller = new AbortController();
  const follow = (): void => controller.abort(parent?.reason);
  const timer = later(ms, () => controller.abort(timeoutError(ms)));
  parent?.addEventListener('abort', follow);
  try {
    return await work(shared(controller.signal));
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener('abort', follow);
  }
}
