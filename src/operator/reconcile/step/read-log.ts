import type { Depth, Page, Query, Reader } from '../../../kube/reader.js';
import type { Metadata, Stored } from '../../../kube/resource.js';
import { keyOf, type Identity } from '../../../manifest/identity.js';
import { revisionOf, type Revision } from '../api/revision.js';

export interface ReadObject {
  identity: Identity;
  /** Undefined if it was absent. */
  object: Stored | undefined;
  depth: Depth;
}

/**
 * The reader of one step. It notes what the step first saw of each object, since a watch event that shows
 * anything else is news to that step. And it can answer for members that are known to be intact.
 */
export class ReadLog {
  private readonly seen = new Map<string, ReadObject>();
  private readonly applied = new Map<string, Revision>();
  private known = new Map<string, ReadObject>();
  private oldest: number = performance.now();

  /** When the oldest of its answers came from the cluster, on the monotonic clock. */
  get oldestReadAt(): number {
    return this.oldest;
  }

  /** For `Scope.wrapReader`. */
  readonly wrap = (live: Reader): Reader => ({
    get: async (ref, depth) => {
      const known = this.answerFor(ref, depth);
      const object = known ? known.object : await live.get(ref, depth);
      this.note({ identity: ref, object, depth });
      return object;
    },
    knows: (ref, depth) => this.answerFor(ref, depth) !== undefined,
    pages: (query) => this.pages(live, query),
  });

  /** For `Scope.onApplied`. */
  readonly noteApplied = (identity: Identity, { metadata }: Stored): void => {
    this.applied.set(keyOf(identity), revisionOf(metadata));
  };

  /** Undefined if the step did not apply it. */
  appliedRevisionOf(identity: Identity): Revision | undefined {
    return this.applied.get(keyOf(identity));
  }

  /** From now on these objects cost no request. */
  answerWith(objects: readonly ReadObject[], readAt: number): void {
    this.known = new Map(objects.map((read) => [keyOf(read.identity), read]));
    this.oldest = readAt;
  }

  readOf(identity: Identity): ReadObject | undefined {
    return this.seen.get(keyOf(identity));
  }

  metadataOf(identity: Identity): Metadata | undefined {
    return this.readOf(identity)?.object?.metadata;
  }

  /** Undefined if the step did not read it. */
  revisionOf(identity: Identity): Revision | undefined {
    const read = this.readOf(identity);
    return read && revisionOf(read.object?.metadata);
  }

  private async *pages(live: Reader, query: Query): AsyncGenerator<Page> {
    const {
      endpoint: { group, kind },
      depth,
    } = query;
    for await (const page of live.pages(query)) {
      for (const object of page.items) {
        const { namespace = '', name } = object.metadata;
        this.note({ identity: { group, kind, namespace, name }, object, depth });
      }
      yield page;
    }
  }

  private answerFor(identity: Identity, depth: Depth): ReadObject | undefined {
    const known = this.known.get(keyOf(identity));
    return known?.depth === 'whole' || depth === 'metadata' ? known : undefined;
  }

  private note(read: ReadObject): void {
    const first = this.seen.get(keyOf(read.identity));
    const sameVersion = first?.object?.metadata.resourceVersion === read.object?.metadata.resourceVersion;
    if (!first || (sameVersion && read.depth === 'whole')) this.seen.set(keyOf(read.identity), read);
  }
}
