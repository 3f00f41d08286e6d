/** Pauses that grow from `firstMs` to `longestMs`. */
export interface Backoff {
  firstMs: number;
  longestMs: number;
  /** 2 by default. */
  factor?: number;
  /** The share by which a pause may be shorter, so that callers which failed together do not retry together. */
  jitter?: number;
}

/** The pause that follows this many earlier ones. */
export function backoffMs({ firstMs, longestMs, factor = 2, jitter = 0 }: Backoff, earlier: number): number {
  return Math.round(Math.min(firstMs * factor ** earlier, longestMs) * (1 - Math.random() * jitter));
}
