import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { apiVersionOf } from '../../manifest/identity.js';
import type { JsonObject } from '../../manifest/object.js';
import { fieldSetOf, isLeaf, ownedBy, partAt, unite, type FieldSet } from './field-set.js';
import { withoutFilledIn } from './filled-in.js';
import { isOurApply } from '../member/fingerprint.js';
import { withManifest, withoutDropped } from './local-apply.js';
import { nullFields } from './null-fields.js';
import { isControlPlane } from '../member/provenance.js';
import { distanceTo, findStrays, type Stray } from './strays.js';
import { USUAL_MANAGERS } from './field-transfer.js';

/** A stray that may be why the merged object is invalid. */
export interface Obstacle extends Stray {
  /** The managers whose hand edits it holds. A default has none. */
  editors: string[];
  /** The managers that it may not be taken from. */
  holders: string[];
}

/** kubectl's verbs, and the consoles. A browser's requests go by `Mozilla`. */
const HAND_TOOLS = /^(kubectl-.*|k9s|curl|dashboard|headlamp|Mozilla|node-fetch|unknown)$/;
/** The fields of a union are siblings, or cousins as a request and its limit are. */
const FARTHEST = 2;

const names = (some: ManagedFields[]): string[] => [...new Set(some.map(({ manager = '' }) => manager))];

const manages = (ref: Ref, entry: ManagedFields, keys: readonly string[]): boolean =>
  keys.reduce<FieldSet | undefined>((set, key) => set?.[key], fieldSetOf(ref, entry)) !== undefined;

export const asFieldSet = (strays: readonly Stray[]): FieldSet =>
  strays.map(({ keys }) => keys.reduceRight<FieldSet>((set, key) => ({ [key]: set }), {})).reduce(unite, {});

function afterDrops(ref: Ref, stored: Stored, body: JsonObject, entries: ManagedFields[]): JsonObject {
  const others = entries.filter((entry) => !isOurApply(entry));
  return withoutDropped(
    stored,
    body,
    ownedBy(ref, entries.filter(isOurApply)),
    ownedBy(ref, others),
  ) as JsonObject;
}

/** `reapplied` says that this very manifest merged before, so whoever broke the merge overwrote its fields. */
export function findObstacles(
  ref: Ref,
  stored: Stored,
  body: JsonObject,
  { invalid, reapplied }: { invalid: readonly string[]; reapplied: boolean },
): Obstacle[] {
  const { managedFields: entries = [] } = stored.metadata;
  const written = withoutFilledIn(ref, stored);
  const isEdit = ({ manager = '', operation }: ManagedFields): boolean =>
    operation === 'Update' &&
    (reapplied ? !isControlPlane(manager) : HAND_TOOLS.test(manager) && !USUAL_MANAGERS.includes(manager));

  return findStrays(afterDrops(ref, stored, body, entries), body, ownedBy(ref, entries), invalid).map(
    (stray) => {
      // An update makes its sender the manager of the defaults that it brings about.
      const isDefault = stray.keys.reduce<unknown>(partAt, written) === undefined;
      const owners = entries.filter(
        (entry) =>
          entry.manager !== FIELD_MANAGER &&
          !(isDefault && entry.operation === 'Update') &&
          manages(ref, entry, stray.keys),
      );
      return {
        ...stray,
        editors: names(owners.filter(isEdit)),
        holders: names(owners.filter((one) => !isEdit(one))),
      };
    },
  );
}

/** An apply removes only the fields that we own, while kubectl removes a null field whoever set it. */
export function findNulled(ref: Ref, stored: Stored, manifest: JsonObject): Obstacle[] {
  const others = (stored.metadata.managedFields ?? []).filter(
    (entry) => !isOurApply(entry) && entry.subresource !== 'status',
  );
  const nulled = nullFields(ownedBy(ref, others), manifest);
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

/** For each invalid field, the obstacles that are closest to it. */
export function nearest(obstacles: readonly Obstacle[], invalid: readonly string[]): Obstacle[] {
  const found = invalid.flatMap((field) => {
    const least = Math.min(FARTHEST, ...obstacles.map((obstacle) => distanceTo(field, obstacle)));
    return obstacles.filter((obstacle) => distanceTo(field, obstacle) === least);
  });
  return [...new Set(found)];
}

/** The object's managers once these strays are ours alone. An apply then removes them, as fields that it drops. */
export function withStraysTaken(ref: Ref, stored: Stored, strays: readonly Stray[]): ManagedFields[] {
  const { managedFields: entries = [] } = stored.metadata;
  const without = (set: FieldSet): FieldSet => strays.reduce((left, { keys }) => cut(left, keys), set);
  const ours = entries.find(isOurApply);
  const fieldsV1 = unite(without(ours ? fieldSetOf(ref, ours) : {}), asFieldSet(strays));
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

/** The object as an apply would merge it once `taken` are ours. The other `strays` stay. */
export function mergedWithout(
  ref: Ref,
  stored: Stored,
  body: JsonObject,
  strays: readonly Stray[],
  taken: readonly Stray[],
): JsonObject {
  const entries = withStraysTaken(ref, stored, taken);
  const owned = unite(ownedBy(ref, entries), asFieldSet(strays));
  return withManifest(afterDrops(ref, stored, body, entries), body, owned) as JsonObject;
}

/** The same managers, all recorded under the manifest's API version. */
export function atVersionOf(ref: Ref, stored: Stored): Stored {
  const apiVersion = apiVersionOf(ref);
  const entries = new Map<string, ManagedFields>();
  for (const entry of stored.metadata.managedFields ?? []) {
    // An updater has an entry for each version that it used.
    const id = JSON.stringify([entry.manager, entry.operation, entry.subresource]);
    entries.set(id, { ...entry, apiVersion, fieldsV1: ownedBy(ref, [entries.get(id) ?? {}, entry]) });
  }
  return { ...stored, metadata: { ...stored.metadata, managedFields: [...entries.values()] } };
}
