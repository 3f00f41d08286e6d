import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Client } from '../kube/client.js';
import { hasCode, isAbsent, WriteTimeoutError } from '../kube/errors.js';
import type { Pace } from '../kube/pace.js';
import type { Metadata } from '../kube/resource.js';
import { remove } from '../kube/write.js';
import { nameOf, type InventoryId, type LastRun, type Ledger, type LockRecord } from './format.js';
import { ledgerRef, readLedger, writeLedger, type Snapshot } from './store.js';

export class LockLostError extends Error {
  override readonly name: string = 'LockLostError';

  constructor(id: InventoryId) {
    super(`the lock of ${nameOf(id)} was lost: another run took it over, or the ledger was deleted`);
  }
}

/** Shares of the lock's lifetime. */
const RENEW_EVERY = 1 / 4;
const MARGIN = 1 / 10;
const SHORTEST_WRITE = 1 / 4;
/** A lifetime holds a slow renewal, a slow write after it, and the margin. */
const WRITES_PER_LIFETIME = 3;

/** A held lock. It is renewed until `commit` or `remove` ends it, and lengthened if writes are slow. */
export class Lock {
  private readonly client: Client;
  private readonly record: LockRecord;
  private intent: Ledger = { entries: new Map() };
  private base: Metadata | undefined;
  /** Before this moment no other run can take over: it must first see a whole lifetime pass without a renewal. */
  private safeUntil: number = 0;
  private renewal?: Promise<void>;
  private timer?: NodeJS.Timeout;
  /** Ends the writes that take and renew the lock. */
  private readonly ending = new AbortController();

  constructor(
    client: Client,
    private readonly id: InventoryId,
    private readonly shortestTtlMs: number,
    private readonly pace: Pace,
    private readonly onLost: (error: LockLostError) => void,
  ) {
    const onWriteTimeout = (limitMs: number): boolean => pace.ranOut(limitMs);
    this.client = client.with({ urgent: true, fence: () => this.ledgerFence(), onWriteTimeout });
    client.scope.signal.addEventListener('abort', () => this.ending.abort(client.scope.signal.reason));
    const holder = `${hostname()} pid ${process.pid}`;
    this.record = { id: randomUUID(), holder, ttlMs: this.ttlMs, beat: 0, since: new Date().toISOString() };
  }

  /** The lifetime that the next renewal asks for. */
  private get ttlMs(): number {
    return Math.max(this.shortestTtlMs, Math.ceil(this.pace.writeMs * WRITES_PER_LIFETIME));
  }

  /** Writes the intent and the lock as one. False if the ledger is no longer `seen`, so the plan is out of date. */
  async acquire(seen: Snapshot | undefined, intent: Ledger): Promise<boolean> {
    this.intent = intent;
    this.base = seen?.metadata;
    return this.swap(() => this.beat());
  }

  /** How long the server may spend on a write sent now, so that it cannot land after a takeover. */
  async fence(signal: AbortSignal): Promise<number> {
    for (;;) {
      const leftMs = this.safeUntil - performance.now() - this.ttlMs * MARGIN;
      if (leftMs >= Math.max(this.ttlMs * SHORTEST_WRITE, this.pace.writeMs)) return leftMs;
      await this.renew();
      signal.throwIfAborted();
    }
  }

  /** Stores the outcome and unlocks, in one write. Gives the version that it is stored as. */
  async commit(outcome: Ledger, lastRun: LastRun): Promise<Metadata | undefined> {
    const { id } = this.record;
    const ledger = { ...outcome, lock: undefined, lastRun: { ...lastRun, id } };
    let attempts = 0;
    const counting = this.client.with({
      fence: () => {
        attempts++;
        return this.ledgerFence();
      },
    });
    // After a lost reply the next run may have replaced our record already. It cannot have taken the lock
    // from us while that was safe, so then the unanswered attempt landed.
    const overwritten = (now: Snapshot): boolean =>
      attempts > 1 && now.metadata.uid === this.base?.uid && performance.now() < this.safeUntil;
    await this.end(
      async () => {
        attempts = 0;
        this.base = await writeLedger(counting, this.id, ledger, this.base);
      },
      (now) => now !== undefined && (now.lastRun?.id === id || overwritten(now)),
    );
    // After a lost reply this is an older version, which only makes the ledger look changed.
    return this.base;
  }

  /** Removes the ledger, and the lock with it. False if someone's finalizer holds it, so that it needs a commit. */
  async remove(): Promise<boolean> {
    let gone = true;
    await this.end(
      async () => (gone = !this.base || (await remove(this.client, ledgerRef(this.id), this.base))),
      (now) => now?.metadata.uid !== this.base?.uid,
    );
    return gone;
  }

  /** A write to the ledger is a compare-and-swap, so it is safe however late it lands. */
  private ledgerFence(): Promise<number> {
    return Promise.resolve(this.ttlMs * (1 - MARGIN));
  }

  private async end(
    write: () => Promise<unknown>,
    landed: (now: Snapshot | undefined) => boolean,
  ): Promise<void> {
    // A slow renewal would hold up the unlocking. If it lands all the same, `swap` sees that.
    this.ending.abort();
    await this.renewal?.catch(() => undefined);
    clearInterval(this.timer);
    if (!(await this.swap(write, landed))) throw new LockLostError(this.id);
  }

  private renew(): Promise<void> {
    this.renewal ??= this.swap(() => this.beat())
      .then((held) => {
        if (held) return;
        const error = new LockLostError(this.id);
        this.safeUntil = 0;
        clearInterval(this.timer);
        this.onLost(error);
        throw error;
      })
      .finally(() => (this.renewal = undefined));
    return this.renewal;
  }

  private async beat(): Promise<void> {
    this.client.scope.signal.throwIfAborted();
    const sentAt = performance.now();
    const { ttlMs } = this;
    const lock = { ...this.record, ttlMs, beat: ++this.record.beat };
    // A write that runs out of time is not repeated as it is, since it must ask for a longer lifetime.
    const client = this.client.with({ onWriteTimeout: undefined, signal: this.ending.signal });
    try {
      this.base = await writeLedger(client, this.id, { ...this.intent, lock }, this.base);
    } catch (error) {
      if (error instanceof WriteTimeoutError && this.pace.ranOut(error.limitMs)) return this.beat();
      throw error;
    }
    this.safeUntil = sentAt + ttlMs;
    this.pace.took(performance.now() - sentAt);
    clearInterval(this.timer);
    // A failed renewal matters only to the next write, whose fence tries again.
    this.timer = setInterval(() => void this.renew().catch(() => undefined), ttlMs * RENEW_EVERY);
  }

  /** A conflict while the lock is still ours is our own write, whose reply was lost, or someone's added label. */
  private async swap(
    write: () => Promise<unknown>,
    landed: (now: Snapshot | undefined) => boolean = () => false,
  ): Promise<boolean> {
    for (;;) {
      try {
        await write();
        return true;
      } catch (error) {
        if (!hasCode(error, 409) && !isAbsent(error, ledgerRef(this.id).name)) throw error;
      }
      const now = await readLedger(this.client, this.id, { salvage: true });
      if (now?.lock?.id !== this.record.id) return landed(now);
      this.base = now.metadata;
    }
  }
}
