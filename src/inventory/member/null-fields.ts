import type { Stored } from '../../kube/resource.js';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';

/** A field that the manifest sets to null, and that another manager has given a value. */
export interface NullField {
  /** A list's item is given by the fields that are its key. */
  path: (string | JsonObject)[];
  manager: string;
}

/**
 * An apply removes only the fields that we own, while kubectl removes a null field whoever set it.
 * A section at the top, such as a Secret's `data:`, is left alone: charts leave it empty for a controller to fill.
 */
export function foreignNullFields(manifest: JsonObject, { metadata }: Stored): NullField[] {
  return (metadata.managedFields ?? []).flatMap(({ manager = '', subresource, fieldsV1 }) => {
    const paths = subresource === 'status' ? [] : nullPaths(manifest, fieldsV1);
    return paths.filter((path) => path.length > 1).map((path) => ({ path, manager }));
  });
}

function nullPaths(ours: unknown, fieldSet: unknown): NullField['path'][] {
  if (ours === null) return [[]];
  if (typeof ours !== 'object' || !isJsonObject(fieldSet)) return [];
  return Object.entries(fieldSet).flatMap(([key, inner]) => {
    if (!/^[fk]:/.test(key)) return [];
    const step = key.startsWith('f:') ? key.slice(2) : (JSON.parse(key.slice(2)) as JsonObject);
    return nullPaths(childAt(ours, step), inner).map((rest) => [step, ...rest]);
  });
}

/** A manifest may leave out a part of the key that has a default, such as a port's protocol. */
function childAt(parent: unknown, step: string | JsonObject): unknown {
  if (typeof step === 'string') return valueAt(parent, step);
  const fits = (item: unknown): boolean =>
    Object.keys(step).some((key) => valueAt(item, key) === step[key]) &&
    Object.entries(step).every(([key, value]) => (valueAt(item, key) ?? value) === value);
  return Array.isArray(parent) ? parent.find(fits) : undefined;
}

/** The merge patch that takes these fields out of a live object. It replaces a list as a whole. */
export function removalPatch(live: Stored, fields: readonly NullField[]): JsonObject {
  const copy = structuredClone(live);
  const patch: JsonObject = {};
  for (const { path } of fields) {
    const parent = path.slice(0, -1).reduce<unknown>(childAt, copy);
    const name = path.at(-1);
    if (isJsonObject(parent) && typeof name === 'string') Reflect.deleteProperty(parent, name);
    const inList = path.findIndex((step) => typeof step !== 'string');
    const keys = (inList < 0 ? path : path.slice(0, inList)) as string[];
    keys.reduce((target, key, at) => {
      const value = at < keys.length - 1 ? (valueAt(target, key) ?? {}) : (valueAt(copy, ...keys) ?? null);
      Object.defineProperty(target, key, { value, enumerable: true, configurable: true });
      return value as JsonObject;
    }, patch);
  }
  return patch;
}

export const describeNullField = ({ path, manager }: NullField): string =>
  `${path
    .map((step) => (typeof step === 'string' ? `.${step}` : `[${Object.values(step).join(',')}]`))
    .join('')
    .slice(1)} (set by ${manager})`;
