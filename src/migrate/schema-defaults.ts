import { isDeepStrictEqual } from 'node:util';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { CRDS, refTo, type Endpoint } from '../kube/resource.js';
import { isJsonObject, valueAt } from '../manifest/object.js';
import { itemsAt } from './legacy-record.js';

/** Undefined for a built-in kind, and for a caller who may not read CRDs. */
export async function readSchema(client: Client, { group, version, plural }: Endpoint): Promise<unknown> {
  if (!group.includes('.')) return undefined;
  const crd = await client.reader
    .get(refTo(CRDS, '', `${plural}.${group}`), 'whole')
    .catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
  const served = itemsAt(crd, 'spec', 'versions').find((each) => valueAt(each, 'name') === version);
  return valueAt(served, 'schema', 'openAPIV3Schema');
}

/** The value less each field that holds its schema's default. */
export function withoutSchemaDefaults(value: unknown, schema: unknown): unknown {
  if (!isJsonObject(schema)) return value;
  if (Array.isArray(value)) return value.map((item) => withoutSchemaDefaults(item, schema.items));
  if (!isJsonObject(value)) return value;
  const pairs = Object.entries(value).flatMap(([field, child]) => {
    const property = valueAt(schema, 'properties', field);
    const left = withoutSchemaDefaults(child, property ?? schema.additionalProperties);
    const fallback = valueAt(property, 'default');
    const required = itemsAt(schema, 'required').includes(field);
    return !required && [child, left].some((each) => isDeepStrictEqual(each, fallback))
      ? []
      : [[field, left]];
  });
  return Object.fromEntries(pairs);
}
