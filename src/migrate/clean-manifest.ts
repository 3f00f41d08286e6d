import type { Ref, Stored } from '../kube/resource.js';
import { HOOK_ANNOTATIONS, IGNORE_FIELDS, isMark } from '../manifest/annotations.js';
import { apiVersionOf, isSecret } from '../manifest/identity.js';
import { omit, valueAt, type JsonObject, type Manifest } from '../manifest/object.js';

/** Other tools' copies of a whole manifest. */
const COPIES = ['kapp.k14s.io/original', 'objectset.rio.cattle.io/applied', 'banzaicloud.com/last-applied'];
/** A shorter value of a Secret turns up in other text by chance. */
const SHORTEST_VALUE = 6;

/** A manifest of the fields that someone set on `live`, with no marks and, unless asked, no Secret's values. */
export function cleanManifest(ref: Ref, live: Stored, fields: JsonObject, showSecrets: boolean): Manifest {
  const hidesData = isSecret(ref) && !showSecrets;
  const annotations = annotationsOf(
    valueAt(fields, 'metadata', 'annotations'),
    hidesData ? omit(live.data, []) : undefined,
  );
  return {
    apiVersion: apiVersionOf(ref),
    kind: ref.kind,
    metadata: {
      name: ref.name,
      ...(ref.namespace && { namespace: ref.namespace }),
      ...omit(fields.metadata, ['name', 'namespace', 'annotations', 'creationTimestamp']),
      ...(Object.keys(annotations).length > 0 && { annotations }),
    },
    ...omit(fields, ['apiVersion', 'kind', 'metadata', 'status', ...(hidesData ? ['data'] : [])]),
  };
}

/** Whatever must stay out of the manifest is named in `ignore-fields`, so that an apply leaves it as it is. */
function annotationsOf(picked: unknown, hiddenData: JsonObject | undefined): Record<string, string> {
  const all = omit(picked, Object.keys(picked ?? {}).filter(isMark)) as Record<string, string>;
  const encoded = Object.values(hiddenData ?? {}).map(String);
  const values = [...encoded, ...encoded.map((text) => Buffer.from(text, 'base64').toString())];
  const quotesValue = (key: string): boolean =>
    !/^(kube-inventory\.dev|kubernetes\.io)\//.test(key) &&
    values.some((value) => value.length >= SHORTEST_VALUE && all[key]?.includes(value));
  // A hook's annotation would turn a running member into a hook, which the next rollout deletes and runs again.
  const withheld = Object.keys(all).filter(
    (key) => HOOK_ANNOTATIONS.includes(key) || COPIES.includes(key) || quotesValue(key),
  );
  const pointers = [
    ...(hiddenData ? ['/data'] : []),
    ...withheld.map((key) => `/metadata/annotations/${key.replaceAll('/', '~1')}`),
  ];
  const ignored = all[IGNORE_FIELDS]?.split(',').map((pointer) => pointer.trim()) ?? [];
  const added = pointers.filter((pointer) => !ignored.includes(pointer));
  const annotations = {
    ...(omit(all, withheld) as Record<string, string>),
    ...(added.length > 0 && { [IGNORE_FIELDS]: [...ignored, ...added].join(',') }),
  };
  // In the server's order, so that an export after an apply of this one is the same.
  return Object.fromEntries(Object.entries(annotations).sort(([a], [b]) => (a < b ? -1 : 1)));
}
