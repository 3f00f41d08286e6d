import { backoffMs, type Backoff } from '../../../kube/backoff.js';

const RETRIES: Backoff = { firstMs: 500, longestMs: 60_000, jitter: 0.2 };

/** The pause after the nth failure in a row. */
export const retryPauseMs = (failures: number): number => backoffMs(RETRIES, failures - 1);

/** How often a waiting owner looks again. A watch shows most of what it waits for sooner, though not a pod's trouble. */
const POLL_MS = { watched: 10_000, unwatched: 2000 };

/** When to try one owner again. Only success or a change to the owner ends a backoff: waiting does not. */
export class RetryState {
  private failures: number = 0;
  /** Infinite from the start of a retry until it is seen to fail. */
  private retryAt: number = 0;
  private waited: boolean = false;

  /** Whether what failed may be tried again by a step that began at this time. */
  isDue(startedAt: number): boolean {
    return startedAt >= this.retryAt;
  }

  /** Gives the pause. A step that only saw the same failure again does not lengthen it. */
  afterFailure(retried: boolean): number {
    this.waited = false;
    if (!retried && this.retryAt !== Infinity)
      return Math.max(Math.ceil(this.retryAt - performance.now()), 1);
    const pauseMs = retryPauseMs(++this.failures);
    this.retryAt = performance.now() + pauseMs;
    return pauseMs;
  }

  /** Gives the pause. Most waits are short, so the first look comes soon. */
  afterWaiting(retried: boolean, watched: boolean): number {
    if (retried) this.retryAt = Infinity;
    const pauseMs = this.waited ? POLL_MS[watched ? 'watched' : 'unwatched'] : RETRIES.firstMs;
    this.waited = true;
    return pauseMs;
  }

  reset(): void {
    this.failures = this.retryAt = 0;
    this.waited = false;
  }
}
