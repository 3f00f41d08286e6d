import { LRUCache } from 'lru-cache';
import type { ManagedFields, Metadata } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { digest } from '../../manifest/digest.js';
import { isJsonObject, type JsonObject } from '../../manifest/object.js';
import { ignoredPaths } from './ignore-fields.js';
import { HOLDERS_MARK } from '../../manifest/annotations.js';

/** The fields that our last apply owns, as JSON, and their fingerprint. */
interface AppliedFields {
  text: string;
  fingerprint: string;
}

/** Objects of a kind tend to share a field set, and an operator meets the same ones at every resync. */
const seen = new LRUCache<string, AppliedFields>({
  maxSize: 4 << 20,
  sizeCalculation: (_, text) => text.length,
});

export const isOurApply = ({ manager, operation, subresource }: ManagedFields): boolean =>
  manager === FIELD_MANAGER && operation === 'Apply' && !subresource;

/**
 * A hash of which fields we own, and of no value. Whoever edits or removes one of them takes it out
 * of the set, so drift shows in metadata alone.
 */
export const fingerprintOf = (metadata: Metadata): string | undefined =>
  appliedFieldsOf(metadata)?.fingerprint;

export function appliedFieldsOf({ managedFields, annotations }: Metadata): AppliedFields | undefined {
  const fields = managedFields?.find(isOurApply)?.fieldsV1;
  if (!fields) return undefined;
  const holders =
    annotations?.[HOLDERS_MARK] === undefined ? [] : [['metadata', 'annotations', HOLDERS_MARK]];
  const tracked = [...ignoredPaths(annotations), ...holders].reduce(withoutPath, fields);
  const text = JSON.stringify(tracked);
  let applied = seen.get(text);
  if (!applied) seen.set(text, (applied = { text, fingerprint: digest(tracked).slice(0, 12) }));
  return applied;
}

/** The same set whether or not it held the path. A set names list items by key, so an index means any item. */
export function withoutPath(set: JsonObject, [segment, ...rest]: string[]): JsonObject {
  if (segment === undefined) return {};
  const isItem = (key: string): boolean => /^[kvi]:/.test(key) && /^\d+$/.test(segment);
  return Object.fromEntries(
    Object.entries(set).flatMap(([key, child]) => {
      if (!isJsonObject(child) || (key !== `f:${segment}` && !isItem(key))) return [[key, child]];
      const left = withoutPath(child, rest);
      return Object.keys(left).some((name) => name !== '.') ? [[key, left]] : [];
    }),
  );
}
