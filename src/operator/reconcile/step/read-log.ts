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
      const known = this.known.get(keyOf(ref));
      const object = known && suffices(known, depth) ? known.object : await live.get(ref, depth);
      this.note({ identity: ref, object, depth });
      return object;
    },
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

  /** The known objects come as a first page of many, so `readMany` reads the few others one by one. None is taken for absent. */
  private async *pages(live: Reader, query: Query): AsyncGenerator<Page> {
    const { endpoint, depth } = query;
    const identityOf = ({ metadata: { namespace = '', name } }: Stored): Identity => {
      return { group: endpoint.group, kind: endpoint.kind, namespace, name };
    };
    const noted = (page: Page): Page => {
      for (const object of page.items) this.note({ identity: identityOf(object), object, depth });
      return page;
    };
    const known = [...this.known.values()].filter((read) => answers(read, query));
    const given = new Set(known.map(({ identity }) => keyOf(identity)));
    if (known.length > 0)
      yield noted({
        items: known.flatMap(({ object }) => object ?? []),
        resourceVersion: '',
        remaining: Infinity,
      });
    for await (const page of live.pages(query))
      yield noted({ ...page, items: page.items.filter((object) => !given.has(keyOf(identityOf(object)))) });
  }

  private note(read: ReadObject): void {
    const first = this.seen.get(keyOf(read.identity));
    const sameVersion = first?.object?.metadata.resourceVersion === read.object?.metadata.resourceVersion;
    if (!first || (sameVersion && read.depth === 'whole')) this.seen.set(keyOf(read.identity), read);
  }
}

const suffices = (read: ReadObject, depth: Depth): boolean => read.depth === 'whole' || depth === 'metadata';

/** A list of one item is a request for the collection's resourceVersion, which only the server knows. */
function answers(
  read: ReadObject,
  { endpoint, namespace, depth, labelSelector, fieldSelector, limit }: Query,
): boolean {
  const { identity } = read;
  const listed =
    identity.group === endpoint.group &&
    identity.kind === endpoint.kind &&
    (namespace || identity.namespace) === identity.namespace;
  return listed && suffices(read, depth) && !labelSelector && !fieldSelector && limit !== 1;
}
