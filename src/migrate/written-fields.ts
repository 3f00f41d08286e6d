import {
  childrenOf,
  isLeaf,
  fieldsOwnedBy,
  partAt,
  pathsOf,
  repeatedIn,
  subtract,
  type FieldSet,
} from '../inventory/merge/field-set.js';
import { withoutFilledIn } from '../inventory/merge/filled-in.js';
import { isOurApply } from '../inventory/member/fingerprint.js';
import { isControlPlane, mainManagerOf } from '../inventory/member/provenance.js';
import type { ManagedFields, Ref, Stored } from '../kube/resource.js';
import { apiVersionOf } from '../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject } from '../manifest/object.js';
import { isPatchManager } from '../inventory/member/patches.js';

export interface WrittenFields {
  fields: JsonObject;
  /** The paths of list items that are left out because their key occurs twice. */
  repeated: string[];
}

/**
 * What someone set on a live object. Every field of our own manager is in it, so an apply removes nothing, and
 * every value is the live one, so an apply changes nothing. `schema` is a custom kind's.
 */
export function writtenFields(ref: Ref, live: Stored, schema: unknown): WrittenFields {
  const entries = (live.metadata.managedFields ?? []).filter(({ subresource }) => subresource !== 'status');
  const main = mainManagerOf(live.metadata);
  const isController = ({ manager = '' }: ManagedFields): boolean =>
    isControlPlane(manager) || (manager !== main && /controller|operator|injector/.test(manager));
  const people = entries.filter((entry) => !isController(entry) && !isPatchManager(entry));
  const repeated = repeatedIn(fieldsOwnedBy(ref, people), live);
  const sets = {
    wanted: subtract(fieldsOwnedBy(ref, people), repeated),
    ours: fieldsOwnedBy(ref, entries.filter(isOurApply)),
    all: fieldsOwnedBy(ref, entries),
  };

  const written = withoutFilledIn(ref, live, schema);
  // Controllers add these under any manager's name.
  written.metadata = { ...(written.metadata as object), finalizers: undefined, ownerReferences: undefined };
  if (people.length === 0) return { fields: written, repeated: [] };
  const picked = (pick(live, written, sets) ?? {}) as JsonObject;
  // Of a field set in another API version, only the part for `metadata` is sure to fit.
  const sameVersion = people.every(({ apiVersion }) => apiVersion === apiVersionOf(ref));
  return {
    fields: sameVersion ? picked : { ...written, metadata: picked.metadata },
    repeated: pathsOf(repeated),
  };
}

interface Sets {
  wanted: FieldSet;
  ours?: FieldSet;
  /** Of every manager. A leaf here is one value, whatever it holds. */
  all?: FieldSet;
}

/** The wanted parts of `written`, which is `live` less what the cluster filled in, and all of our own. */
function pick(live: unknown, written: unknown, { wanted, ours, all = {} }: Sets): unknown {
  if (isLeaf(all)) return written ?? (ours && live);
  // By field name, or by the live item of a list.
  const picked = new Map<unknown, unknown>();
  for (const [key, child] of childrenOf(wanted)) {
    const [part, writtenPart] = [partAt(live, key), partAt(written, key)];
    if (part === undefined) continue;
    const inner = pick(part, writtenPart, { wanted: child, ours: ours?.[key], all: all[key] });
    const value = key.startsWith('k:') ? withKeys(key, writtenPart, inner) : inner;
    if (value !== undefined) picked.set(Array.isArray(live) ? part : key.slice(2), value);
  }
  // An empty object means something, as `podSelector: {}` does, and often has no manager.
  for (const [field, child] of Object.entries(isJsonObject(written) ? written : {}))
    if (!picked.has(field) && holdsNoValue(child)) picked.set(field, child);
  if (picked.size === 0) return undefined;
  if (Array.isArray(live))
    return [...new Set<unknown>(live)].filter((item) => picked.has(item)).map((item) => picked.get(item));
  const fields = Object.keys(live as JsonObject).filter((field) => picked.has(field));
  return Object.fromEntries(fields.map((field) => [field, picked.get(field)]));
}

const holdsNoValue = (value: unknown): boolean =>
  isJsonObject(value) && Object.values(value).every(holdsNoValue);

/** A list item needs its keys, whoever set them. */
function withKeys(key: string, written: unknown, picked: unknown): JsonObject | undefined {
  if (!isJsonObject(written)) return picked as JsonObject | undefined;
  const keys = JSON.parse(key.slice(2)) as JsonObject;
  const kept = Object.entries(written).filter(
    ([field]) => Object.hasOwn(keys, field) || valueAt(picked, field) !== undefined,
  );
  return { ...Object.fromEntries(kept), ...(picked as object) };
}
