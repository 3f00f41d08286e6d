import type { Client } from './client.js';
import { hasCode, isAbsent } from './errors.js';
import { collectionPath, objectPath, type Endpoint, type Ref, type Stored } from './resource.js';

export const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export type Depth = 'metadata' | 'whole';

/** Undefined only if the server says that this very object is absent. */
export async function get(client: Client, ref: Ref, depth: Depth): Promise<Stored | undefined> {
  try {
    const accept = depth === 'metadata' ? METADATA_ONLY : undefined;
    return await client.request<Stored>({ method: 'GET', path: objectPath(ref), accept });
  } catch (error) {
    if (isAbsent(error, ref.name)) return undefined;
    throw error;
  }
}

export interface Query {
  endpoint: Endpoint;
  namespace: string;
  depth: Depth;
  labelSelector?: string;
  limit?: number;
}

export interface Page {
  items: Stored[];
  resourceVersion: string;
  /** How many objects are on later pages. Infinite where the server does not say. */
  remaining: number;
}

interface List {
  items: Stored[] | null;
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
}

export async function* pages(client: Client, query: Query): AsyncGenerator<Page> {
  const { endpoint, namespace, depth, labelSelector, limit = 500 } = query;
  let token: string | undefined;
  do {
    const { items, metadata } = await client.request<List>({
      method: 'GET',
      path: collectionPath(endpoint, namespace),
      query: { labelSelector, limit, continue: token },
      accept: depth === 'metadata' ? METADATA_LIST : undefined,
    });
    token = metadata.continue || undefined;
    const remaining = token ? (metadata.remainingItemCount ?? Infinity) : 0;
    yield { items: items ?? [], resourceVersion: metadata.resourceVersion, remaining };
  } while (token);
}

/** Every object, from one consistent snapshot. */
export async function list(client: Client, query: Query): Promise<Stored[]> {
  try {
    const all: Stored[][] = [];
    for await (const { items } of pages(client, query)) all.push(items);
    return all.flat();
  } catch (error) {
    // The snapshot was compacted between two pages. A list without pages cannot meet that again.
    if (hasCode(error, 410) && query.limit !== 0) return list(client, { ...query, limit: 0 });
    throw error;
  }
}
