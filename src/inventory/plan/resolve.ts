import type { Catalog } from '../../kube/discovery.js';
import { refTo, type Endpoint, type Ref } from '../../kube/resource.js';
import type { Entries } from '../../ledger/entry.js';
import { LEDGER_LABEL } from '../../ledger/format.js';
import { ledgerRef } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { describe, isCrd, keyOf, splitApiVersion } from '../../manifest/identity.js';
import { normalize, type Normalized } from '../../manifest/normalize.js';
import { valueAt, type Manifest, type ObjectInput } from '../../manifest/object.js';
import type { Run } from '../run/run.js';

/** An object of the input, placed on this cluster. */
export interface Wanted extends Normalized {
  ref: Ref;
}

/** By identity, in the order of the input. */
export type WantedSet = ReadonlyMap<string, Wanted>;

type Served = Endpoint & { namespaced: boolean };

export function validate(objects: readonly ObjectInput[], allowEmpty: boolean = false): Normalized[] {
  const normalized = normalize(objects);
  if (normalized.length > 0 || allowEmpty) return normalized;
  throw new InputError('the input has no objects. If every member should be pruned, pass --allow-empty');
}

/** Finds where each object is served, or will be once the CRDs among them are applied. */
export async function resolve(
  run: Run,
  objects: readonly Normalized[],
  entries: Entries,
): Promise<WantedSet> {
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

  const wanted = new Map<string, Wanted>();
  const problems: string[] = [];
  const ownLedger = keyOf(ledgerRef(run.id));
  for (const object of objects) {
    const { manifest, origin } = object;
    const { name, labels, namespace = run.defaultNamespace } = manifest.metadata;
    const served = find(catalog, manifest) ?? duringOutage(catalog, manifest, namespace, entries);
    if (!served) {
      problems.push(
        `${origin}: ${describe({ kind: manifest.kind, name })}: ${whyUnknown(catalog, manifest)}`,
      );
      continue;
    }
    const ref = refTo(served, served.namespaced ? namespace : '', name);
    const key = keyOf(ref);
    const twin = wanted.get(key);
    if (twin) problems.push(`${origin}: ${describe(ref)} is given twice: it is also at ${twin.origin}`);
    else if (key === ownLedger || (ref.kind === 'ConfigMap' && labels?.[LEDGER_LABEL] !== undefined)) {
      problems.push(`${origin}: ${describe(ref)} is a ledger, which cannot be a member`);
    }
    const metadata = { ...manifest.metadata, namespace: ref.namespace || undefined };
    wanted.set(key, { ...object, ref, manifest: { ...manifest, metadata } });
  }
  if (problems.length > 0) throw new InputError(problems);
  return wanted;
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

/** An API that is down is no fault of the input. The object will fail, and must still match its entry. */
function duringOutage(
  catalog: Catalog,
  manifest: Manifest,
  namespace: string,
  entries: Entries,
): Served | undefined {
  const { group, version } = splitApiVersion(manifest.apiVersion);
  if (!catalog.outage(group)) return undefined;
  const identity = { group, kind: manifest.kind, name: manifest.metadata.name };
  const entry =
    entries.get(keyOf({ ...identity, namespace })) ?? entries.get(keyOf({ ...identity, namespace: '' }));
  const plural = entry?.plural ?? `${manifest.kind.toLowerCase()}s`;
  return { ...identity, version, plural, namespaced: entry?.namespace !== '' };
}

function whyUnknown(catalog: Catalog, { apiVersion, kind }: Manifest): string {
  const { group } = splitApiVersion(apiVersion);
  const other = catalog.find(group, kind);
  if (other)
    return `the cluster does not serve ${kind} as ${apiVersion}, but does in version ${other.version}`;
  return `the cluster serves no kind ${kind} in ${apiVersion}${group.includes('.') ? ', and the input has no CRD for it' : ''}`;
}
