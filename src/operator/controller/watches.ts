import type { Api } from '../../kube/read-many.js';
import type { Interest, Interests } from '../reconcile/api/loop-link.js';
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
    return objects.every((interest) =>
      this.scopesOf(interest).some((scope) =>
        this.kinds.get(keyFor(interest, scope))?.unchanged(interest, readAt),
      ),
    );
  }

  stop(): void {
    for (const kind of this.kinds.values()) kind.stop();
  }

  /** The namespaces whose watch may follow an interest. The first that is watched does, or else the last. */
  private scopesOf(interest: Interest): string[] {
    const { namespace } = interest;
    const local = interest.role !== 'list' && interest.local;
    if (!this.namespace) return local ? ['', namespace] : [''];
    // A loop that is confined to one namespace still follows its ledgers in another.
    return interest.role === 'proof' || !namespace || namespace === this.namespace ? [namespace] : [];
  }

  private watchFor(interest: Interest): KindWatch | undefined {
    const scopes = this.scopesOf(interest);
    const namespace = scopes.find((scope) => this.kinds.has(keyFor(interest, scope))) ?? scopes.at(-1);
    if (namespace === undefined) return undefined;
    const { group, kind } = interest;
    const key = keyFor(interest, namespace);
    const watch = this.kinds.get(key) ?? new KindWatch(this.api, { group, kind, namespace }, this.listener);
    this.kinds.set(key, watch);
    return watch;
  }

  private drop(interest: Interest): void {
    for (const key of this.scopesOf(interest).map((scope) => keyFor(interest, scope))) {
      const watch = this.kinds.get(key);
      watch?.delete(interest);
      if (!watch?.isEmpty) continue;
      watch.stop();
      this.kinds.delete(key);
    }
  }
}

const keyFor = ({ group, kind }: Interest, namespace: string): string => `${group}/${kind}/${namespace}`;
