import type { Stored } from '../../kube/resource.js';
import { startTimer, withDeadline } from '../../kube/signals.js';
import { REPORT_TIMEOUT_MS, STEP_TIMEOUT_MS } from '../reconcile/step/deadlines.js';
import type { LoopLink } from '../reconcile/api/loop-link.js';
import type { Owner } from '../reconcile/api/options.js';
import type { Outcome } from '../reconcile/api/outcome.js';
import { asError } from '../reconcile/step/result.js';
import type { LoopOptions } from './options.js';

/** Calls `reconcile`, which may be anyone's function: it may throw, and it may ignore its signal. */
export async function callReconcile(
  { reconcile, timeoutMs = STEP_TIMEOUT_MS }: LoopOptions,
  owner: Stored,
  stop: AbortSignal,
  loop: LoopLink,
): Promise<{ outcome: Partial<Outcome>; rejected: boolean }> {
  let cancelGrace: (() => void) | undefined;
  try {
    stop.throwIfAborted();
    const outcome = await withDeadline({ timeoutMs, parent: stop }, (signal) => {
      const abandoned = new Promise<never>((_, reject) => {
        signal.addEventListener('abort', () => {
          cancelGrace = startTimer(REPORT_TIMEOUT_MS, () => reject(signal.reason as Error));
        });
      });
      return Promise.race([
        reconcile(structuredClone(owner) as unknown as Owner, { signal, loop }),
        abandoned,
      ]);
    });
    return { outcome: outcome ?? {}, rejected: false };
  } catch (error) {
    stop.throwIfAborted();
    return { outcome: { error: asError(error) }, rejected: true };
  } finally {
    cancelGrace?.();
  }
}
