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

/** These would turn a running member into a hook, which the next rollout deletes and runs again. */
const HOOKS = [HOOK, 'helm.sh/hook', 'argocd.argoproj.io/hook'];
/** Other tools' copies of a whole manifest. */
const COPIES = ['kapp.k14s.io/original', 'objectset.rio.cattle.io/applied', 'banzaicloud.com/last-applied'];
/** A shorter value of a Secret turns up in other text by chance. */
const SHORTEST_VALUE = 6;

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

  const written = withoutFilledIn(ref, live, schema);
  // Controllers add these under any name.
  written.metadata = without(written.metadata, ['finalizers', 'ownerReferences']);
  // A field set says nothing about an object in another version.
  const tracked = people.length > 0 && people.every(({ apiVersion }) => apiVersion === apiVersionOf(ref));
  const picked = tracked ? pick(live, written, sets) : written;

  const hidesData = isSecret(ref) && !showSecrets;
  const metadata = without(valueAt(picked, 'metadata'), [
    'name',
    'namespace',
    'annotations',
    'creationTimestamp',
  ]);
  const annotations = annotationsOf(
    valueAt(picked, 'metadata', 'annotations'),
    hidesData ? without(live.data, []) : undefined,
  );
  return {
    apiVersion: apiVersionOf(ref),
    kind: ref.kind,
    metadata: {
      name: ref.name,
      ...(ref.namespace && { namespace: ref.namespace }),
      ...metadata,
      ...(Object.keys(annotations).length > 0 && { annotations }),
    },
    ...without(picked, ['apiVersion', 'kind', 'metadata', 'status', ...(hidesData ? ['data'] : [])]),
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

/** Whatever must stay out of the manifest is named in `ignore-fields`, so that an apply leaves it as it is. */
function annotationsOf(picked: unknown, hiddenData: JsonObject | undefined): Record<string, string> {
  const all = without(picked, MARKS) as Record<string, string>;
  const encoded = Object.values(hiddenData ?? {}).map(String);
  const values = [...encoded, ...encoded.map((text) => Buffer.from(text, 'base64').toString())];
  const quotesValue = (key: string): boolean =>
    !/^(kube-inventory\.dev|kubernetes\.io)\//.test(key) &&
    values.some((value) => value.length >= SHORTEST_VALUE && all[key]?.includes(value));
  const withheld = Object.keys(all).filter(
    (key) => HOOKS.includes(key) || COPIES.includes(key) || quotesValue(key),
  );
  const pointers = [
    ...(hiddenData ? ['/data'] : []),
    ...withheld.map((key) => `/metadata/annotations/${key.replaceAll('/', '~1')}`),
  ];
  const ignored = all[IGNORE_FIELDS]?.split(',').map((pointer) => pointer.trim()) ?? [];
  const added = pointers.filter((pointer) => !ignored.includes(pointer));
  return {
    ...(without(all, withheld) as Record<string, string>),
    ...(added.length > 0 && { [IGNORE_FIELDS]: [...ignored, ...added].join(',') }),
  };
}

const without = (object: unknown, keys: readonly string[]): JsonObject =>
  Object.fromEntries(
    Object.entries(isJsonObject(object) ? object : {}).filter(([key]) => !keys.includes(key)),
  );
