/** The API server gives up on any write after 34 s, however slow its webhooks are. */
export const LONGEST_WRITE_MS = 35_000;

/** What one run has learnt of how long the cluster takes over a write. That is mostly admission webhooks. */
export class Pace {
  /** The time to allow a write. It only grows. */
  writeMs: number = 0;

  /** A write succeeded after this long. */
  took(ms: number): void {
    this.allow(ms * 1.5);
  }

  /** The server ended a write at this limit. Says whether a longer limit could help. */
  ranOut(limitMs: number): boolean {
    this.allow(limitMs * 3);
    return limitMs < LONGEST_WRITE_MS;
  }

  private allow(ms: number): void {
    this.writeMs = Math.max(this.writeMs, Math.min(ms, LONGEST_WRITE_MS));
  }
}
