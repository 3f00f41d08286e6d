import { setImmediate } from 'node:timers/promises';
import type { Api } from '../../kube/read-many.js';
import type { Stored } from '../../kube/resource.js';
import { identityOfChange } from '../reconcile/step/fights.js';
import type { Interests, LoopLink } from '../reconcile/api/loop-link.js';
import type { Outcome } from '../reconcile/api/outcome.js';
import { identifyOwner } from '../reconcile/owner/id.js';
import { retryPauseMs } from '../reconcile/step/retry-state.js';
import { WatchCache, type Told } from './cache/cache.js';
import { callReconcile } from './call-reconcile.js';
import { CatalogWatch } from './catalog-watch.js';
import type { Emit, LoopOptions } from './options.js';
import { OwnerQueue, type Turn } from './queue.js';

/** The queue, timers, backoff and watches that `createLoop` and `runController` share. */
export class Scheduler {
  readonly queue: OwnerQueue;
  private readonly cache: WatchCache;
  private readonly catalog: CatalogWatch;
  /** The owners whose last step failed or waits, with how often in a row `reconcile` has rejected. */
  private readonly unfinished = new Map<string, { failed: boolean; rejections: number }>();
  /** The failing owners that have had a step ahead of their backoff, since their timer last fired. */
  private readonly hurried = new Set<string>();

  /** `ownersAreCurrent` is given if a watch feeds the queue. Without one, an owner that needs no more steps is forgotten. */
  constructor(
    api: Api,
    private readonly options: LoopOptions,
    private readonly emit: Emit,
    private readonly ownersAreCurrent?: () => boolean,
  ) {
    this.queue = new OwnerQueue(
      options.concurrency ?? 8,
      (owner, signal, turn) => this.cache.during(() => this.step(owner, signal, turn)),
      (uid) => ownersAreCurrent !== undefined || this.cache.has(uid),
    );
    this.cache = new WatchCache(api, options.namespace ?? '', {
      wake: (uid, cause) => this.queue.wake(uid, cause),
      warn: (message) => emit({ type: 'warning', message }),
    });
    this.catalog = new CatalogWatch(api, (uid) => this.queue.wake(uid, 'watch'));
  }

  /**
   * For a new version of an owner that asks for nothing new. It may be the echo of a failed step's status write,
   * so it cuts each pause of a backoff short only once.
   */
  hurry(uid: string): void {
    if (this.hurried.has(uid)) return;
    if (this.unfinished.get(uid)?.failed) this.hurried.add(uid);
    this.queue.wake(uid, 'owner');
  }

  /** Resolves when the owner's last step has ended. */
  remove(uid: string): Promise<void> {
    this.follow(uid, []);
    this.unfinished.delete(uid);
    this.hurried.delete(uid);
    return this.queue.remove(uid);
  }

  async stop(): Promise<void> {
    await this.queue.stop();
    this.cache.stop();
    this.catalog.stop();
  }

  private async step(
    owner: Stored,
    signal: AbortSignal,
    { cause, yieldWorker }: Turn,
  ): Promise<number | undefined> {
    // Steps that make no request would otherwise keep the watches and the Lease waiting until all are done.
    await setImmediate();
    const { uid } = owner.metadata;
    const startedAt = performance.now();
    const told: Told[] = [];
    const link: LoopLink = {
      cause,
      yieldWorker,
      watchedOwner: this.ownersAreCurrent?.() ? owner : undefined,
      followsCatalog: this.catalog.isCurrent,
      cache: this.cache,
      watch: (interests, replies) => told.push({ interests, replies }),
    };
    const { outcome, rejected } = await callReconcile(this.options, owner, signal, link);
    this.emit({
      type: 'step',
      owner: identifyOwner(owner),
      outcome,
      durationMs: performance.now() - startedAt,
    });
    if (!this.queue.has(uid)) return undefined;

    const rejections = rejected ? (this.unfinished.get(uid)?.rejections ?? 0) + 1 : 0;
    const failed = outcome.error !== undefined;
    if (cause === 'timer' || !failed) this.hurried.delete(uid);
    const waits = outcome.conditions?.some(({ status }) => status !== 'True');
    if (rejected || ((failed || waits) && outcome.requeueAfterMs !== undefined))
      this.unfinished.set(uid, { failed, rejections });
    // The timer of a wait or a retry that is over would only cause a needless render.
    else if (this.unfinished.delete(uid)) this.queue.cancelTimer(uid);
    if (told.length > 0) this.follow(uid, told);
    else if (!rejected) this.follow(uid, [{ interests: membersIn(outcome, startedAt) }]);
    return rejected ? retryPauseMs(rejections) : outcome.requeueAfterMs;
  }

  private follow(uid: string, told: readonly Told[]): void {
    this.cache.follow(uid, told);
    this.catalog.set(uid, told.find(({ interests }) => interests.catalog !== undefined)?.interests.catalog);
  }
}

/** For a wrapper that does not pass `step` on: the outcome alone still says which members to watch. */
function membersIn({ changes = [] }: Partial<Outcome>, readAt: number): Interests {
  const objects = changes
    .filter(({ action }) => action !== 'deleted' && action !== 'released')
    .map(
      (change) =>
        ({ ...identityOfChange(change), role: change.reason === 'not-ready' ? 'health' : 'member' }) as const,
    );
  return { objects, readAt };
}
