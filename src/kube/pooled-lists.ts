import { isRefusal } from './errors.js';
import { groupBy } from './read-many.js';
import { listAll, type Query, type Reader } from './reader.js';
import { collectionPath, type Endpoint, type Stored } from './resource.js';

/** Once a kind is listed in more namespaces than this, one list of the whole cluster serves the rest. */
const FEW = 3;

interface Pool {
  local: Map<string, Promise<Stored[]>>;
  /** By namespace. Undefined if the caller may not list them all. */
  everywhere?: Promise<Map<string, Stored[]> | undefined>;
}

/**
 * Makes each list of these kinds once, for a command that looks into many namespaces. It ignores label selectors, so
 * it suits callers that pick the objects by their owners.
 */
export function poolingLists(kinds: (kind: Endpoint) => boolean): (live: Reader) => Reader {
  const pools = new Map<string, Pool>();

  async function itemsOf(live: Reader, { labelSelector, ...query }: Query): Promise<Stored[]> {
    const { endpoint, namespace, depth, fieldSelector } = query;
    const key = [collectionPath(endpoint, ''), depth, fieldSelector].join(' ');
    const pool = pools.get(key) ?? { local: new Map<string, Promise<Stored[]>>() };
    pools.set(key, pool);
    if (pool.local.size >= FEW && !pool.local.has(namespace)) {
      const everywhere = await (pool.everywhere ??= byNamespace(live, query));
      if (everywhere) return everywhere.get(namespace) ?? [];
    }
    const items = pool.local.get(namespace) ?? listAll(live, query);
    pool.local.set(namespace, items);
    return items;
  }

  return (live) => ({
    ...live,
    async *pages(query) {
      // A list with a limit of its own is one that its caller may break off.
      if (!kinds(query.endpoint) || query.limit !== undefined) yield* live.pages(query);
      else yield { items: await itemsOf(live, query), resourceVersion: '', remaining: 0 };
    },
  });
}

async function byNamespace(live: Reader, query: Query): Promise<Map<string, Stored[]> | undefined> {
  try {
    const groups = groupBy(await listAll(live, { ...query, namespace: '', limit: 1000 }), namespaceOf);
    return new Map(groups.map((group) => [namespaceOf(group[0]), group]));
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}

const namespaceOf = ({ metadata }: Stored): string => metadata.namespace ?? '';
