import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { childrenOf, isLeaf, isListItem, partAt, type FieldSet } from './field-set.js';

/** A field or list item that an apply leaves in place although the manifest lacks it. */
export interface Stray {
  /** Its path, as the keys of a field set. */
  keys: string[];
  /** A list item that equals a missing one of the manifest in all but its key. */
  rekeyed: boolean;
}

const NOT_MERGED = ['apiVersion', 'kind', 'metadata', 'status'];

/**
 * The outermost strays of an object. `owned` is all managers' fields, which give the keys of lists, and show
 * which maps an apply replaces whole. A map that was applied empty looks like one of those, so the `invalid`
 * fields that lie inside a map prove that it is merged.
 */
export function findStrays(
  live: JsonObject,
  manifest: JsonObject,
  owned: FieldSet,
  invalid: readonly string[],
): Stray[] {
  const inList = (items: unknown[], wanted: unknown[], set: FieldSet, keys: string[]): Stray[] => {
    const children = childrenOf(set);
    const matched = new Set(children.map(([key]) => partAt(items, key) && partAt(wanted, key)));
    const missing = wanted.filter((item) => !matched.has(item));
    return children.flatMap(([key, child]) => {
      const [item, twin] = [partAt(items, key), partAt(wanted, key)];
      if (item === undefined) return [];
      if (twin !== undefined) return within(item, twin, child, [...keys, key]);
      return { keys: [...keys, key], rekeyed: missing.some((ours) => isRekeyed(ours, item, key)) };
    });
  };
  const within = (value: unknown, wanted: unknown, set: FieldSet | undefined, keys: string[]): Stray[] => {
    if (Array.isArray(value) && Array.isArray(wanted)) return inList(value, wanted, set ?? {}, keys);
    if (!isJsonObject(value) || !isJsonObject(wanted)) return [];
    if (set && isLeaf(set) && !('.' in set) && !invalid.some((field) => liesIn(field, keys))) return [];
    return Object.entries(value).flatMap(([field, child]) => {
      const [key, twin] = [`f:${field}`, valueAt(wanted, field)];
      if (keys.length === 0 && NOT_MERGED.includes(field)) return [];
      if (twin !== undefined) return within(child, twin, set?.[key], [...keys, key]);
      // Only some of a list's items may be in the way.
      const items = Array.isArray(child) ? inList(child, [], set?.[key] ?? {}, [...keys, key]) : [];
      return items.length > 0 ? items : { keys: [...keys, key], rekeyed: false };
    });
  };
  return within(live, manifest, owned, []);
}

function isRekeyed(ours: unknown, theirs: unknown, key: string): boolean {
  if (!key.startsWith('k:') || !isJsonObject(ours)) return false;
  const keyFields = JSON.parse(key.slice(2)) as JsonObject;
  return Object.entries(ours).every(
    ([field, value]) => field in keyFields || includes(valueAt(theirs, field), value),
  );
}

/** The live value has defaults that the manifest's lacks. */
function includes(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== 'object' || wanted === null || typeof live !== 'object' || live === null)
    return isDeepStrictEqual(live, wanted);
  return Object.entries(wanted).every(([key, value]) => includes((live as JsonObject)[key], value));
}

/** Without list indexes, since the server's count in a merged list that nobody else has seen. */
const stepsOf = (field: string): string[] =>
  field
    .replace(/\[\d+\]/g, '')
    .split(/[.[\]]+/)
    .filter(Boolean);

const stepsOfKeys = (keys: readonly string[]): string[] =>
  keys.flatMap((key) => (isListItem(key) ? [] : stepsOf(key.slice(2))));

function liesIn(field: string, keys: readonly string[]): boolean {
  const steps = stepsOf(field);
  return stepsOfKeys(keys).every((step, index) => step === steps[index]);
}

/** How far up from an invalid field a stray is found: 0 if one holds the other, 1 beside it, and so on. */
export function distanceTo(field: string, { keys }: Stray): number {
  const [steps, own] = [stepsOf(field), stepsOfKeys(keys)];
  const parting = steps.findIndex((step, index) => step !== own[index]);
  return parting === -1 || parting === own.length ? 0 : steps.length - parting;
}
