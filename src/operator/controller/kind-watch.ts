import type { Api } from '../../kube/read-many.js';
import type { Stored } from '../../kube/resource.js';
import { allowManyListeners, startTimer } from '../../kube/signals.js';
import { watch } from '../../kube/watch.js';
import { messageOf } from '../../manifest/errors.js';
import type { Interest, ListInterest, ObjectInterest } from '../reconcile/api/loop-link.js';
import { revisionOf, type Revision } from '../reconcile/api/revision.js';
import { mayMatch } from './label-selector.js';
import type { WakeCause } from './queue.js';
import { StreamHealth } from './stream-health.js';

export interface WatchListener {
  wake(uid: string, cause: WakeCause): void;
  warn(message: string): void;
}

/** One object, or the objects of one `list`. */
interface Followed<I extends Interest> {
  /** With the UID of the owner that has each. */
  interests: Map<I, string>;
  /** When following began, and when the last event came, on the monotonic clock. */
  since: number;
  changedAt: number;
  /** As the last event showed it. */
  latest?: Revision;
}

const isGone = ({ resourceVersion }: Revision): boolean => resourceVersion === '';

/** What a change from `before` to `after` means to an owner. Undefined if nothing. */
function causeFor(
  { role, applied }: ObjectInterest,
  before: Revision | undefined,
  after: Revision,
): WakeCause | undefined {
  // A ledger's deletion must not go unnoticed. Any other change to a proof only ends the trust in the cache.
  if (role === 'proof') return isGone(after) && !(before && isGone(before)) ? 'watch' : undefined;
  if (before?.ours !== after.ours) {
    if (after.ours !== applied?.ours) return 'watch';
    // The step's own write is no drift, so looking at it must not go ahead of other owners' work.
    return role === 'health' ? 'status' : 'recheck';
  }
  if (role === 'member' || before.resourceVersion === after.resourceVersion) return undefined;
  return role === 'health' ? 'status' : 'watch';
}

/** A metadata watch on one kind. It keeps nothing of an object that no owner has an interest in. */
export class KindWatch {
  private readonly objects = new Map<string, Followed<ObjectInterest>>();
  private readonly lists = new Map<string, Followed<ListInterest>>();
  private readonly paused = new Map<Interest, () => void>();
  /** Those that an event has contradicted. A later event, which may be a replay, does not undo that. */
  private readonly outdated = new WeakSet<Interest>();
  private readonly health = new StreamHealth();
  private readonly stopper = new AbortController();
  private syncedAt: number = Infinity;

  constructor(
    api: Api,
    { group, kind, namespace }: { group: string; kind: string; namespace: string },
    private readonly listener: WatchListener,
  ) {
    const client = api.client.with({ signal: allowManyListeners(this.stopper.signal) });
    void watch(
      { ...api, client },
      {
        ...{ group, kind, namespace, depth: 'metadata', onStream: this.health.onStream },
        onSync: () => this.resync(),
        onChange: (object, gone) => this.change(object, gone),
        onError: (error) => {
          // Without a proof, a resync merely reads the cluster.
          if (this.wakers().length > 0) listener.warn(`cannot watch ${kind}: ${messageOf(error)}`);
        },
      },
    );
  }

  get isEmpty(): boolean {
    return this.objects.size + this.lists.size === 0;
  }

  /** Wakes the owner if the object has changed since `readAt`, or may have. */
  add(interest: Interest, uid: string, readAt: number): void {
    const [all, key] = this.placeOf(interest);
    const followed = all.get(key) ?? {
      interests: new Map<Interest, string>(),
      since: performance.now(),
      changedAt: -Infinity,
    };
    all.set(key, followed);
    followed.interests.set(interest, uid);
    const { since, changedAt, latest } = followed;
    if (since > readAt && interest.role !== 'proof') this.listener.wake(uid, 'recheck');
    else if (changedAt > readAt && latest && interest.role !== 'list' && interest.seen)
      this.wake(interest, uid, causeFor(interest, interest.seen, latest));
  }

  delete(interest: Interest): void {
    const [all, key] = this.placeOf(interest);
    all.get(key)?.interests.delete(interest);
    if (all.get(key)?.interests.size === 0) all.delete(key);
    this.paused.get(interest)?.();
    this.paused.delete(interest);
  }

  /** Whether the watch has followed the object since before `readAt` without a gap, and shows it as it was read. */
  unchanged(interest: Interest, readAt: number): boolean {
    const [all, key] = this.placeOf(interest);
    const followed = all.get(key);
    if (!followed || !this.health.isCurrent || Math.max(followed.since, this.syncedAt) > readAt) return false;
    if (interest.role === 'list') return followed.changedAt < readAt;
    const { seen, role } = interest;
    if (role !== 'proof') return seen !== undefined && !this.outdated.has(interest);
    // The events of the last step's own writes to its ledger may arrive after this step has read it.
    return seen !== undefined && seen.resourceVersion === (followed.latest ?? seen).resourceVersion;
  }

  stop(): void {
    this.stopper.abort();
    for (const cancel of this.paused.values()) cancel();
  }

  private placeOf(interest: Interest): [Map<string, Followed<Interest>>, string] {
    return interest.role === 'list'
      ? [this.lists, `${interest.namespace}/${interest.selector ?? ''}`]
      : [this.objects, `${interest.namespace}/${interest.name}`];
  }

  private wakers(): string[] {
    return [...this.objects.values(), ...this.lists.values()].flatMap(({ interests }: Followed<Interest>) =>
      [...interests].flatMap(([{ role }, uid]) => (role === 'proof' ? [] : [uid])),
    );
  }

  private resync(): void {
    this.syncedAt = performance.now();
    for (const followed of this.objects.values()) followed.latest = undefined;
    for (const uid of new Set(this.wakers())) this.listener.wake(uid, 'recheck');
  }

  private change({ metadata }: Stored, gone: boolean): void {
    const { namespace = '', name, labels } = metadata;
    for (const list of this.lists.values()) {
      for (const [interest, uid] of list.interests) {
        if ((interest.namespace || namespace) !== namespace || !mayMatch(interest.selector, labels)) break;
        list.changedAt = performance.now();
        this.listener.wake(uid, 'watch');
      }
    }
    const followed = this.objects.get(`${namespace}/${name}`);
    if (!followed) return;
    const [previous, latest] = [followed.latest, revisionOf(gone ? undefined : metadata)];
    Object.assign(followed, { latest, changedAt: performance.now() });
    for (const [interest, uid] of followed.interests)
      this.wake(interest, uid, causeFor(interest, interest.seen ?? previous, latest));
  }

  private wake(interest: ObjectInterest, uid: string, cause: WakeCause | undefined): void {
    if (!cause || this.paused.has(interest)) return;
    this.outdated.add(interest);
    const pauseMs = (interest.pausedUntil ?? 0) - performance.now();
    if (pauseMs <= 0) {
      this.listener.wake(uid, cause);
      return;
    }
    const cancel = startTimer(pauseMs, () => {
      this.paused.delete(interest);
      this.listener.wake(uid, 'watch');
    });
    this.paused.set(interest, cancel);
  }
}
