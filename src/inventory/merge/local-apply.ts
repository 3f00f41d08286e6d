// A server-side apply, worked out here from `managedFields`. It has no defaults, validation or admission.
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { apiVersionOf } from '../../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { isOurApply } from '../member/fingerprint.js';
import {
  asFieldSet,
  childrenOf,
  fieldSetOf,
  isLeaf,
  isListItem,
  fieldsOwnedBy,
  ownsNode,
  partAt,
  unite,
  type FieldSet,
} from './field-set.js';

type Paths = readonly { keys: readonly string[] }[];

/** What an apply removes: each field of `ours` that the manifest lacks and that no other manager holds. */
function withoutDropped(value: unknown, manifest: unknown, ours: FieldSet, others: FieldSet = {}): unknown {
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
  const twins = manifest.map((item: unknown) => {
    const key = keys.get(item);
    return key === undefined ? undefined : partAt(value, key);
  });
  const merged = manifest.map((item: unknown, at) =>
    twins[at] === undefined ? item : withManifest(twins[at], item, owned[keys.get(item) ?? '']),
  );
  return interleave(value, merged, twins);
}

/**
 * The server's order: the manifest's items in theirs, and each other item as early as its place in the live list
 * allows. `twins` has the live item, if any, for each of `merged`.
 */
function interleave(
  live: readonly unknown[],
  merged: readonly unknown[],
  twins: readonly unknown[],
): unknown[] {
  const all: unknown[] = [];
  let next = 0;
  for (const item of live) {
    const at = twins.indexOf(item);
    if (at === -1) all.push(item);
    // An item that the manifest has moved holds no place.
    else if (at === twins.findIndex((twin, index) => index >= next && twin !== undefined))
      all.push(...merged.slice(next, (next = at + 1)));
  }
  return [...all, ...merged.slice(next)];
}

/** The object once an apply of `body` has removed what it drops, if these were its managers. */
export function afterDrops(ref: Ref, stored: Stored, body: JsonObject, entries: ManagedFields[]): JsonObject {
  const others = entries.filter((entry) => !isOurApply(entry));
  return withoutDropped(
    stored,
    body,
    fieldsOwnedBy(ref, entries.filter(isOurApply)),
    fieldsOwnedBy(ref, others),
  ) as JsonObject;
}

/** The object's managers once these fields are ours alone. An apply then removes them, as fields that it drops. */
export function managersAfterTaking(ref: Ref, stored: Stored, extras: Paths): ManagedFields[] {
  const { managedFields: entries = [] } = stored.metadata;
  const without = (set: FieldSet): FieldSet => extras.reduce((left, { keys }) => cut(left, keys), set);
  const ours = entries.find(isOurApply);
  const fieldsV1 = unite(without(ours ? fieldSetOf(ref, ours) : {}), asFieldSet(extras));
  const others = entries
    .filter((entry) => entry !== ours)
    .map((entry) => ({ ...entry, fieldsV1: without(fieldSetOf(ref, entry)) }))
    .filter((entry) => !isLeaf(entry.fieldsV1));
  const blank = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: apiVersionOf(ref),
    fieldsType: 'FieldsV1',
  };
  return [{ ...(ours ?? blank), fieldsV1 }, ...others];
}

function cut(set: FieldSet, [key = '', ...rest]: readonly string[]): FieldSet {
  const { [key]: child, ...siblings } = set;
  if (!child || (rest.length > 0 && isLeaf(child))) return set;
  const left = rest.length > 0 ? cut(child, rest) : {};
  return Object.keys(left).length > 0 ? { ...siblings, [key]: left } : siblings;
}

/** The object as an apply would merge it once `taken` are ours. The other `extras` stay. */
export function mergeLocally(
  ref: Ref,
  stored: Stored,
  body: JsonObject,
  extras: Paths,
  taken: Paths,
): JsonObject {
  const entries = managersAfterTaking(ref, stored, taken);
  const owned = unite(fieldsOwnedBy(ref, entries), asFieldSet(extras));
  return withManifest(afterDrops(ref, stored, body, entries), body, owned) as JsonObject;
}
