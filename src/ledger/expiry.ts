import { LRUCache } from 'lru-cache';
import type { LockRecord } from './format.js';

/**
 * Tells when another run's lock has expired: when this process has seen it go unrenewed for its whole
 * lifetime. Only this process's monotonic clock is read, so no two clocks need to agree.
 */
export class Expiry {
  private readonly seen = new LRUCache<string, { beat: number; at: number }>({ max: 10_000 });

  /** Call it with a lock that was just read. A takeover is a compare-and-swap, so it fails if the holder woke. */
  remainingMs({ id, beat, ttlMs }: LockRecord): number {
    let seen = this.seen.get(id);
    if (seen?.beat !== beat) this.seen.set(id, (seen = { beat, at: performance.now() }));
    return Math.max(0, seen.at + ttlMs - performance.now());
  }
}
