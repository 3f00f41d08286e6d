import { isOlder } from '../../../kube/watch.js';
import type { Metadata } from '../../../kube/resource.js';
import { LEDGER_LABEL } from '../../../ledger/format.js';
import { LAST_APPLIED, OWNER_MARK } from '../../../manifest/annotations.js';

/** The newest that is known of one object. */
export interface Known {
  /** Of the object, or of the event or list that showed it gone. */
  resourceVersion: string;
  gone: boolean;
  /** As JSON, which takes a third of the memory. Absent if it is gone, or is nobody's concern. */
  metadata: string | undefined;
  /** It is a member or a ledger of some inventory. */
  belongs: boolean;
  /** When this was learnt, on the monotonic clock. */
  at: number;
  /** The impersonated accounts that may read it. */
  readers: readonly string[] | undefined;
}

export const nameIn = ({ namespace = '', name }: { namespace?: string; name: string }): string =>
  `${namespace}/${name}`;

export const withReader = (
  readers: readonly string[] | undefined,
  account: string | undefined,
): readonly string[] | undefined =>
  account === undefined || readers?.includes(account) ? readers : [...(readers ?? []), account];

/**
 * The objects of one kind that belong to an inventory, or that an owner follows, by namespace and name. Of any
 * other it holds only the version, and only until the steps that may have read an older one have ended.
 */
export class Store {
  private objects = new Map<string, Known>();
  /** Those to forget, with the time since when, the oldest first. */
  private readonly passing = new Map<string, number>();
  private counts = new Map<string, number>();
  private listed: { at: number; resourceVersion: string } | undefined;

  constructor(private readonly followed: ReadonlyMap<string, unknown>) {}

  get isFilled(): boolean {
    return this.listed !== undefined;
  }

  get(key: string): Known | undefined {
    return this.objects.get(key);
  }

  /** Of all objects in a namespace. An event that was lost leaves it a little off. */
  countIn(namespace: string): number {
    return this.counts.get(namespace) ?? 0;
  }

  /** Replaces all that is known with a list. */
  async fill(
    pages: AsyncIterable<{ items: { metadata: Metadata }[]; resourceVersion: string }>,
  ): Promise<string> {
    const startedAt = performance.now();
    const [objects, counts] = [new Map<string, Known>(), new Map<string, number>()];
    let resourceVersion = '';
    for await (const page of pages) {
      ({ resourceVersion } = page);
      for (const { metadata } of page.items) {
        const [key, { namespace = '' }] = [nameIn(metadata), metadata];
        objects.set(key, this.knownFrom(key, metadata));
        counts.set(namespace, (counts.get(namespace) ?? 0) + 1);
      }
    }
    // A step may have written meanwhile. A higher version from before the list means that etcd was restored.
    for (const [key, known] of this.objects) {
      const isNewer = known.at > startedAt && isOlder(resourceVersion, known.resourceVersion);
      if (isNewer || (!known.gone && known.resourceVersion === objects.get(key)?.resourceVersion))
        objects.set(key, known);
    }
    for (const key of this.followed.keys())
      if (!objects.has(key)) objects.set(key, this.goneAt(key, resourceVersion));

    const at = performance.now();
    [this.objects, this.counts, this.listed] = [objects, counts, { at, resourceVersion }];
    for (const [key, known] of objects) {
      known.at = at;
      this.release(key);
    }
    return resourceVersion;
  }

  /** False if the reply to a step's request has already told this, or something newer. */
  noteEvent(metadata: Metadata, type: 'ADDED' | 'MODIFIED' | 'DELETED'): boolean {
    const { namespace = '', resourceVersion } = metadata;
    const count = this.countIn(namespace) + { ADDED: 1, MODIFIED: 0, DELETED: -1 }[type];
    if (count > 0) this.counts.set(namespace, count);
    else this.counts.delete(namespace);

    const key = nameIn(metadata);
    const [known, gone] = [this.objects.get(key), type === 'DELETED'];
    if (known && isOlder(resourceVersion, known.resourceVersion)) return false;
    if (known?.resourceVersion === resourceVersion && known.gone === gone) return false;
    this.objects.set(key, gone ? this.goneAt(key, resourceVersion) : this.knownFrom(key, metadata));
    this.release(key);
    return true;
  }

  /**
   * Takes the reply to a request that was sent after `askedAt`, unless something newer has been heard since.
   * True if that changes the object's version.
   */
  noteReply(key: string, metadata: Metadata | undefined, askedAt: number): boolean {
    const { listed } = this;
    const known =
      this.objects.get(key) ??
      (listed && askedAt < listed.at ? this.goneAt(key, listed.resourceVersion) : undefined);
    if (known) this.objects.set(key, known);
    const same = known?.gone ? !metadata : known && known.resourceVersion === metadata?.resourceVersion;
    if (known && same) {
      if (metadata) known.metadata ??= textOf(metadata);
      return false;
    }
    const isNews =
      !known || known.at < askedAt || (metadata && isOlder(known.resourceVersion, metadata.resourceVersion));
    if (isNews)
      this.objects.set(
        key,
        metadata ? this.knownFrom(key, metadata) : this.goneAt(key, known?.resourceVersion ?? '0'),
      );
    return isNews === true;
  }

  /** Has the object forgotten in due course, if it is nobody's concern. */
  release(key: string): void {
    if (this.isKept(key)) return;
    this.passing.delete(key);
    this.passing.set(key, performance.now());
  }

  /** `time` is the start of the oldest step that is under way. */
  forgetBefore(time: number): void {
    for (const [key, since] of this.passing) {
      if (since >= time) return;
      this.passing.delete(key);
      if (!this.isKept(key)) this.objects.delete(key);
    }
  }

  private isKept(key: string): boolean {
    return this.objects.get(key)?.belongs === true || this.followed.has(key);
  }

  private knownFrom(key: string, metadata: Metadata): Known {
    const belongs = (metadata.annotations?.[OWNER_MARK] ?? metadata.labels?.[LEDGER_LABEL]) !== undefined;
    return {
      resourceVersion: metadata.resourceVersion,
      gone: false,
      metadata: belongs || this.followed.has(key) ? textOf(metadata) : undefined,
      belongs,
      at: performance.now(),
      readers: this.objects.get(key)?.readers,
    };
  }

  private goneAt(key: string, resourceVersion: string): Known {
    const { readers } = this.objects.get(key) ?? {};
    return {
      resourceVersion,
      gone: true,
      metadata: undefined,
      belongs: false,
      at: performance.now(),
      readers,
    };
  }
}

/** kubectl's annotation holds the whole object, with a Secret's values. */
const textOf = (metadata: Metadata): string =>
  JSON.stringify(
    metadata.annotations?.[LAST_APPLIED] === undefined
      ? metadata
      : { ...metadata, annotations: { ...metadata.annotations, [LAST_APPLIED]: undefined } },
  );

export const metadataOf = ({ metadata }: Known): Metadata | undefined =>
  metadata === undefined ? undefined : (JSON.parse(metadata) as Metadata);
