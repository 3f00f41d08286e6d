export const STEP_TIMEOUT_MS = 5 * 60_000;

/** For the status, the Event and `onStatus`, which must also report a step whose time ran out. */
export const REPORT_TIMEOUT_MS = 10_000;

export const isTimeout = (reason: unknown): boolean =>
  reason instanceof Error && reason.name === 'TimeoutError';

/** Settles as `work` does, or rejects when the signal aborts: the user's function may ignore its signal. */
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
