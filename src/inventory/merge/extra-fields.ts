import { isDeepStrictEqual } from 'node:util';
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { isJsonObject, valueAt, type JsonObject } from '../../manifest/object.js';
import { isOurApply } from '../member/fingerprint.js';
import { isControlPlane } from '../member/provenance.js';
import {
  childrenOf,
  fieldSetOf,
  isLeaf,
  isListItem,
  fieldsOwnedBy,
  partAt,
  type FieldSet,
} from './field-set.js';
import { USUAL_MANAGERS } from './field-transfer.js';
import { withoutFilledIn } from './filled-in.js';
import { afterDrops } from './local-apply.js';
import { isPatchManager } from '../member/patches.js';

/** A field or list item that an apply leaves in place although the manifest lacks it. */
export interface ExtraField {
  /** Its path, as the keys of a field set. */
  keys: string[];
  /** A list item that equals a missing one of the manifest in all but its key. */
  rekeyed: boolean;
  /** The managers whose hand edits it holds. A default has none. */
  editors: string[];
  /** The managers that it may not be taken from. */
  holders: string[];
}

type ExtraPath = Pick<ExtraField, 'keys' | 'rekeyed'>;

/** kubectl's verbs, and the consoles. A browser's requests go by `Mozilla`. */
const HAND_TOOLS = /^(kubectl-.*|k9s|curl|dashboard|headlamp|Mozilla|node-fetch|unknown)$/;
/** The fields of a union are siblings, or cousins as a request and its limit are. */
const FARTHEST = 2;

const names = (some: ManagedFields[]): string[] => [...new Set(some.map(({ manager = '' }) => manager))];

const manages = (ref: Ref, entry: ManagedFields, keys: readonly string[]): boolean =>
  keys.reduce<FieldSet | undefined>((set, key) => set?.[key], fieldSetOf(ref, entry)) !== undefined;

/** `reapplied` says that this very manifest merged before, so whoever broke the merge overwrote its fields. */
export function findExtraFields(
  ref: Ref,
  stored: Stored,
  body: JsonObject,
  { invalid, reapplied }: { invalid: readonly string[]; reapplied: boolean },
): ExtraField[] {
  const { managedFields: entries = [] } = stored.metadata;
  const written = withoutFilledIn(ref, stored);
  const isEdit = ({ manager = '', operation }: ManagedFields): boolean =>
    operation === 'Update' &&
    (reapplied ? !isControlPlane(manager) : HAND_TOOLS.test(manager) && !USUAL_MANAGERS.includes(manager));

  return findExtraPaths(
    afterDrops(ref, stored, body, entries),
    body,
    fieldsOwnedBy(ref, entries),
    invalid,
  ).map((extra) => {
    // An update makes its sender the manager of the defaults that it brings about.
    const isDefault = extra.keys.reduce<unknown>(partAt, written) === undefined;
    const owners = entries.filter(
      (entry) =>
        entry.manager !== FIELD_MANAGER &&
        !(isDefault && entry.operation === 'Update') &&
        manages(ref, entry, extra.keys),
    );
    return {
      ...extra,
      editors: names(owners.filter(isEdit)),
      holders: names(owners.filter((one) => !isEdit(one))),
    };
  });
}

/** An apply removes only the fields that we own, while kubectl removes a null field whoever set it. */
export function findNulled(ref: Ref, stored: Stored, manifest: JsonObject): ExtraField[] {
  const others = (stored.metadata.managedFields ?? []).filter(
    (entry) => !isOurApply(entry) && !isPatchManager(entry) && entry.subresource !== 'status',
  );
  const nulled = nullFields(fieldsOwnedBy(ref, others), manifest);
  const written = nulled.length > 0 && withoutFilledIn(ref, stored);
  return nulled
    .filter((keys) => keys.reduce<unknown>(partAt, written) !== undefined)
    .map((keys) => ({
      keys,
      rekeyed: false,
      editors: names(others.filter((entry) => manages(ref, entry, keys))),
      holders: [],
    }));
}

/**
 * The fields of a set that a manifest sets to null, each as its keys. A section at the top, such as a Secret's
 * `data:`, does not count: charts leave it empty for a controller to fill.
 */
function nullFields(set: FieldSet, manifest: unknown, path: string[] = []): string[][] {
  return childrenOf(set).flatMap(([key, child]) => {
    const part = isListItem(key) ? partAt(manifest, key) : valueAt(manifest, key.slice(2));
    if (part === null) return path.length > 0 ? [[...path, key]] : [];
    return part === undefined ? [] : nullFields(child, part, [...path, key]);
  });
}

const NOT_MERGED = ['apiVersion', 'kind', 'metadata', 'status'];

/**
 * The outermost extra fields of an object. `owned` is all managers' fields, which give the keys of lists, and show
 * which maps an apply replaces whole. A map that was applied empty looks like one of those, so the `invalid`
 * fields that lie inside a map prove that it is merged.
 */
function findExtraPaths(
  live: JsonObject,
  manifest: JsonObject,
  owned: FieldSet,
  invalid: readonly string[],
): ExtraPath[] {
  const inList = (items: unknown[], wanted: unknown[], set: FieldSet, keys: string[]): ExtraPath[] => {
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
  const within = (
    value: unknown,
    wanted: unknown,
    set: FieldSet | undefined,
    keys: string[],
  ): ExtraPath[] => {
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

/** How far up from an invalid field an extra field is found: 0 if one holds the other, 1 beside it, and so on. */
function distanceTo(field: string, { keys }: ExtraPath): number {
  const [steps, own] = [stepsOf(field), stepsOfKeys(keys)];
  const parting = steps.findIndex((step, index) => step !== own[index]);
  return parting === -1 || parting === own.length ? 0 : steps.length - parting;
}

/** For each invalid field, the extra fields that are closest to it. */
export function nearest(extras: readonly ExtraField[], invalid: readonly string[]): ExtraField[] {
  const found = invalid.flatMap((field) => {
    const least = Math.min(FARTHEST, ...extras.map((extra) => distanceTo(field, extra)));
    return extras.filter((extra) => distanceTo(field, extra) === least);
  });
  return [...new Set(found)];
}
