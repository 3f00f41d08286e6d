import type { Catalog } from '../../../kube/discovery.js';
import { UnservedError, type Api } from '../../../kube/read-many.js';
import { listAll, type Depth } from '../../../kube/reader.js';
import { refTo, type Metadata } from '../../../kube/resource.js';
import { served } from '../../../kube/watch.js';
import { apiVersionOf, splitApiVersion } from '../../../manifest/identity.js';
import { toJson } from '../../../manifest/json.js';
import type { Interest } from '../api/loop-link.js';
import { hashJson, revisionOf } from '../api/revision.js';

/** One call of the context's `read`, `list`, `serves` or `capabilities`. */
export type SourceQuery =
  | { verb: 'read'; apiVersion: string; kind: string; namespace: string; name: string }
  | { verb: 'list'; apiVersion: string; kind: string; namespace: string; selector?: string }
  | { verb: 'serves'; apiVersion: string; kind: string }
  | { verb: 'capabilities' };

/** A query and its answer. */
export interface RenderSource {
  query: SourceQuery;
  value?: unknown;
  /** It changes when the answer does. Absent if the query failed. */
  version?: string;
  interests: Interest[];
  /** A hash of the served kinds, if the answer depends on them. */
  catalog?: string;
  error?: unknown;
}

/** In characters. All owners share one list of capabilities. */
export const sizeOfSources = (sources: readonly RenderSource[]): number =>
  toJson(sources.map(({ query, value }) => query.verb !== 'capabilities' && value)).length;

/** With the owner's rights. `catalog` gives one that is up to date. */
export interface SourceApi extends Api {
  catalog: () => Promise<Catalog>;
}

/** Never rejects, since a query that failed must be watched too. At the depth `metadata` only the version counts. */
export async function readSource(api: SourceApi, query: SourceQuery, depth: Depth): Promise<RenderSource> {
  try {
    const about = query.verb === 'read' || query.verb === 'list';
    return {
      query,
      interests: [],
      ...(await (about ? readObjects(api, query, depth) : readServed(api, query))),
    };
  } catch (error) {
    const catalog = error instanceof UnservedError && (await api.discovery.catalog(api.client));
    return { query, interests: [], error, ...(catalog && { catalog: summarizeCatalog(catalog).hash }) };
  }
}

async function readObjects(
  api: Api,
  query: Extract<SourceQuery, { namespace: string }>,
  depth: Depth,
): Promise<Partial<RenderSource>> {
  const { apiVersion, kind } = query;
  const endpoint = await served(api, { ...splitApiVersion(apiVersion), kind });
  const collection = { group: endpoint.group, kind, namespace: endpoint.namespaced ? query.namespace : '' };
  const interestIn = (name: string, metadata: Metadata | undefined): Interest => {
    const namespace = metadata?.namespace ?? collection.namespace;
    return { ...collection, namespace, name, role: 'source', seen: revisionOf(metadata) };
  };

  if (query.verb === 'read') {
    const { name } = query;
    return api.client.reader.get(refTo(endpoint, collection.namespace, name), depth).then(
      (value) => {
        const version = value?.metadata.resourceVersion ?? '';
        return { value, version, interests: [interestIn(name, value?.metadata)] };
      },
      (error: unknown) => ({ error, interests: [{ ...collection, name, role: 'source' }] }),
    );
  }
  const { selector } = query;
  const { namespace } = collection;
  const items = await listAll(api.client.reader, { endpoint, namespace, depth, labelSelector: selector });
  return {
    // The items of a built-in kind's list do not say what they are.
    value: items.map((item) => ({ apiVersion, kind, ...item })),
    version: hashJson(items.map(({ metadata }) => [metadata.uid, metadata.resourceVersion])),
    interests: [
      { ...collection, role: 'list', selector },
      ...items.map(({ metadata }) => interestIn(metadata.name, metadata)),
    ],
  };
}

/** An upgrade of the server cuts the watches, after which discovery is read again. */
const versions = new WeakMap<Catalog, string>();

async function readServed(
  api: SourceApi,
  query: Exclude<SourceQuery, { namespace: string }>,
): Promise<Partial<RenderSource>> {
  const catalog = await api.catalog();
  const { apiVersions, hash } = summarizeCatalog(catalog);
  if (query.verb === 'capabilities') {
    const gitVersion =
      versions.get(catalog) ??
      (await api.client.request<{ gitVersion: string }>({ method: 'GET', path: '/version' })).gitVersion;
    versions.set(catalog, gitVersion);
    return { value: { version: gitVersion, apiVersions }, version: `${gitVersion} ${hash}`, catalog: hash };
  }
  const { group, version } = splitApiVersion(query.apiVersion);
  const value = catalog.find(group, query.kind, version) !== undefined;
  const outage = value ? undefined : catalog.outage(group);
  if (outage) throw new UnservedError(outage);
  return { value, version: String(value), catalog: hash };
}

const summaries = new WeakMap<Catalog, { apiVersions: string[]; hash: string }>();

/** What a cluster serves, in Helm's spelling. An API that is down still counts, though its kinds are unknown. */
export function summarizeCatalog(catalog: Catalog): { apiVersions: readonly string[]; hash: string } {
  const known = summaries.get(catalog);
  if (known) return known;
  const kinds = catalog.all().flatMap((one) => [apiVersionOf(one), `${apiVersionOf(one)}/${one.kind}`]);
  const apiVersions = [...new Set([...kinds, ...catalog.stale.map(apiVersionOf)])].sort();
  const summary = { apiVersions, hash: hashJson(apiVersions) };
  summaries.set(catalog, summary);
  return summary;
}
