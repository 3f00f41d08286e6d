import {
  childrenOf,
  fieldSetOf,
  isLeaf,
  isListItem,
  partAt,
  unite,
  type FieldSet,
} from '../inventory/member/field-set.js';
import { withoutFilledIn } from '../inventory/member/filled-in.js';
import { isOurApply } from '../inventory/member/fingerprint.js';
import { isControlPlane, mainManagerOf } from '../inventory/member/provenance.js';
import type { ManagedFields, Ref, Stored } from '../kube/resource.js';
import { HOOK, IGNORE_FIELDS, MARKS } from '../manifest/annotations.js';
import { apiVersionOf, isSecret } from '../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject, type Manifest } from '../manifest/object.js';
import { withoutSchemaDefaults } from './schema-defaults.js';

/** These would turn a running member into a hook, which the next rollout deletes and runs again. */
const HOOKS = [HOOK, 'helm.sh/hook', 'argocd.argoproj.io/hook'];
/** Other tools' copies of a whole manifest. */
const COPIES = ['kapp.k14s.io/original', 'objectset.rio.cattle.io/applied', 'banzaicloud.com/last-applied'];

/**
 * What someone set on a live object. Every field of our own manager is in it, so an apply removes nothing, and
 * every value is the live one, so an apply changes nothing. `schema` is a custom kind's.
 */
export function cleanManifest(ref: Ref, live: Stored, schema: unknown, showSecrets: boolean): Manifest {
  const entries = (live.metadata.managedFields ?? []).filter(({ subresource }) => subresource !== 'status');
  const main = mainManagerOf(live.metadata);
  const isController = ({ manager = '' }: ManagedFields): boolean =>
    isControlPlane(manager) || (manager !== main && /controller|operator|injector/.test(manager));
  const united = (some: ManagedFields[]): FieldSet =>
    some.map((entry) => fieldSetOf(ref, entry)).reduce(unite, {});
  const people = entries.filter((entry) => !isController(entry));
  const sets = { wanted: united(people), ours: united(entries.filter(isOurApply)), all: united(entries) };

  const written = withoutSchemaDefaults(withoutFilledIn(ref, live), schema) as JsonObject;
  // Controllers add these under any name.
  written.metadata = without(written.metadata, ['finalizers', 'ownerReferences']);
  // A field set says nothing about an object in another version.
  const tracked = people.length > 0 && people.every(({ apiVersion }) => apiVersion === apiVersionOf(ref));
  const picked = tracked ? pick(live, written, sets) : written;

  const metadata = without(valueAt(picked, 'metadata'), [
    'name',
    'namespace',
    'annotations',
    'creationTimestamp',
  ]);
  const annotations = without(valueAt(picked, 'metadata', 'annotations'), [...MARKS, ...HOOKS, ...COPIES]);
  const fields = without(picked, ['apiVersion', 'kind', 'metadata', 'status']);
  const shown = isSecret(ref) && !showSecrets ? withoutValues(live, annotations) : annotations;
  return {
    apiVersion: apiVersionOf(ref),
    kind: ref.kind,
    metadata: {
      name: ref.name,
      ...(ref.namespace && { namespace: ref.namespace }),
      ...metadata,
      ...(Object.keys(shown).length > 0 && { annotations: shown as Record<string, string> }),
    },
    ...(shown === annotations ? fields : without(fields, ['data'])),
  };
}

interface Sets {
  wanted: FieldSet;
  ours?: FieldSet;
  /** Of every manager. A leaf here is one value, whatever it holds. */
  all?: FieldSet;
}

/** The wanted parts of `written`, which is `live` less what the cluster filled in, and all of our own. */
function pick(live: unknown, written: unknown, { wanted, ours, all }: Sets): unknown {
  if (isLeaf(all ?? {})) return written ?? (ours && live);
  const parts = childrenOf(wanted).flatMap(([key, child]): [string, unknown, unknown][] => {
    const part = partAt(live, key);
    if (part === undefined) return [];
    const picked = pick(part, partAt(written, key), { wanted: child, ours: ours?.[key], all: all?.[key] });
    if (!key.startsWith('k:')) return picked === undefined ? [] : [[key, part, picked]];
    // An item needs its keys, whoever set them.
    const keys = Object.keys(JSON.parse(key.slice(2)) as object);
    const named = Object.entries(partAt(written, key) ?? {}).filter(([field]) => keys.includes(field));
    return [[key, part, { ...Object.fromEntries(named), ...(picked as object) }]];
  });
  if (parts.length === 0) return undefined;
  if (Array.isArray(live))
    return live.flatMap((item) =>
      parts
        .filter(([, part]) => part === item)
        .slice(0, 1)
        .map(([, , picked]) => picked),
    );
  return Object.fromEntries(
    parts.filter(([key]) => !isListItem(key)).map(([key, , picked]) => [key.slice(2), picked]),
  );
}

/** A Secret's annotations, less any that quotes a value, and with the rule that keeps what is left out. */
function withoutValues(live: Stored, annotations: JsonObject): JsonObject {
  const encoded = Object.values(without(live.data, [])).map(String);
  const values = [...encoded, ...encoded.map((text) => Buffer.from(text, 'base64').toString())];
  const quoting = Object.keys(annotations).filter(
    (key) =>
      !key.startsWith('kube-inventory.dev/') &&
      !key.startsWith('kubernetes.io/') &&
      values.some((value) => value.length >= 6 && String(annotations[key]).includes(value)),
  );
  const pointers = [
    ...String(annotations[IGNORE_FIELDS] ?? '')
      .split(',')
      .map((pointer) => pointer.trim()),
    '/data',
    ...quoting.map((key) => `/metadata/annotations/${key.replaceAll('/', '~1')}`),
  ];
  return {
    ...without(annotations, quoting),
    [IGNORE_FIELDS]: [...new Set(pointers.filter(Boolean))].join(','),
  };
}

const without = (object: unknown, keys: readonly string[]): JsonObject =>
  Object.fromEntries(
    Object.entries(isJsonObject(object) ? object : {}).filter(([key]) => !keys.includes(key)),
  );
