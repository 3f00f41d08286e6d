import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, valueAt } from '../../manifest/object.js';

/** The value less each field that holds its schema's default. */
export function withoutSchemaDefaults(value: unknown, schema: unknown): unknown {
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
