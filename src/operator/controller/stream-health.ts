import type { StreamState } from '../../kube/watch.js';

/** How long a watch counts as current after each state of its stream. */
const CURRENT_FOR_MS: Record<StreamState, number> = { open: Infinity, ended: 2000, broken: -Infinity };

/** Whether a watch's silence means that nothing has changed. */
export class StreamHealth {
  private currentUntil: number = -Infinity;

  readonly onStream = (state: StreamState): void => {
    this.currentUntil = performance.now() + CURRENT_FOR_MS[state];
  };

  get isCurrent(): boolean {
    return performance.now() < this.currentUntil;
  }
}
