import { setMaxListeners } from 'node:events';

/** `setTimeout` fires at once for a delay beyond 24 days. */
export const later = (ms: number, task: () => void): NodeJS.Timeout =>
  setTimeout(task, Math.min(ms, 2 ** 31 - 1));

/** For a signal that many requests listen to: Node would print a warning at the eleventh. */
export function shared(signal: AbortSignal): AbortSignal {
  setMaxListeners(0, signal);
  return signal;
}
