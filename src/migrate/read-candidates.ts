import type { Client } from '../kube/client.js';
import type { Catalog, Resource } from '../kube/discovery.js';
import { isRefusal } from '../kube/errors.js';
import { listAll } from '../kube/reader.js';
import { CRDS, refTo } from '../kube/resource.js';
import { readMany, UnservedError, type Api } from '../kube/read-many.js';
import { InputError } from '../manifest/errors.js';
import { describe, isDnsLabel, isObjectName, keyOf, type Identity } from '../manifest/identity.js';
import { valueAt, type Manifest } from '../manifest/object.js';
import type { AdoptCandidate, LiveObject } from './candidate.js';

type Named = Identity & { version: string };
type Unserved = { state: 'absent'; message: string } | { state: 'unknown'; error: unknown };

export type CandidateRead =
  (LiveObject & { state: 'live'; incidental: boolean; manifest?: Manifest }) | (Unserved & { ref: Named });

/** What became of each candidate. One that is named twice counts once. */
export async function readCandidates(
  api: Api,
  candidates: readonly AdoptCandidate[],
): Promise<CandidateRead[]> {
  const catalog = await api.discovery.catalog(api.client, (cached) =>
    candidates.every((candidate) => resourceOf(cached, candidate)),
  );
  const wanted = candidates.map((candidate) => {
    const resource = resourceOf(catalog, candidate);
    const namespace = resource?.namespaced ? candidate.namespace : '';
    const names = candidate.alias ? [candidate.name, candidate.alias] : [candidate.name];
    if (!names.every(isObjectName) || (resource?.namespaced && !isDnsLabel(namespace)))
      throw new InputError(`${JSON.stringify(describe(candidate))} cannot name an object`);
    return { candidate, refs: resource ? names.map((name) => refTo(resource, namespace, name)) : [] };
  });
  const all = wanted.flatMap(({ refs }) => refs);
  const reads = await readMany(api, all, 'metadata', ({ metadata }) => metadata);

  const unserved = new Map<string, Unserved>();
  const lookups: CandidateRead[] = [];
  for (const { candidate, refs } of wanted) {
    const found = refs.flatMap((ref): CandidateRead[] => {
      const read = reads.get(keyOf(ref));
      if (read?.state !== 'live') return read?.state === 'unknown' ? [{ ...read, ref }] : [];
      const { incidental = false, manifest } = candidate;
      return [{ state: 'live', ref: read.ref, metadata: read.object, incidental, manifest }];
    });
    if (found.length > 0) lookups.push(...found);
    else if (refs[0]) lookups.push({ state: 'absent', ref: refs[0], message: 'it does not exist' });
    else {
      const kind = `${candidate.group}/${candidate.kind}`;
      const why = unserved.get(kind) ?? (await explainUnserved(api.client, catalog, candidate));
      unserved.set(kind, why);
      lookups.push({ ...why, ref: { ...candidate, version: candidate.version ?? '' } });
    }
  }
  return [...new Map(lookups.map((lookup) => [keyOf(lookup.ref), lookup])).values()];
}

function resourceOf(catalog: Catalog, { group, kind, version }: AdoptCandidate): Resource | undefined {
  // Old records still name the group that Deployments and Ingresses have left.
  const groups = group === 'extensions' ? ['apps', 'networking.k8s.io'] : [group];
  return groups.map((each) => catalog.find(each, kind, version) ?? catalog.find(each, kind)).find(Boolean);
}

/** A kind that discovery lacks has no objects, unless its API is down or its CRD serves no version. */
export async function explainUnserved(
  client: Client,
  catalog: Catalog,
  { group, kind }: Pick<Identity, 'group' | 'kind'>,
): Promise<Unserved> {
  const outage = catalog.outage(group);
  if (outage) return { state: 'unknown', error: new UnservedError(outage) };
  try {
    // A CRD's group has a dot. Its name cannot be worked out from a kind.
    const crds = group.includes('.')
      ? await listAll(client.reader, { endpoint: CRDS, namespace: '', depth: 'metadata' })
      : [];
    for (const { metadata } of crds.filter((crd) => crd.metadata.name.endsWith(`.${group}`))) {
      const crd = await client.reader.get(refTo(CRDS, '', metadata.name), 'whole');
      if (valueAt(crd, 'spec', 'group') === group && valueAt(crd, 'spec', 'names', 'kind') === kind) {
        const error = new UnservedError(`the CRD ${metadata.name} exists, but serves no version`);
        return { state: 'unknown', error };
      }
    }
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return { state: 'unknown', error };
  }
  return { state: 'absent', message: 'the cluster has no such kind' };
}
