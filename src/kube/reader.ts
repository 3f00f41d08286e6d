import { hasCode, isAbsent } from './errors.js';
import { METADATA_LIST, METADATA_ONLY, type Requester } from './request.js';
import { collectionPath, objectPath, type Endpoint, type Ref, type Stored } from './resource.js';

export type Depth = 'metadata' | 'whole';

export interface Query {
  endpoint: Endpoint;
  /** Empty for all. */
  namespace: string;
  depth: Depth;
  labelSelector?: string;
  fieldSelector?: string;
  limit?: number;
}

export interface Page {
  items: Stored[];
  resourceVersion: string;
  /** How many objects are on later pages. Infinite where the server does not say. */
  remaining: number;
}

/** Every read of an object goes through this, so an operator can log a step's reads and answer some from its watches. */
export interface Reader {
  /** Undefined only if the server says that this very object is absent. */
  get(ref: Ref, depth: Depth): Promise<Stored | undefined>;
  pages(query: Query): AsyncGenerator<Page>;
  /** Whether `get` answers this with no request. */
  knows?(ref: Ref, depth: Depth): boolean;
  /** About how many objects of a kind a namespace holds, if that is known with no request. */
  count?(endpoint: Endpoint, namespace: string): number | undefined;
}

interface List {
  items: Stored[] | null;
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
}

/** Asks the API server each time. */
export function liveReader(client: Requester): Reader {
  return {
    async get(ref, depth) {
      try {
        const accept = depth === 'metadata' ? METADATA_ONLY : undefined;
        return await client.request<Stored>({ method: 'GET', path: objectPath(ref), accept });
      } catch (error) {
        if (isAbsent(error, ref.name)) return undefined;
        throw error;
      }
    },
    async *pages({ endpoint, namespace, depth, labelSelector, fieldSelector, limit = 500 }) {
      let token: string | undefined;
      do {
        const { items, metadata } = await client.request<List>({
          method: 'GET',
          path: collectionPath(endpoint, namespace),
          query: { labelSelector, fieldSelector, limit, continue: token },
          accept: depth === 'metadata' ? METADATA_LIST : undefined,
        });
        token = metadata.continue || undefined;
        const remaining = token ? (metadata.remainingItemCount ?? Infinity) : 0;
        yield { items: items ?? [], resourceVersion: metadata.resourceVersion, remaining };
      } while (token);
    },
  };
}

/** Every object, from one consistent snapshot. */
export async function listAll(reader: Reader, query: Query): Promise<Stored[]> {
  try {
    const all: Stored[][] = [];
    for await (const { items } of reader.pages(query)) all.push(items);
    return all.flat();
  } catch (error) {
    // The snapshot was compacted between two pages. A list without pages cannot meet that again.
    if (hasCode(error, 410) && query.limit !== 0) return listAll(reader, { ...query, limit: 0 });
    throw error;
  }
}
