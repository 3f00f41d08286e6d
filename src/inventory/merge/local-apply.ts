import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { childrenOf, isLeaf, isListItem, ownsNode, partAt, type FieldSet } from './field-set.js';

/** What an apply removes: each field of `ours` that the manifest lacks and that no other manager holds. */
export function withoutDropped(
  value: unknown,
  manifest: unknown,
  ours: FieldSet,
  others: FieldSet = {},
): unknown {
  const changed = new Map<unknown, unknown>();
  for (const [key, child] of childrenOf(ours)) {
    const [part, wanted, other] = [partAt(value, key), partAt(manifest, key), others[key]];
    const unheld = isListItem(key) ? ownsNode(child) && !ownsNode(other) : !other;
    const left = wanted === undefined && unheld ? undefined : withoutDropped(part, wanted, child, other);
    if (left !== part) changed.set(isListItem(key) ? part : key.slice(2), left);
  }
  if (changed.size === 0) return value;
  const now = (place: unknown, old: unknown): unknown => (changed.has(place) ? changed.get(place) : old);
  if (Array.isArray(value)) return value.map((item) => now(item, item)).filter((item) => item !== undefined);
  const pairs = Object.entries(value as JsonObject).map(
    ([field, child]) => [field, now(field, child)] as const,
  );
  return Object.fromEntries(pairs.filter(([, child]) => child !== undefined));
}

/** What an apply merges. `owned` is every manager's fields, which show what has keys and what is one value. */
export function withManifest(value: unknown, manifest: unknown, owned: FieldSet = {}): unknown {
  if (isLeaf(owned)) return manifest;
  if (isJsonObject(value) && isJsonObject(manifest)) {
    const merged = Object.entries(manifest).map(
      ([field, child]) => [field, withManifest(valueAt(value, field), child, owned[`f:${field}`])] as const,
    );
    return { ...value, ...Object.fromEntries(merged) };
  }
  if (!Array.isArray(value) || !Array.isArray(manifest)) return manifest;
  const keys = new Map(childrenOf(owned).map(([key]) => [partAt(manifest, key), key]));
  const matched = new Set(
    [...keys].map(([item, key]) => (item === undefined ? undefined : partAt(value, key))),
  );
  const merged = manifest.map((item: unknown) => {
    const key = keys.get(item);
    return key === undefined ? item : withManifest(partAt(value, key), item, owned[key]);
  });
  return [...merged, ...(value as unknown[]).filter((item) => !matched.has(item))];
}

/** The JSON merge patch that turns one object into the other. */
export function patchBetween(from: JsonObject, to: JsonObject): JsonObject {
  const pairs = Object.keys({ ...from, ...to }).flatMap((field) => {
    const [before, after] = [valueAt(from, field), valueAt(to, field)];
    if (isDeepStrictEqual(before, after)) return [];
    return [
      [field, isJsonObject(before) && isJsonObject(after) ? patchBetween(before, after) : (after ?? null)],
    ];
  });
  return Object.fromEntries(pairs) as JsonObject;
}
