import type { Resource } from '../kube/discovery.js';
import { hasCode, isRefusal } from '../kube/errors.js';
import { listAll } from '../kube/reader.js';
import { refTo } from '../kube/resource.js';
import type { Api } from '../kube/read-many.js';
import { InputError, messageOf } from '../manifest/errors.js';
import { apiVersionOf, type Identity } from '../manifest/identity.js';
import type { Candidate } from './candidate.js';
import { judgeUnserved } from './lookup.js';

export interface Scan {
  selector: string;
  /** Cluster-scoped kinds are searched too. */
  namespaces: readonly string[];
  /** Search every namespace, and fall back on `namespaces` where that is forbidden. */
  everywhere?: boolean;
  /** Every kind by default. */
  kinds?: readonly Pick<Identity, 'group' | 'kind'>[];
}

const NAMED = 5;

/** The objects that match a label selector, and the places where it was not possible to look. */
export async function scan(
  { client, discovery }: Api,
  { selector, namespaces, everywhere = false, kinds }: Scan,
): Promise<{ candidates: Candidate[]; gaps: string[] }> {
  const catalog = await discovery.refresh(client);
  const gaps = kinds ? [] : catalog.stale.map((api) => `the API ${apiVersionOf(api)} is unavailable`);
  const resources = kinds ? [] : catalog.stored().filter(({ kind }) => kind !== 'Event');
  for (const kind of kinds ?? []) {
    const resource = catalog.find(kind.group, kind.kind);
    const verdict = resource ? undefined : await judgeUnserved(client, catalog, kind);
    if (resource) resources.push(resource);
    if (verdict?.state === 'unknown') gaps.push(`${kind.kind}: ${messageOf(verdict.error)}`);
  }

  const candidates: Candidate[] = [];
  const forbidden = new Set<string>();
  const search = async (endpoint: Resource, namespace: string): Promise<void> => {
    const query = { endpoint, namespace, labelSelector: selector };
    try {
      for (const { metadata } of await listAll(client.reader, { ...query, depth: 'metadata' }))
        candidates.push({ ...refTo(endpoint, metadata.namespace ?? '', metadata.name), incidental: true });
    } catch (error) {
      if (hasCode(error, 400))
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

  const kindsForbidden = [...forbidden].sort();
  const more = forbidden.size > NAMED ? ` and ${forbidden.size - NAMED} more` : '';
  if (forbidden.size > 0) gaps.push(`you may not list ${kindsForbidden.slice(0, NAMED).join(', ')}${more}`);
  return { candidates, gaps };
}

/** A selector made only of `!=`, `notin` and `!key` matches nearly every object of the cluster. */
export function checkedSelector(selector: string): string {
  const terms = selector.replace(/\([^)]*\)/g, ' ').split(',');
  if (terms.some((term) => term.trim() !== '' && !/!|\snotin\s/.test(term))) return selector;
  throw new InputError(
    `the selector ${JSON.stringify(selector)} requires no label, so it would match the control plane's own objects`,
  );
}
