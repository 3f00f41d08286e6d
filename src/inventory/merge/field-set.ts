import { isDeepStrictEqual } from 'node:util';
import type { ManagedFields } from '../../kube/resource.js';
import type { Identity } from '../../manifest/identity.js';
import { isJsonObject, valueAt } from '../../manifest/object.js';
import { quirksOf } from './kinds/quirks.js';

/**
 * The fields that one manager owns, as `managedFields` writes them. A key is `f:NAME` for a field, `k:{…}` for
 * a list item with those keys, or `v:VALUE` for an item of a set. `{}` is a leaf. A node with children is owned
 * itself only if it has the child ".", which matters for list items alone: the server implies it for fields.
 */
export interface FieldSet {
  [key: string]: FieldSet;
}

export const childrenOf = (set: FieldSet = {}): [string, FieldSet][] =>
  Object.entries(set).filter(([key]) => key !== '.');

export const isLeaf = (set: FieldSet): boolean => childrenOf(set).length === 0;

export const isListItem = (key: string): boolean => !key.startsWith('f:');

export const ownsNode = (set: FieldSet | undefined): boolean => !!set && (isLeaf(set) || '.' in set);

/** One manager's fields, under the names that they have in the stored object. */
export function fieldSetOf(object: Identity, { fieldsV1 = {} }: ManagedFields): FieldSet {
  const { alias } = quirksOf(object);
  if (!alias) return fieldsV1 as FieldSet;
  const { [`f:${alias.recorded}`]: aliased, ...rest } = fieldsV1 as FieldSet;
  return aliased ? unite(rest, { [`f:${alias.stored}`]: aliased }) : rest;
}

/** The set of the fields at these paths, each given as its keys. */
export const asFieldSet = (fields: readonly { keys: readonly string[] }[]): FieldSet =>
  fields.map(({ keys }) => keys.reduceRight<FieldSet>((set, key) => ({ [key]: set }), {})).reduce(unite, {});

/** The fields that any of these managers owns. */
export const fieldsOwnedBy = (object: Identity, entries: readonly ManagedFields[]): FieldSet =>
  entries.map((entry) => fieldSetOf(object, entry)).reduce(unite, {});

/** The part of a value that a key of a field set names. */
export function partAt(value: unknown, key: string): unknown {
  const text = key.slice(2);
  if (!isListItem(key)) return valueAt(value, text) ?? undefined;
  if (!Array.isArray(value)) return undefined;
  const wanted: unknown = JSON.parse(text);
  if (!key.startsWith('k:') || !isJsonObject(wanted))
    return value.find((item) => isDeepStrictEqual(item, wanted));
  // A manifest may leave out a key that has a default, as most do for a port's protocol.
  const matches = (item: unknown, lenient: boolean): boolean =>
    Object.entries(wanted).every(([field, expected]) => {
      const actual = valueAt(item, field) ?? (field === 'protocol' ? 'TCP' : undefined);
      return actual === expected || (lenient && actual === undefined);
    });
  return value.find((item) => matches(item, false)) ?? value.find((item) => matches(item, true));
}

/** The fields of a set that `value` has. Given `live`, only those that hold the same in both. */
export function fieldsIn(set: FieldSet, value: unknown, live?: unknown): FieldSet {
  const found: FieldSet = {};
  for (const [key, child] of childrenOf(set)) {
    const part = partAt(value, key);
    const livePart = live === undefined ? undefined : (partAt(live, key) ?? null);
    if (part === undefined) continue;
    if (isLeaf(child)) {
      if (livePart === undefined || isDeepStrictEqual(part, livePart)) found[key] = {};
      continue;
    }
    const inner = fieldsIn(child, part, livePart);
    if (isListItem(key) && ownsNode(child)) found[key] = isLeaf(inner) ? {} : { '.': {}, ...inner };
    else if (!isLeaf(inner)) found[key] = inner;
  }
  return found;
}

/** The list items of a set whose key occurs twice in `value`, as an env var's may. An apply cannot hold both. */
export function repeatedIn(set: FieldSet, value: unknown): FieldSet {
  const found: FieldSet = {};
  for (const [key, child] of childrenOf(set)) {
    const part = partAt(value, key);
    const inner = repeatedIn(child, part);
    if (!isLeaf(inner)) found[key] = inner;
    else if (isLeaf(child) && Array.isArray(value)) {
      const others = value.filter((item) => item !== part);
      if (partAt(others, key) !== undefined) found[key] = {};
    }
  }
  return found;
}

export function unite(a: FieldSet, b: FieldSet): FieldSet {
  const all = { ...a, ...b };
  for (const [key, theirs] of childrenOf(b)) {
    const ours = a[key];
    if (!ours || (isLeaf(ours) && isLeaf(theirs))) continue;
    all[key] = { ...((ownsNode(ours) || ownsNode(theirs)) && { '.': {} }), ...unite(ours, theirs) };
  }
  return all;
}

export function subtract(a: FieldSet, b: FieldSet): FieldSet {
  const left: FieldSet = {};
  for (const [key, child] of childrenOf(a)) {
    const other = b[key];
    if (!other) {
      left[key] = child;
      continue;
    }
    const inner = subtract(child, other);
    const stillOwned = isListItem(key) && ownsNode(child) && !ownsNode(other);
    if (!isLeaf(inner)) left[key] = stillOwned ? { '.': {}, ...inner } : inner;
    else if (stillOwned) left[key] = {};
  }
  return left;
}

/** For people: `spec.ports[port=80,protocol=TCP].name`. A list item that is owned whole counts as one. */
export function pathsOf(set: FieldSet, prefix: string = ''): string[] {
  return childrenOf(set).flatMap(([key, child]) => {
    const text = key.slice(2);
    const path = isListItem(key)
      ? `${prefix}[${text.replaceAll('":', '=').replace(/["{}]/g, '')}]`
      : `${prefix}${prefix && '.'}${text}`;
    return isLeaf(child) || (isListItem(key) && ownsNode(child)) ? [path] : pathsOf(child, path);
  });
}
