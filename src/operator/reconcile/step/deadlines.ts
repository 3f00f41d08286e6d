import { startTimer } from '../../../kube/signals.js';
import type { LoopLink } from '../api/loop-link.js';

export const STEP_TIMEOUT_MS = 5 * 60_000;

/** For the status, the Event and `onStatus`, which must also report a step whose time ran out. */
export const REPORT_TIMEOUT_MS = 10_000;

/** Aborted, as for a change to the owner. A step whose time ran out is not stopped: it has failed. */
export const wasStopped = ({ aborted, reason }: AbortSignal): boolean =>
  aborted && !(reason instanceof Error && reason.name === 'TimeoutError');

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
