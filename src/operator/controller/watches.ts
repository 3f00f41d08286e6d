import type { Api } from '../../kube/read-many.js';
import type { Interest, Interests } from '../reconcile/loop-link.js';
import { KindWatch, type WatchListener } from './kind-watch.js';

/** One watch for each kind that any owner has an interest in. */
export class Watches {
  private readonly kinds = new Map<string, KindWatch>();
  private readonly owners = new Map<string, readonly Interests[]>();

  constructor(
    private readonly api: Api,
    /** Empty for all. */
    private readonly namespace: string,
    private readonly listener: WatchListener,
  ) {}

  has(uid: string): boolean {
    return this.owners.has(uid);
  }

  /** Replaces an owner's interests. */
  set(uid: string, all: readonly Interests[]): void {
    const before = this.owners.get(uid) ?? [];
    if (all.some(({ objects }) => objects.length > 0)) this.owners.set(uid, all);
    else this.owners.delete(uid);

    // The new ones come first, so that an object in both is followed without a gap.
    for (const { objects, readAt } of all.filter((interests) => !before.includes(interests)))
      for (const interest of objects) this.watchFor(interest)?.add(interest, uid, readAt);
    const kept = new Set(all.flatMap(({ objects }) => objects));
    for (const { objects } of before.filter((interests) => !all.includes(interests)))
      for (const interest of objects) if (!kept.has(interest)) this.drop(interest);
  }

  unchanged({ objects, readAt }: Interests): boolean {
    return objects.every((interest) => this.kinds.get(this.keyOf(interest))?.unchanged(interest, readAt));
  }

  stop(): void {
    for (const kind of this.kinds.values()) kind.stop();
  }

  /** A loop that is confined to one namespace still follows its ledgers in another. */
  private scopeOf({ namespace }: Interest): string {
    return this.namespace && namespace;
  }

  private keyOf(interest: Interest): string {
    return `${interest.group}/${interest.kind}/${this.scopeOf(interest)}`;
  }

  private watchFor(interest: Interest): KindWatch | undefined {
    const namespace = this.scopeOf(interest);
    if (namespace && namespace !== this.namespace && interest.role !== 'proof') return undefined;
    const { group, kind } = interest;
    const watch =
      this.kinds.get(this.keyOf(interest)) ??
      new KindWatch(this.api, { group, kind, namespace }, this.listener);
    this.kinds.set(this.keyOf(interest), watch);
    return watch;
  }

  private drop(interest: Interest): void {
    const watch = this.kinds.get(this.keyOf(interest));
    watch?.delete(interest);
    if (!watch?.isEmpty) return;
    watch.stop();
    this.kinds.delete(this.keyOf(interest));
  }
}
