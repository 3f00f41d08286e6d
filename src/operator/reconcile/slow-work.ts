import { startTimer } from '../../kube/signals.js';
import type { LoopLink } from './loop-link.js';

/** How long a step keeps its worker while it waits for the user's code, and for the cluster, where a webhook may hang. */
export const SLOW_AFTER_MS = { userCode: 1000, cluster: 5000 };

/** Awaits `work`. Past `ms` it calls `onSlow`, and lets another step have the worker. */
export async function yieldWorkerIfSlow<T>(
  loop: LoopLink | undefined,
  ms: number,
  work: Promise<T>,
  onSlow?: () => Promise<unknown>,
): Promise<{ value: T; slow: boolean }> {
  const ended = work.catch(() => undefined);
  const slow = await new Promise<boolean>((resolve) => {
    const cancel = startTimer(ms, () => resolve(true));
    void ended.then(cancel).then(() => resolve(false));
  });
  if (slow) {
    const both = Promise.all([ended, onSlow?.()]);
    await (loop?.yieldWorker(both) ?? both);
  }
  return { value: await work, slow };
}
