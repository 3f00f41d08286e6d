import { withHookName } from './hook-name.js';
import { checkObjectCount, MAX_DEPTH, TOO_DEEP } from './limits.js';
import { isJsonObject, valueAt, type JsonObject } from './object.js';
import { originOf, type Located } from './origin.js';

export interface Found {
  object: JsonObject;
  origin: string;
}

/** The objects in these values, with Lists opened. Whatever is no object is added to `problems`. */
export function flatten(values: readonly Located[], problems: string[]): Found[] {
  const found: Found[] = [];
  const open = new Set<JsonObject>();

  function visit(given: unknown, fallback: string, implied?: JsonObject): void {
    const value = isConstruct(given) ? given.toJson() : given;
    checkObjectCount(found.length + problems.length + 1, fallback);
    if (!isJsonObject(value)) {
      problems.push(`${fallback}: expected a Kubernetes object, found ${typeName(value)}`);
      return;
    }
    const origin = originOf(value) ?? fallback;
    if (!isList(value)) {
      found.push({ object: withHookName(implied && !value.kind ? { ...value, ...implied } : value), origin });
    } else if (open.has(value) || open.size > MAX_DEPTH) {
      problems.push(`${origin}: the List contains itself or ${TOO_DEEP}`);
    } else if (Array.isArray(value.items)) {
      // The API server leaves apiVersion and kind out of the items of a typed list.
      const kind = itemKind(value);
      const type = kind ? { apiVersion: value.apiVersion, kind } : undefined;
      open.add(value);
      value.items.forEach((item, index) => visit(item, `${origin}, item ${index + 1}`, type));
      open.delete(value);
    } else if (value.items !== null) {
      problems.push(`${origin}: the items of a List must be a list, found ${typeName(value.items)}`);
    }
  }

  for (const { value, origin } of values) visit(value, origin);
  return found;
}

/** A cdk8s `ApiObject`. Its own fields lead to its whole tree of constructs. */
const isConstruct = (value: unknown): value is { toJson(): unknown } =>
  isJsonObject(value) && typeof value.toJson === 'function';

const itemKind = (list: JsonObject): string => String(list.kind).slice(0, -'List'.length);

/** A custom resource may be called AllowList and have `items`. Its name gives it away. */
function isList(object: JsonObject): boolean {
  const { kind, items } = object;
  if (typeof kind !== 'string' || !kind.endsWith('List')) return false;
  if (kind === 'List') return true;
  if (!valueAt(object, 'metadata', 'name')) return items !== undefined;
  return Array.isArray(items) && valueAt(items[0], 'kind') === itemKind(object);
}

/** Says what a value is without showing it. */
export function typeName(value: unknown): string {
  if (value === undefined || value === null) return 'nothing';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  return typeof value === 'bigint' ? 'a number' : `a ${typeof value}`;
}
