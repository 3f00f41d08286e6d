import type { Api } from '../../../kube/read-many.js';
import type { Page, Query } from '../../../kube/reader.js';
import type { Metadata } from '../../../kube/resource.js';
import { allowManyListeners, startTimer } from '../../../kube/signals.js';
import { watch, type ChangeType } from '../../../kube/watch.js';
import { SHARED_MARKS } from '../../../manifest/annotations.js';
import { messageOf } from '../../../manifest/errors.js';
import type { Identity } from '../../../manifest/identity.js';
import type { ObjectInterest, Reply } from '../../reconcile/api/loop-link.js';
import { revisionOf } from '../../reconcile/api/revision.js';
import type { WakeCause } from '../queue.js';
import { StreamHealth } from '../stream-health.js';
import type { WholeObjects } from './whole-objects.js';
import { Followers } from './followers.js';
import { Selections } from './selections.js';
import { metadataOf, nameIn, Store, withReader, type Known } from './store.js';

export interface WatchListener {
  wake: (uid: string, cause: WakeCause) => void;
  warn: (message: string) => void;
}

/** A kind in one namespace, or with an empty one in all. */
export interface WatchScope {
  group: string;
  kind: string;
  namespace: string;
}

/** Steps wait for a list only while its pages keep coming. */
const PAGE_WAIT_MS = 5000;

/** A metadata watch on one kind, the objects that it has shown, and who follows them. */
export class KindWatch {
  readonly store: Store;
  readonly selections: Selections;
  /** Resolves when the first list has ended, has failed or is stuck. */
  readonly started: Promise<void>;
  hasFailed: boolean = false;
  /** When a step last asked for it, on the monotonic clock. */
  usedAt: number = -Infinity;
  private readonly followers: Followers;
  private readonly health = new StreamHealth();
  private readonly stopper = new AbortController();
  private endStart: () => void = () => undefined;
  private cancelWait: () => void = () => undefined;

  constructor(
    api: Api,
    private readonly scope: WatchScope,
    private readonly wholeObjects: WholeObjects,
    listener: WatchListener,
    private readonly oldestStepAt: () => number,
  ) {
    this.followers = new Followers(listener.wake);
    this.selections = new Selections(listener.wake);
    this.store = new Store(this.followers.byObject);
    this.started = new Promise((resolve) => {
      this.endStart = () => {
        this.cancelWait();
        resolve();
      };
    });
    this.waitForPage();
    const client = api.client.with({ signal: allowManyListeners(this.stopper.signal) });
    void watch(
      { ...api, client },
      {
        ...{ ...scope, depth: 'metadata', onStream: this.health.onStream },
        list: (query) => this.store.fill(this.pages({ ...api, client }, query)),
        onSync: () => this.resync(),
        onChange: ({ metadata }, _, change) => this.change(metadata, change),
        onError: (error) => {
          this.hasFailed = true;
          this.endStart();
          if (this.wakesAnyone()) listener.warn(`cannot watch ${scope.kind}: ${messageOf(error)}`);
        },
      },
    );
  }

  /** The one rule: it has been listed, and its events have come without a known gap since. */
  get isTrusted(): boolean {
    return this.store.isFilled && this.health.isCurrent;
  }

  get isFollowed(): boolean {
    return this.followers.byObject.size > 0 || !this.selections.isEmpty;
  }

  /** `reply` is the last that the step had from the server about the object. */
  follow(interest: ObjectInterest, uid: string, reply: Reply | undefined, askedAt: number): void {
    const { store, followers } = this;
    const key = nameIn(interest);
    const [previous, wasFollowed] = [store.get(key), followers.byObject.has(key)];
    followers.add(interest, uid);
    // The event of this version will be no news to the store, so the other owners hear of it now.
    if (reply && store.noteReply(key, reply.object?.metadata, askedAt) && wasFollowed)
      this.announce(key, previous, uid);

    const known = store.get(key);
    if (known && reply) known.readers = withReader(known.readers, reply.account);
    if (
      reply?.object &&
      reply.depth === 'whole' &&
      known?.resourceVersion === reply.object.metadata.resourceVersion
    )
      this.wholeObjects.set(reply.ref, reply.object, reply.account);
    if (store.isFilled && (!wasFollowed || (known && interest.seen))) followers.compare(interest, uid, known);
  }

  unfollow(interest: ObjectInterest): void {
    this.followers.delete(interest);
    this.store.release(nameIn(interest));
  }

  follows(object: Identity): boolean {
    return this.followers.byObject.has(nameIn(object));
  }

  stop(): void {
    this.stopper.abort();
    this.followers.stop();
    this.endStart();
  }

  private waitForPage(): void {
    this.cancelWait();
    this.cancelWait = startTimer(PAGE_WAIT_MS, this.endStart);
  }

  private async *pages({ client }: Api, query: Query): AsyncGenerator<Page> {
    for await (const page of client.reader.pages(query)) {
      this.waitForPage();
      yield page;
    }
  }

  /** Without a watch on a ledger or an account, a resync merely reads it. */
  private wakesAnyone(): boolean {
    const wakes = (interests: Map<ObjectInterest, string>): boolean =>
      [...interests.keys()].some(({ role }) => role !== 'proof');
    return !this.selections.isEmpty || [...this.followers.byObject.values()].some(wakes);
  }

  private resync(): void {
    this.hasFailed = false;
    this.endStart();
    this.selections.noteChange();
    for (const [key, interests] of this.followers.byObject)
      for (const [interest, uid] of interests) this.followers.compare(interest, uid, this.store.get(key));
    this.store.forgetBefore(this.oldestStepAt());
  }

  private change(metadata: Metadata, change: ChangeType): void {
    const key = nameIn(metadata);
    const previous = this.store.get(key);
    this.selections.noteChange(metadata);
    if (this.store.noteEvent(metadata, change)) this.announce(key, previous);
    if (change === 'DELETED') this.wholeObjects.delete(this.identityOf(metadata));
    this.store.forgetBefore(this.oldestStepAt());
  }

  /** Tells the owners that follow an object of its new version, but for the one that has brought it. */
  private announce(key: string, previous: Known | undefined, except?: string): void {
    if (!this.followers.byObject.has(key)) return;
    const known = this.store.get(key);
    const [before, after] = [previous, known].map((one) => one && metadataOf(one));
    // One holder's arrival must not cost a step, or a read, for each of the others.
    const quiet = before && after && onlyHoldersDiffer(before, after);
    if (quiet) this.wholeObjects.carryOver(this.identityOf(after), before.resourceVersion, after);
    this.followers.tell(
      key,
      known,
      previous,
      ({ role }, uid) => uid !== except && !(quiet && role === 'health'),
    );
  }

  private identityOf({ namespace = '', name }: Metadata): Identity {
    return { ...this.scope, namespace, name };
  }
}

function onlyHoldersDiffer(before: Metadata, after: Metadata): boolean {
  const marksDiffer = SHARED_MARKS.some((mark) => before.annotations?.[mark] !== after.annotations?.[mark]);
  return (
    marksDiffer &&
    before.generation === after.generation &&
    revisionOf(before).ours === revisionOf(after).ours
  );
}
