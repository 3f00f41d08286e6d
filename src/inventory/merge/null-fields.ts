import { isJsonObject, valueAt } from '../../manifest/object.js';
import { childrenOf, isListItem, partAt, type FieldSet } from './field-set.js';

export const holdsNull = (value: unknown): boolean =>
  value === null || ((isJsonObject(value) || Array.isArray(value)) && Object.values(value).some(holdsNull));

/**
 * The fields of a set that a manifest sets to null, each as its keys. A section at the top, such as a Secret's
 * `data:`, does not count: charts leave it empty for a controller to fill.
 */
export function nullFields(set: FieldSet, manifest: unknown, path: string[] = []): string[][] {
  return childrenOf(set).flatMap(([key, child]) => {
    const part = isListItem(key) ? partAt(manifest, key) : valueAt(manifest, key.slice(2));
    if (part === null) return path.length > 0 ? [[...path, key]] : [];
    return part === undefined ? [] : nullFields(child, part, [...path, key]);
  });
}
