// Each inventory that patches an object has a field manager and a mark of its own on it.
import type { ManagedFields, Metadata } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { PATCH_MARK_PREFIX } from '../../manifest/annotations.js';
import { digest } from '../../manifest/digest.js';
import { keyOf, type Identity } from '../../manifest/identity.js';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { withoutPath } from './fingerprint.js';

/** What the mark of a patch says. */
export interface PatchMark {
  /** Of the manifest as last applied. */
  digest: string;
  /** The set of the fields that were not there before. */
  added: JsonObject;
}

export interface LivePatch extends PatchMark {
  /** The set of the fields that its manager owns now, and a hash of that. */
  fields: JsonObject;
  fingerprint: string;
}

const MANAGER_PREFIX = `${FIELD_MANAGER}:`;
const LONGEST_MANAGER = 128;

const hashOf = (inventory: string): string => digest(inventory).slice(0, 16);

export const patchMarkKey = (inventory: string): string => PATCH_MARK_PREFIX + hashOf(inventory);

export function patchManager(inventory: string): string {
  const name = MANAGER_PREFIX + inventory;
  return name.length <= LONGEST_MANAGER ? name : name.slice(0, LONGEST_MANAGER - 16) + hashOf(inventory);
}

export const isPatchManager = ({ manager = '' }: ManagedFields): boolean =>
  manager.startsWith(MANAGER_PREFIX);

/** It names the object too, because controllers copy annotations to children. */
export const patchMark = (inventory: string, object: Identity, { digest, added }: PatchMark): string =>
  JSON.stringify({ inventory, object: keyOf(object), digest, added });

/** The fields that an inventory's patch owns, without its mark. */
export function patchedFields(inventory: string, { managedFields }: Metadata): JsonObject {
  const name = patchManager(inventory);
  const fields = managedFields?.find(({ manager }) => manager === name)?.fieldsV1 ?? {};
  const keys = Object.keys(valueAt(fields, 'f:metadata', 'f:annotations') ?? {}).map((key) => key.slice(2));
  const marks = keys.filter((key) => key.startsWith(PATCH_MARK_PREFIX));
  return marks.map((key) => ['metadata', 'annotations', key]).reduce(withoutPath, fields);
}

/** By `NAMESPACE/NAME`. Undefined if no inventory patches the object. */
export function patchesOf(object: Identity, metadata: Metadata): ReadonlyMap<string, LivePatch> | undefined {
  let patches: Map<string, LivePatch> | undefined;
  for (const [key, text] of Object.entries(metadata.annotations ?? {})) {
    const mark = key.startsWith(PATCH_MARK_PREFIX) ? parse(text) : undefined;
    if (mark?.object !== keyOf(object) || key !== patchMarkKey(mark.inventory)) continue;
    const fields = patchedFields(mark.inventory, metadata);
    patches ??= new Map();
    patches.set(mark.inventory, { ...mark, fields, fingerprint: digest(fields).slice(0, 12) });
  }
  return patches;
}

function parse(text: string): (PatchMark & { inventory: string; object: unknown }) | undefined {
  try {
    const { inventory, object, digest, added } = JSON.parse(text) as JsonObject;
    const isValid = typeof inventory === 'string' && typeof digest === 'string' && isFieldSet(added);
    return isValid ? { inventory, object, digest, added } : undefined;
  } catch {
    return undefined;
  }
}

/** It throws if the key of a list item is not JSON. */
const isFieldSet = (set: unknown): set is JsonObject =>
  isJsonObject(set) &&
  Object.entries(set).every(
    ([key, child]) => (/^(f:|\.$)/.test(key) || JSON.parse(key.slice(2)) !== null) && isFieldSet(child),
  );
