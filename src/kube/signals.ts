import { setMaxListeners } from 'node:events';

/** `setTimeout` fires at once for a delay beyond this, about 24 days. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** Runs a task after any delay, and never after an infinite one. Returns the function that cancels it. */
export function startTimer(ms: number, task: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const wait = (left: number): void => {
    const rest = left - LONGEST_TIMEOUT_MS;
    timer = setTimeout(rest > 0 ? () => wait(rest) : task, Math.min(left, LONGEST_TIMEOUT_MS));
  };
  wait(ms);
  return () => clearTimeout(timer);
}

/** For a signal that many requests listen to: Node would print a warning at the eleventh. */
export function allowManyListeners(signal: AbortSignal): AbortSignal {
  setMaxListeners(0, signal);
  return signal;
}

/** Settles as `work` does, or rejects when the signal aborts: for work that cannot itself be cancelled. */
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

export interface Deadline {
  timeoutMs: number;
  parent?: AbortSignal;
  /** The reason to abort with. By default a `TimeoutError`, or the parent's own reason. */
  reasonFor?: (cause: 'timeout' | 'parent') => unknown;
}

/** Runs `work` with a signal that follows `parent` and times out. `AbortSignal.any` leaks under a long-lived parent. */
export async function withDeadline<T>(
  { timeoutMs, parent, reasonFor }: Deadline,
  work: (signal: AbortSignal, abort: (reason: unknown) => void) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const abort = (reason: unknown): void => controller.abort(reason);
  const follow = (): void => abort(reasonFor?.('parent') ?? parent?.reason);
  const cancel = startTimer(timeoutMs, () =>
    abort(
      reasonFor?.('timeout') ?? new DOMException(`no answer within ${timeoutMs / 1000} s`, 'TimeoutError'),
    ),
  );
  parent?.addEventListener('abort', follow);
  if (parent?.aborted) follow();
  try {
    return await work(allowManyListeners(controller.signal), abort);
  } finally {
    cancel();
    parent?.removeEventListener('abort', follow);
  }
}
