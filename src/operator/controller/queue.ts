import type { Stored } from '../../kube/resource.js';
import { allowManyListeners, startTimer } from '../../kube/signals.js';
import { responseTo } from '../reconcile/owner/intent.js';
import type { LoopLink } from '../reconcile/api/loop-link.js';
import { Workers } from './workers.js';

/** Why a step is due, the least urgent first. A `recheck` covers what a watch may have missed. */
const CAUSES = ['recheck', 'timer', 'status', 'owner', 'watch', 'deletion'] as const;
export type WakeCause = (typeof CAUSES)[number];

// An owner may be woken this many times at once, and then once a second: its own step may be what wakes it.
const BURST = 20;
const WAKE_MS = 1000;

interface Item {
  owner: Stored;
  causes: Set<WakeCause>;
  step?: { stop: AbortController; priority: number; started: boolean; ended: Promise<void> };
  requeue?: { at: number; cancel: () => void };
  throttle: { freeAt: number; held?: { causes: Set<WakeCause>; cancel: () => void } };
  removed?: boolean;
}

export type Turn = Pick<LoopLink, 'cause' | 'yieldWorker'>;

/** Gives the milliseconds until the next step. It rejects only if its signal aborts. */
type Handler = (owner: Stored, signal: AbortSignal, turn: Turn) => Promise<number | undefined>;

function causeOf(causes: ReadonlySet<WakeCause>): Turn['cause'] {
  if (causes.has('owner') || causes.has('deletion')) return 'owner';
  if (causes.has('timer')) return 'timer';
  return causes.has('watch') ? 'watch' : 'recheck';
}

/** The owners by UID, each with at most one step under way. */
export class OwnerQueue {
  private readonly items = new Map<string, Item>();
  private readonly workers: Workers;

  /** `keepsIdle` says whether to remember an owner that has no step coming. */
  constructor(
    concurrency: number,
    private readonly handle: Handler,
    private readonly keepsIdle: (uid: string) => boolean = () => true,
  ) {
    this.workers = new Workers(concurrency);
  }

  has(uid: string): boolean {
    return this.ownerOf(uid) !== undefined;
  }

  ownerOf(uid: string): Stored | undefined {
    const item = this.items.get(uid);
    return item?.removed ? undefined : item?.owner;
  }

  /** Takes note of a version of an owner, and says whether that calls for a step. `cause` is for a new owner. */
  set({ metadata: { managedFields, ...metadata }, ...fields }: Stored, cause: WakeCause): boolean {
    const owner = { ...fields, metadata };
    const known = this.items.get(metadata.uid);
    const response = known && !known.removed ? responseTo(known.owner, owner) : 'step';
    const item: Item = known ?? { owner, causes: new Set(), throttle: { freeAt: -Infinity } };
    this.items.set(metadata.uid, Object.assign(item, { owner, removed: false }));
    if (response === 'none') return false;
    if (response === 'restart') item.step?.stop.abort(new Error('the owner has changed'));
    this.due(item, metadata.deletionTimestamp ? 'deletion' : known ? 'owner' : cause);
    return true;
  }

  /** Resolves when its last step has ended. */
  async remove(uid: string): Promise<void> {
    const item = this.items.get(uid);
    if (!item) return;
    item.removed = true;
    this.requeue(item, undefined);
    item.throttle.held?.cancel();
    item.throttle = { freeAt: -Infinity };
    // A deleted owner is most often gone because its step took the finalizer off, and that step has yet to report.
    const finishing = item.step?.started && item.owner.metadata.deletionTimestamp;
    if (!finishing) item.step?.stop.abort(new Error('the owner is gone'));
    if (item.step) await item.step.ended;
    else this.items.delete(uid);
  }

  async stop(): Promise<void> {
    for (const { step } of this.items.values()) step?.stop.abort(new Error('the controller is stopping'));
    await Promise.all([...this.items.keys()].map((uid) => this.remove(uid)));
  }

  wake(uid: string, cause: WakeCause): void {
    const item = this.items.get(uid);
    if (!item || item.removed || item.causes.has(cause)) return;
    const { throttle } = item;
    const now = performance.now();
    if (!throttle.held) throttle.freeAt = Math.max(throttle.freeAt, now - BURST * WAKE_MS) + WAKE_MS;
    if (throttle.held) throttle.held.causes.add(cause);
    else if (throttle.freeAt <= now) this.due(item, cause);
    else {
      const causes = new Set([cause]);
      const cancel = startTimer(throttle.freeAt - now, () => {
        throttle.held = undefined;
        for (const held of causes) this.due(item, held);
      });
      throttle.held = { causes, cancel };
    }
  }

  cancelTimer(uid: string): void {
    const item = this.items.get(uid);
    if (item) this.requeue(item, undefined);
  }

  private due(item: Item, cause: WakeCause): void {
    item.causes.add(cause);
    const { step } = item;
    if (!step) this.start(item);
    // It queues again, further ahead.
    else if (!step.started && CAUSES.indexOf(cause) > step.priority) step.stop.abort();
  }

  private start(item: Item): void {
    const { uid, namespace, deletionTimestamp } = item.owner.metadata;
    const priority = Math.max(...[...item.causes].map((cause) => CAUSES.indexOf(cause)));
    const stop = new AbortController();
    const signal = allowManyListeners(stop.signal);
    const ended = this.workers
      .run({ signal, priority, tenant: deletionTimestamp ? undefined : namespace }, async (yieldWorker) => {
        step.started = true;
        const cause = causeOf(item.causes);
        item.causes.clear();
        if (cause === 'owner' || cause === 'timer') this.requeue(item, undefined);
        const afterMs = await this.handle(item.owner, signal, { cause, yieldWorker });
        // Repairs, however frequent, do not put off the next render.
        const sooner = afterMs !== undefined && performance.now() + afterMs < (item.requeue?.at ?? Infinity);
        if (sooner && !item.removed) this.requeue(item, afterMs);
      })
      .catch(() => undefined)
      .then(() => {
        item.step = undefined;
        if (!item.removed && item.causes.size > 0) this.start(item);
        else if (item.removed || !(item.requeue ?? item.throttle.held ?? this.keepsIdle(uid)))
          this.items.delete(uid);
      });
    const step = { stop, priority, started: false, ended };
    item.step = step;
  }

  private requeue(item: Item, afterMs: number | undefined): void {
    item.requeue?.cancel();
    item.requeue =
      afterMs === undefined
        ? undefined
        : { at: performance.now() + afterMs, cancel: startTimer(afterMs, () => this.due(item, 'timer')) };
  }
}
