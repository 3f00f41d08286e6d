import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Client } from '../kube/client.js';
import { hasCode, isAbsent } from '../kube/errors.js';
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

/** A held lock. It is renewed until `commit` or `remove` ends it. */
export class Lock {
  private readonly client: Client;
  private readonly record: LockRecord;
  private intent: Ledger = { entries: new Map() };
  private base: Metadata | undefined;
  /** Before this moment no other run can take over: it must first see a whole lifetime pass without a renewal. */
  private safeUntil: number = 0;
  private renewal?: Promise<void>;
  private timer?: NodeJS.Timeout;

  constructor(
    client: Client,
    private readonly id: InventoryId,
    ttlMs: number,
    private readonly onLost: (error: LockLostError) => void,
  ) {
    this.client = client.with({ urgent: true, fence: () => this.ledgerFence() });
    const holder = `${hostname()} pid ${process.pid}`;
    this.record = { id: randomUUID(), holder, ttlMs, beat: 0, since: new Date().toISOString() };
  }

  /** Writes the intent and the lock as one. False if the ledger is no longer `seen`, so the plan is out of date. */
  async acquire(seen: Snapshot | undefined, intent: Ledger): Promise<boolean> {
    this.intent = intent;
    this.base = seen?.metadata;
    if (!(await this.swap(() => this.beat()))) return false;
    // A failed renewal matters only to the next write, whose fence tries again.
    this.timer = setInterval(() => void this.renew().catch(() => undefined), this.record.ttlMs * RENEW_EVERY);
    return true;
  }

  /** How long the server may spend on a write sent now, so that it cannot land after a takeover. */
  readonly fence = async (): Promise<number> => {
    const { ttlMs } = this.record;
    const left = (): number => this.safeUntil - performance.now() - ttlMs * MARGIN;
    while (left() < ttlMs * SHORTEST_WRITE) await this.renew();
    return left();
  };

  /** Stores the outcome and unlocks, in one write. Gives the id that it is stored under. */
  async commit(outcome: Ledger, lastRun: LastRun): Promise<string> {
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
      () => {
        attempts = 0;
        return writeLedger(counting, this.id, ledger, this.base);
      },
      (now) => now !== undefined && (now.lastRun?.id === id || overwritten(now)),
    );
    return id;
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
    return Promise.resolve(this.record.ttlMs * (1 - MARGIN));
  }

  private async end(
    write: () => Promise<unknown>,
    landed: (now: Snapshot | undefined) => boolean,
  ): Promise<void> {
    clearInterval(this.timer);
    await this.renewal?.catch(() => undefined);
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
    const sentAt = performance.now();
    this.record.beat++;
    this.base = await writeLedger(this.client, this.id, { ...this.intent, lock: this.record }, this.base);
    this.safeUntil = sentAt + this.record.ttlMs;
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
