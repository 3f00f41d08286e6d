import type { Resource } from '../kube/discovery.js';
import { hasCode, isRefusal } from '../kube/errors.js';
import { listIfServed } from '../kube/list-served.js';
import { listAll, type Query, type Reader } from '../kube/reader.js';
import { refTo, type Stored } from '../kube/resource.js';
import type { Api } from '../kube/read-many.js';
import { InputError, messageOf } from '../manifest/errors.js';
import { apiVersionOf, type Identity } from '../manifest/identity.js';
import { listSome } from '../messages/list.js';
import type { AdoptCandidate, LiveObject } from './candidate.js';
import { explainUnserved } from './read-candidates.js';

export interface ScanScope {
  selector?: string;
  /** Drops the other objects page by page, so that a large cluster fits in memory. */
  where?: (object: LiveObject) => boolean;
  namespaces: readonly string[];
  /** Search the cluster-scoped kinds too. True by default. */
  clusterScoped?: boolean;
  /** Search every namespace, and fall back on `namespaces` where that is forbidden. */
  everywhere?: boolean;
  /** Every kind by default. */
  kinds?: readonly Pick<Identity, 'group' | 'kind'>[];
}

/** The objects that match, and the places where it was not possible to look, with up to `named` forbidden kinds. */
export async function scanKinds(
  { client, discovery }: Api,
  { selector, where = () => true, namespaces, clusterScoped = true, everywhere = false, kinds }: ScanScope,
  named: number = 5,
): Promise<{ candidates: AdoptCandidate[]; objects: LiveObject[]; gaps: string[] }> {
  const catalog = await discovery.refresh(client);
  const gaps = kinds ? [] : catalog.stale.map((api) => `the API ${apiVersionOf(api)} is unavailable`);
  const resources = kinds
    ? []
    : catalog.stored().filter(({ kind, namespaced }) => kind !== 'Event' && (namespaced || clusterScoped));
  for (const kind of kinds ?? []) {
    const resource = catalog.find(kind.group, kind.kind);
    const unserved = resource ? undefined : await explainUnserved(client, catalog, kind);
    if (resource) resources.push(resource);
    if (unserved?.state === 'unknown') gaps.push(`${kind.kind}: ${messageOf(unserved.error)}`);
  }

  const objects: LiveObject[] = [];
  const forbidden = new Set<string>();
  const search = async (endpoint: Resource, namespace: string): Promise<void> => {
    const query: Query = { endpoint, namespace, labelSelector: selector, depth: 'metadata' };
    const located = ({ metadata }: Stored): LiveObject => ({
      ref: refTo(endpoint, metadata.namespace ?? '', metadata.name),
      metadata,
    });
    const reader = filtered(client.reader, (object) => where(located(object)));
    try {
      // A kind that a record names may still have objects when it is no longer served.
      const found = kinds ? listAll(reader, query) : listIfServed({ client, discovery }, query, reader);
      for (const object of await found) objects.push(located(object));
    } catch (error) {
      if (selector !== undefined && hasCode(error, 400))
        throw new InputError(`the selector ${JSON.stringify(selector)} was refused: ${error.message}`);
      if (!isRefusal(error)) throw error;
      if (error.code !== 403) gaps.push(`${endpoint.plural}: ${error.message}`);
      else if (namespace) forbidden.add(`${endpoint.plural} in ${namespace}`);
      else if (!endpoint.namespaced) forbidden.add(endpoint.plural);
      else {
        forbidden.add(`${endpoint.plural} in other namespaces`);
        for (const each of namespaces) await search(endpoint, each);
      }
    }
  };
  await client.each(resources, async (resource) => {
    for (const namespace of resource.namespaced && !everywhere ? namespaces : [''])
      await search(resource, namespace);
  });

  if (forbidden.size > 0) gaps.push(`you may not list ${listSome([...forbidden].sort(), named)}`);
  return { candidates: objects.map(({ ref }) => ({ ...ref, incidental: true })), objects, gaps };
}

const filtered = (reader: Reader, keep: (object: Stored) => boolean): Reader => ({
  get: (ref, depth) => reader.get(ref, depth),
  async *pages(query) {
    for await (const page of reader.pages(query)) yield { ...page, items: page.items.filter(keep) };
  },
});

/** A selector made only of `!=`, `notin` and `!key` matches nearly every object of the cluster. */
export function checkedSelector(selector: string): string {
  const terms = selector.replace(/\([^)]*\)/g, ' ').split(',');
  if (terms.some((term) => term.trim() !== '' && !/!|\snotin\s/.test(term))) return selector;
  throw new InputError(
    `the selector ${JSON.stringify(selector)} requires no label, so it would match the control plane's own objects`,
  );
}
