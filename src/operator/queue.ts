import type { Stored } from '../kube/resource.js';
import { startTimer, allowManyListeners } from '../kube/signals.js';
import { responseTo } from './intent.js';
import type { Loop } from './outcome.js';
import { Workers } from './workers.js';

/** Why a step is due, the least urgent first. A `recheck` covers what a watch may have missed. */
const CAUSES = ['recheck', 'timer', 'owner', 'watch', 'deletion'] as const;
export type Cause = (typeof CAUSES)[number];

// Watches may wake an owner this many times at once, and then once a second: another controller may fight back.
const BURST = 20;
const WAKE_MS = 1000;

interface Item {
  owner: Stored;
  causes: Set<Cause>;
  step?: { stop: AbortController; priority: number; started: boolean; ended: Promise<void> };
  requeue?: { at: number; timer: () => void };
  throttle: { freeAt: number; timer?: () => void };
  removed?: boolean;
}

/** Gives the milliseconds until the next step. It rejects only if its signal aborts. */
export type Handler = (owner: Stored, signal: AbortSignal, loop: Loop) => Promise<number | undefined>;

/** The owners by UID, each with at most one step under way. */
export class Queue {
  private readonly items = new Map<string, Item>();
  private readonly workers: Workers;

  constructor(
    concurrency: number,
    private readonly handle: Handler,
  ) {
    this.workers = new Workers(concurrency);
  }

  /** Takes note of a version of an owner. `cause` is for one that is new here. */
  set({ metadata: { managedFields, ...metadata }, ...fields }: Stored, cause: Cause): void {
    const owner = { ...fields, metadata };
    const known = this.items.get(metadata.uid);
    const response = known && !known.removed ? responseTo(known.owner, owner) : 'step';
    const item: Item = known ?? { owner, causes: new Set(), throttle: { freeAt: -Infinity } };
    this.items.set(metadata.uid, Object.assign(item, { owner, removed: false }));
    if (response === 'restart') item.step?.stop.abort(new Error('the owner has changed'));
    if (response !== 'none')
      this.due(item, metadata.deletionTimestamp ? 'deletion' : known ? 'owner' : cause);
  }

  /** Resolves when its last step has ended. */
  async remove(uid: string): Promise<void> {
    const item = this.items.get(uid);
    if (!item) return;
    item.removed = true;
    item.requeue?.timer();
    item.throttle.timer?.();
    item.throttle = { freeAt: -Infinity };
    // A dying owner is most often gone because its step has let it go, and that step has yet to report.
    const finishing = item.step?.started && item.owner.metadata.deletionTimestamp;
    if (!finishing) item.step?.stop.abort(new Error('the owner is gone'));
    if (item.step) await item.step.ended;
    else this.items.delete(uid);
  }

  async stop(): Promise<void> {
    for (const { step } of this.items.values()) step?.stop.abort(new Error('the controller is stopping'));
    await Promise.all([...this.items.keys()].map((uid) => this.remove(uid)));
  }

  wake(uid: string, cause: 'watch' | 'recheck'): void {
    const item = this.items.get(uid);
    if (!item || item.removed || item.throttle.timer || item.causes.has(cause)) return;
    const { throttle } = item;
    const now = performance.now();
    throttle.freeAt = Math.max(throttle.freeAt, now - BURST * WAKE_MS) + WAKE_MS;
    if (throttle.freeAt <= now) {
      this.due(item, cause);
      return;
    }
    throttle.timer = startTimer(throttle.freeAt - now, () => {
      throttle.timer = undefined;
      this.due(item, cause);
    });
  }

  private due(item: Item, cause: Cause): void {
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
    const claim = {
      signal: allowManyListeners(stop.signal),
      priority,
      tenant: deletionTimestamp ? undefined : namespace,
    };
    const ended = this.workers
      .run(claim, async (aside) => {
        step.started = true;
        const watched = [...item.causes].every((cause) => cause === 'watch' || cause === 'recheck');
        item.causes.clear();
        if (!watched) this.requeue(item, undefined);
        const afterMs = await this.handle(item.owner, stop.signal, { watched, aside });
        // Repairs, however frequent, do not put off the next render.
        const sooner = afterMs !== undefined && performance.now() + afterMs < (item.requeue?.at ?? Infinity);
        if (sooner && !item.removed) this.requeue(item, afterMs);
      })
      .catch(() => undefined)
      .then(() => {
        item.step = undefined;
        if (item.removed) this.items.delete(uid);
        else if (item.causes.size > 0) this.start(item);
      });
    const step = { stop, priority, started: false, ended };
    item.step = step;
  }

  private requeue(item: Item, afterMs: number | undefined): void {
    item.requeue?.timer();
    item.requeue =
      afterMs === undefined
        ? undefined
        : { at: performance.now() + afterMs, timer: startTimer(afterMs, () => this.due(item, 'timer')) };
  }
}
