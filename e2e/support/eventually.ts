import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it neither throws nor returns `false`, and gives what it returned. */
export async function eventually<T>(check: () => T | Promise<T>, { timeoutMs = 60_000, everyMs = 100 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      const value = await check();
      if (value !== false) return value as Exclude<T, false>;
      throw new Error(`Still false after ${timeoutMs} ms: ${check}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(everyMs);
  }
}
