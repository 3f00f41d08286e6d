import type { Stored } from '../kube/resource.js';
import { startTimer } from '../kube/signals.js';
import type { ControllerOptions } from './controller.js';
import type { Owner } from './hooks.js';
import type { Loop, Outcome } from './outcome.js';
import { STEP_TIMEOUT_MS, within } from './signals.js';
import { REPORT_MS } from './step.js';
import { asError } from './verdict.js';

/** Calls `reconcile`, which may be anyone's function: it may throw, and it may ignore its signal. */
export async function runStep(
  { reconcile, timeoutMs = STEP_TIMEOUT_MS }: ControllerOptions,
  owner: Stored,
  stop: AbortSignal,
  loop: Loop,
): Promise<{ outcome: Partial<Outcome>; rejected: boolean }> {
  let grace: (() => void) | undefined;
  try {
    const outcome = await within(timeoutMs, stop, (signal) => {
      const abandoned = new Promise<never>((_, reject) => {
        signal.addEventListener(
          'abort',
          () => (grace = startTimer(REPORT_MS, () => reject(signal.reason as Error))),
        );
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
    grace?.();
  }
}
