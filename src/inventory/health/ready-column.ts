import { LRUCache } from 'lru-cache';
import type { Client } from '../../kube/client.js';
import type { Discovery } from '../../kube/discovery.js';
import { isRefusal } from '../../kube/errors.js';
import type { Api } from '../../kube/read-many.js';
import { liveReader, type Reader } from '../../kube/reader.js';
import type { Request } from '../../kube/request.js';
import type { Endpoint, Ref, Stored } from '../../kube/resource.js';
import { isCustom } from './custom/custom.js';

const AS_TABLE = 'application/json;as=Table;g=meta.k8s.io;v=v1,application/json';

interface Table {
  kind?: string;
  metadata: object;
  columnDefinitions?: { name: string }[];
  rows?: { object: Stored }[] | null;
}

/** For each connection: whether a kind has the column. */
const caches = new WeakMap<Discovery, LRUCache<string, boolean>>();

function cacheOf({ discovery }: Api): LRUCache<string, boolean> {
  const cache = caches.get(discovery) ?? new LRUCache<string, boolean>({ max: 5000, ttl: 10 * 60_000 });
  caches.set(discovery, cache);
  return cache;
}

const keyOfKind = ({ group, version, kind }: Endpoint): string => `${group}/${version}/${kind}`;

/** Whether `kubectl get` shows a column named Ready for this kind. Undefined until a read has told. */
export const hasReadyColumn = (api: Api, kind: Endpoint): boolean | undefined =>
  cacheOf(api).get(keyOfKind(kind));

/** Asks for the objects as rows of a Table. That brings the columns, and takes no right to read the CRD. */
function tableReader(api: Api, kind: Endpoint, of: 'object' | 'list'): Reader {
  return liveReader({
    async request<T>(request: Request): Promise<T> {
      const query = { ...request.query, includeObject: 'Object' };
      const answer = await api.client.request<Table>({ ...request, query, accept: AS_TABLE });
      const { columnDefinitions, rows, metadata } = answer;
      const hasColumn = columnDefinitions?.some(({ name }) => name.toLowerCase() === 'ready');
      cacheOf(api).set(keyOfKind(kind), hasColumn ?? false);
      // An aggregated API may have no Tables.
      if (!columnDefinitions) return answer as T;
      const items = (rows ?? []).map(({ object }) => object);
      return (of === 'list' ? { metadata, items } : items[0]) as T;
    },
  });
}

/** A client whose reads of custom resources also learn their kinds' columns, with no further request. */
export function learningColumns(api: Api): Client {
  // An operator has a reader of its own, and lives long enough to ask once for each kind.
  if (api.client.scope.wrapReader) return api.client;
  const isNew = (kind: Endpoint): boolean => isCustom(kind) && hasReadyColumn(api, kind) === undefined;
  return api.client.with({
    wrapReader: (live) => ({
      ...live,
      get: (ref, depth) => (isNew(ref) ? tableReader(api, ref, 'object') : live).get(ref, depth),
      pages: (query) =>
        (isNew(query.endpoint) ? tableReader(api, query.endpoint, 'list') : live).pages(query),
    }),
  });
}

/** Reads one object of each kind whose columns are not known yet. */
export async function learnColumns(api: Api, refs: readonly Ref[]): Promise<void> {
  const unknown = refs.filter((ref) => hasReadyColumn(api, ref) === undefined);
  await api.client.each(new Map(unknown.map((ref) => [keyOfKind(ref), ref])).values(), (ref) =>
    tableReader(api, ref, 'object')
      .get(ref, 'whole')
      .catch((error: unknown) => {
        // If the server would not say, the side that prunes nothing is to wait.
        if (!isRefusal(error)) throw error;
        cacheOf(api).set(keyOfKind(ref), true, { ttl: 5000 });
      }),
  );
}
