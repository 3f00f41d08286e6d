import type { Catalog } from '../../kube/discovery.js';
import { refTo, type Endpoint } from '../../kube/resource.js';
import type { Entries } from '../../ledger/entry.js';
import { LEDGER_LABEL } from '../../ledger/format.js';
import { ledgerRef } from '../../ledger/store.js';
import { DEPENDS_ON } from '../../manifest/annotations.js';
import { describe, isCrd, keyOf, splitApiVersion } from '../../manifest/identity.js';
import type { Normalized } from '../../manifest/normalize.js';
import { valueAt, type Manifest } from '../../manifest/object.js';
import type { Run } from '../run/run.js';
import { holdsValues, type Placed } from '../member/wanted.js';
import { digest } from '../../manifest/digest.js';

type Served = Endpoint & { namespaced: boolean };

/** Finds where each object is served, or will be once the CRDs among them are applied. */
export async function resolve(
  run: Run,
  objects: readonly Normalized[],
  entries: Entries,
): Promise<{ placed: Placed[]; catalog: Catalog }> {
  const defined = new Map(
    objects.flatMap(({ manifest }) => definedBy(manifest)).map((kind) => [typeOf(kind), kind]),
  );
  const find = (catalog: Catalog, { apiVersion, kind }: Manifest): Served | undefined => {
    const { group, version } = splitApiVersion(apiVersion);
    return defined.get(typeOf({ group, version, kind })) ?? catalog.find(group, kind, version);
  };
  const catalog = await run.api.discovery.catalog(run.api.client, (cached) =>
    objects.every(({ manifest }) => find(cached, manifest)),
  );
  const placed = objects.map(({ manifest, origin, uid }): Placed => {
    const { name, namespace = run.defaultNamespace } = manifest.metadata;
    const served = find(catalog, manifest);
    const endpoint = served ?? guessEndpoint(manifest, namespace, entries);
    const ref = refTo(endpoint, endpoint.namespaced ? namespace : '', name);
    const metadata = { ...manifest.metadata, namespace: ref.namespace || undefined };
    // An API that is down is no fault of the input. The object will fail when it is read.
    const unserved = served || catalog.outage(ref.group) ? undefined : whyUnserved(catalog, manifest);
    return { origin, uid, ref, given: manifest, manifest: { ...manifest, metadata }, unserved };
  });
  return { placed: withoutRepeats(placed), catalog };
}

/** Two subcharts may bring the same CRD. */
function withoutRepeats(objects: readonly Placed[]): Placed[] {
  const seen = new Map<string, Manifest>();
  return objects.filter(({ ref, manifest }) => {
    const twin = seen.get(keyOf(ref));
    seen.set(keyOf(ref), manifest);
    return !twin || digest(twin) !== digest(manifest);
  });
}

/** What is wrong with objects that are written together. `mayWait` says if one's kind may be served later. */
export function placementProblems(
  { id }: Pick<Run, 'id'>,
  objects: readonly Placed[],
  mayWait?: (object: Placed) => boolean,
): string[] {
  const origins = new Map<string, string>();
  const ownLedger = keyOf(ledgerRef(id));
  return objects.flatMap((object) => {
    const { ref, manifest, origin, unserved } = object;
    const key = keyOf(ref);
    const twin = origins.get(key);
    origins.set(key, origin);
    if (unserved !== undefined && !mayWait?.(object)) {
      const later =
        mayWait && ref.group.includes('.')
          ? `. If a controller defines the kind, name what it needs for that in ${DEPENDS_ON}`
          : '';
      return `${origin}: ${describe({ kind: ref.kind, name: ref.name })}: ${unserved}${later}`;
    }
    if (twin) return `${origin}: ${describe(ref)} is given twice: it is also at ${twin}, with other content`;
    const labelled = holdsValues(ref) && manifest.metadata.labels?.[LEDGER_LABEL] !== undefined;
    return key === ownLedger || labelled
      ? `${origin}: ${describe(ref)} is a ledger, which cannot be a member`
      : [];
  });
}

/** The kinds that a CRD will serve. Other objects define none. */
export function definedBy(manifest: Manifest): Served[] {
  if (!isCrd({ group: splitApiVersion(manifest.apiVersion).group, kind: manifest.kind })) return [];
  const spec = (...path: string[]): unknown => valueAt(manifest, 'spec', ...path);
  const [group, kind, plural, versions] = [
    spec('group'),
    spec('names', 'kind'),
    spec('names', 'plural'),
    spec('versions'),
  ];
  if (typeof group !== 'string' || typeof kind !== 'string' || typeof plural !== 'string') return [];
  if (!Array.isArray(versions) || manifest.metadata.name !== `${plural}.${group}` || !plural) return [];
  return versions
    .filter((version) => valueAt(version, 'served') === true)
    .map((version) => String(valueAt(version, 'name')))
    .map((version) => ({ group, version, kind, plural, namespaced: spec('scope') === 'Namespaced' }));
}

const typeOf = ({ group, version, kind }: Omit<Endpoint, 'plural'>): string => `${group}/${version}/${kind}`;

/** For a kind that discovery does not list. The object must still match its entry. */
function guessEndpoint(manifest: Manifest, namespace: string, entries: Entries): Served {
  const { group, version } = splitApiVersion(manifest.apiVersion);
  const identity = { group, kind: manifest.kind, name: manifest.metadata.name };
  const entry =
    entries.get(keyOf({ ...identity, namespace })) ?? entries.get(keyOf({ ...identity, namespace: '' }));
  const plural = entry?.plural ?? `${manifest.kind.toLowerCase()}s`;
  return { ...identity, version, plural, namespaced: entry?.namespace !== '' };
}

function whyUnserved(catalog: Catalog, { apiVersion, kind }: Manifest): string {
  const { group } = splitApiVersion(apiVersion);
  const other = catalog.find(group, kind);
  if (other)
    return `the cluster does not serve ${kind} as ${apiVersion}, but does in version ${other.version}`;
  return `the cluster serves no kind ${kind} in ${apiVersion}${group.includes('.') ? ', and the input has no CRD for it' : ''}`;
}
