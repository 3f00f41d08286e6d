// client-node's types rename fields that clash with a keyword or are no identifier. An object literal of
// such a type has no class to say so, so these are the places. Elsewhere the same keys are the user's own.
import { splitApiVersion } from './identity.js';
import { isJsonObject, type JsonObject, type Manifest } from './object.js';

const RENAMED: Record<string, [path: string, name: string][] | undefined> = {
  '/LimitRange': [['spec.limits.*', 'default']],
  'networking.k8s.io/NetworkPolicy': [['spec.ingress.*', 'from']],
  'resource.k8s.io/ResourceSlice': ['spec.devices.*', 'spec.devices.*.basic'].flatMap((device) => [
    [`${device}.attributes.*`, 'int'],
    [`${device}.capacity.*.requestPolicy`, 'default'],
  ]),
};

const SCHEMA_NAMES = new Map([
  ['ref', '$ref'],
  ['schema', '$schema'],
  ['_default', 'default'],
  ['_enum', 'enum'],
]);
const SUBSCHEMAS = [
  ...['properties', 'patternProperties', 'definitions', 'dependencies'].map((key) => `${key}.*`),
  ...['allOf', 'anyOf', 'oneOf'].map((key) => `${key}.*`),
  ...['not', 'items', 'additionalItems', 'additionalProperties'],
];

/** Gives the fields of `manifest` their names on the wire, in place. */
export function restoreWireNames(manifest: Manifest): void {
  const type = `${splitApiVersion(manifest.apiVersion).group}/${manifest.kind}`;
  for (const [path, name] of RENAMED[type] ?? []) {
    for (const object of objectsAt(manifest, path)) rename(object, `_${name}`, name);
  }
  if (type === 'apiextensions.k8s.io/CustomResourceDefinition') {
    objectsAt(manifest, 'spec.versions.*.schema.openAPIV3Schema').forEach(restoreSchema);
  }
}

function restoreSchema(schema: JsonObject): void {
  for (const key of Object.keys(schema)) {
    const name = key.startsWith('x_kubernetes_') ? key.replaceAll('_', '-') : SCHEMA_NAMES.get(key);
    if (name) rename(schema, key, name);
  }
  for (const path of SUBSCHEMAS) objectsAt(schema, path).forEach(restoreSchema);
}

/** With both names present neither is dropped, and the API server refuses the unknown one. */
function rename(object: JsonObject, from: string, to: string): void {
  if (!Object.hasOwn(object, from) || Object.hasOwn(object, to)) return;
  object[to] = object[from];
  Reflect.deleteProperty(object, from);
}

/** `*` stands for every item of a list or value of a mapping. */
function objectsAt(root: JsonObject, path: string): JsonObject[] {
  let values: unknown[] = [root];
  for (const key of path.split('.')) {
    values = values.flatMap((value): unknown[] => {
      if (typeof value !== 'object' || value === null) return [];
      return key === '*' ? Object.values(value) : [(value as JsonObject)[key]];
    });
  }
  return values.filter(isJsonObject);
}
