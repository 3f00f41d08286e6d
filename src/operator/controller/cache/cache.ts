import type { Api } from '../../../kube/read-many.js';
import type { Depth, Query } from '../../../kube/reader.js';
import { CONFIG_MAPS, refTo, type Endpoint, type Ref, type Stored } from '../../../kube/resource.js';
import { allowManyListeners, withDeadline } from '../../../kube/signals.js';
import { LEDGER_LABEL } from '../../../ledger/format.js';
import type { Identity } from '../../../manifest/identity.js';
import type { Answer, Cache, Interest, Interests, Replies } from '../../reconcile/api/loop-link.js';
import { WholeObjects } from './whole-objects.js';
import { KindWatch, type WatchScope, type WatchListener } from './kind-watch.js';
import { metadataOf, nameIn, withReader } from './store.js';

/** What a step says to follow, with what it has read and written. */
export interface Told {
  interests: Interests;
  replies?: Replies;
}

const LEDGERS_TIMEOUT_MS = 30_000;

/** One watch for each kind that any owner has an interest in, and what those watches and the steps have seen. */
export class WatchCache implements Cache {
  readonly startedAt: number = performance.now();
  private readonly kinds = new Map<string, KindWatch>();
  private readonly wholeObjects = new WholeObjects();
  private readonly owners = new Map<string, readonly Interests[]>();
  /** By namespace. */
  private readonly ledgerLists = new Map<string, Promise<void>>();
  /** Those under way, the oldest first. */
  private readonly steps = new Set<{ startedAt: number }>();
  private readonly stopper = new AbortController();

  constructor(
    private readonly api: Api,
    /** Empty for all. */
    private readonly namespace: string,
    private readonly listener: WatchListener,
  ) {
    allowManyListeners(this.stopper.signal);
  }

  /** Runs a step. Whatever has changed meanwhile is remembered until it has said what it follows. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    const step = { startedAt: performance.now() };
    this.steps.add(step);
    try {
      return await work();
    } finally {
      this.steps.delete(step);
      this.tidy();
    }
  }

  async fill(objects: Iterable<Identity>): Promise<void> {
    const watches = new Set([...objects].flatMap((object) => this.use({ ...object, role: 'member' }) ?? []));
    for (const { started } of watches) await started;
  }

  async fillLedgers(namespace: string): Promise<void> {
    const watch = this.use({ ...refTo(CONFIG_MAPS, namespace, ''), role: 'proof', local: true });
    const listing = this.ledgerLists.get(namespace) ?? this.listLedgers(namespace);
    this.ledgerLists.set(namespace, listing);
    await Promise.all([watch?.started, listing]);
  }

  get(ref: Ref, depth: Depth, account: string | undefined): Answer | undefined {
    const known = this.trusted(ref)?.store.get(nameIn(ref));
    if (!known || (account !== undefined && !known.readers?.includes(account))) return undefined;
    if (known.gone) return { object: undefined };
    if (depth === 'whole') {
      const object = this.wholeObjects.get(ref, known.resourceVersion, account);
      return object && { object };
    }
    const metadata = metadataOf(known);
    return metadata && { object: { metadata } };
  }

  list({ endpoint, namespace, depth, ...query }: Query, account: string | undefined): Stored[] | undefined {
    const selected = this.trusted({ ...endpoint, namespace })?.selections.get(
      { namespace, selector: query.labelSelector },
      account,
    );
    if (!selected || query.fieldSelector !== undefined) return undefined;
    const items = selected.flatMap(({ namespace = '', name, resourceVersion }) => {
      const object = this.get(refTo(endpoint, namespace, name), depth, account)?.object;
      return object?.metadata.resourceVersion === resourceVersion ? [object] : [];
    });
    return items.length === selected.length ? items : undefined;
  }

  hides(object: Identity, account: string): boolean {
    const known = this.trusted(object)?.store.get(nameIn(object));
    return known !== undefined && !known.readers?.includes(account);
  }

  allow(object: Identity, account: string): void {
    const known = this.trusted(object)?.store.get(nameIn(object));
    if (known) known.readers = withReader(known.readers, account);
  }

  count({ group, kind }: Endpoint, namespace: string): number | undefined {
    const watch = this.kinds.get(keyOf({ group, kind, namespace: this.namespace }));
    const isWatched = !watch?.hasFailed && (this.namespace || namespace) === namespace;
    return isWatched ? (watch?.store.countIn(namespace) ?? 0) : undefined;
  }

  has(uid: string): boolean {
    return this.owners.has(uid);
  }

  /** Replaces an owner's interests, and wakes it if any of them has changed since its step read it. */
  follow(uid: string, told: readonly Told[]): void {
    const before = this.owners.get(uid) ?? [];
    const all = told.map(({ interests }) => interests);
    if (all.some(({ objects }) => objects.length > 0)) this.owners.set(uid, all);
    else this.owners.delete(uid);

    // The new ones come first, so that an object in both is followed without a gap.
    for (const { interests, replies } of told.filter(({ interests }) => !before.includes(interests))) {
      const { objects, readAt } = interests;
      for (const interest of objects) {
        const watch = this.watchFor(interest);
        if (interest.role === 'list') watch?.selections.add(interest, uid, replies?.toList(interest), readAt);
        else watch?.follow(interest, uid, replies?.about(interest), readAt);
      }
    }
    const kept = new Set(all.flatMap(({ objects }) => objects));
    for (const { objects } of before.filter((interests) => !all.includes(interests)))
      for (const interest of objects) if (!kept.has(interest)) this.drop(interest);
    if (told.length === 0) this.tidy();
  }

  stop(): void {
    this.stopper.abort();
    for (const kind of this.kinds.values()) kind.stop();
  }

  /** After a restart, this spares each owner the read of its own ledger. */
  private listLedgers(namespace: string): Promise<void> {
    const query = { endpoint: CONFIG_MAPS, namespace, labelSelector: LEDGER_LABEL, limit: 250 };
    return withDeadline({ timeoutMs: LEDGERS_TIMEOUT_MS, parent: this.stopper.signal }, async (signal) => {
      const { reader } = this.api.client.with({ signal });
      for await (const { items } of reader.pages({ ...query, depth: 'whole' }))
        for (const item of items)
          this.wholeObjects.set(refTo(CONFIG_MAPS, namespace, item.metadata.name), item, undefined);
    }).catch(() => undefined);
  }

  private trusted({ group, kind, namespace }: WatchScope): KindWatch | undefined {
    const wide = this.kinds.get(keyOf({ group, kind, namespace: '' }));
    const watch = wide?.isTrusted ? wide : this.kinds.get(keyOf({ group, kind, namespace }));
    return watch?.isTrusted ? watch : undefined;
  }

  /** The namespaces whose watch may follow an interest. The first that is watched does, or else the last. */
  private namespacesOf(interest: Interest): string[] {
    const { namespace } = interest;
    const local = interest.role !== 'list' && interest.local;
    if (!this.namespace) return local ? ['', namespace] : [''];
    // A loop that is confined to one namespace still follows its ledgers in another.
    return interest.role === 'proof' || !namespace || namespace === this.namespace ? [namespace] : [];
  }

  private watchFor(interest: Interest): KindWatch | undefined {
    const { group, kind } = interest;
    const scopes = this.namespacesOf(interest).map((namespace) => ({ group, kind, namespace }));
    const scope = scopes.find((one) => this.kinds.has(keyOf(one))) ?? scopes.at(-1);
    if (!scope || this.stopper.signal.aborted) return undefined;
    const watch =
      this.kinds.get(keyOf(scope)) ??
      new KindWatch(this.api, scope, this.wholeObjects, this.listener, () => this.oldestStepAt());
    this.kinds.set(keyOf(scope), watch);
    return watch;
  }

  /** A watch that nobody follows yet runs until the steps that are under way have ended. */
  private use(interest: Interest): KindWatch | undefined {
    const watch = this.watchFor(interest);
    if (watch) watch.usedAt = performance.now();
    return watch;
  }

  private drop(interest: Interest): void {
    const { group, kind } = interest;
    const watches = this.namespacesOf(interest).map((namespace) =>
      this.kinds.get(keyOf({ group, kind, namespace })),
    );
    for (const watch of watches) {
      if (interest.role === 'list') watch?.selections.delete(interest);
      else watch?.unfollow(interest);
    }
    if (interest.role !== 'list' && !watches.some((watch) => watch?.follows(interest)))
      this.wholeObjects.delete(interest);
  }

  private oldestStepAt(): number {
    const [oldest] = this.steps;
    return oldest?.startedAt ?? Infinity;
  }

  private tidy(): void {
    const oldestStepAt = this.oldestStepAt();
    for (const [key, watch] of this.kinds) {
      watch.store.forgetBefore(oldestStepAt);
      if (watch.isFollowed || watch.usedAt >= oldestStepAt) continue;
      watch.stop();
      this.kinds.delete(key);
    }
  }
}

const keyOf = ({ group, kind, namespace }: WatchScope): string => `${group}/${kind}/${namespace}`;
