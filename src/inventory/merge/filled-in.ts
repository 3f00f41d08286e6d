import { isDeepStrictEqual } from 'node:util';
import type { Stored } from '../../kube/resource.js';
import type { Identity } from '../../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { ALLOCATED, DEFAULTS, EVERY_KIND, type FilledIn } from './kinds/defaults.js';

/**
 * A live object without status, marks, defaults and allocated values. Whoever creates an object is recorded
 * as the manager of its defaults too, so `managedFields` alone cannot tell them from what a person wrote.
 * `schema` is a custom kind's.
 */
export function withoutFilledIn({ group, kind }: Identity, live: Stored, schema?: unknown): JsonObject {
  const tables = [EVERY_KIND, ALLOCATED[`${group}/${kind}`], DEFAULTS[`${group}/${kind}`]];
  return tables.reduce<unknown>(
    (value, table = {}) => strip(value, table, live),
    withoutSchemaDefaults(live, schema),
  ) as JsonObject;
}

function strip(value: unknown, table: FilledIn, root: Stored): unknown {
  if (Array.isArray(value)) return value.map((item) => strip(item, table, root));
  if (!isJsonObject(value)) return value;
  const pairs = Object.entries(value).flatMap(([field, child]): [string, unknown][] => {
    const rule = Object.hasOwn(table, field) ? table[field] : undefined;
    if (typeof rule === 'function') return rule(child, value, root) ? [] : [[field, child]];
    if (typeof rule !== 'object' || rule === null) return child === rule ? [] : [[field, child]];
    const left = strip(child, rule, root);
    return isJsonObject(left) && Object.keys(left).length === 0 ? [] : [[field, left]];
  });
  return Object.fromEntries(pairs);
}

/** The value less each field that holds its schema's default. */
function withoutSchemaDefaults(value: unknown, schema: unknown): unknown {
  if (!isJsonObject(schema)) return value;
  if (Array.isArray(value)) return value.map((item) => withoutSchemaDefaults(item, schema.items));
  if (!isJsonObject(value)) return value;
  const pairs = Object.entries(value).flatMap(([field, child]) => {
    const property = valueAt(schema, 'properties', field);
    const left = withoutSchemaDefaults(child, property ?? schema.additionalProperties);
    const fallback = valueAt(property, 'default');
    const required = [schema.required].flat().includes(field);
    return !required && [child, left].some((each) => isDeepStrictEqual(each, fallback))
      ? []
      : [[field, left]];
  });
  return Object.fromEntries(pairs);
}
