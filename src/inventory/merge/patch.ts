// Writes the fields of a patch, and takes them back.
import { ApiError, hasCode } from '../../kube/errors.js';
import type { Client } from '../../kube/client.js';
import type { Metadata, Ref, Stored } from '../../kube/resource.js';
import { mergePatch, serverSideApply } from '../../kube/write.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { DEPENDS_ON, PATCH, SHARED, WAVE } from '../../manifest/annotations.js';
import { describe } from '../../manifest/identity.js';
import { withoutNulls } from '../../manifest/nulls.js';
import { omit, type JsonObject, type Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { patchedFields, patchesOf, patchManager, patchMark, patchMarkKey } from '../member/patches.js';
import type { Wanted } from '../member/wanted.js';
import type { Run } from '../run/run.js';
import { addedFields, onlyFields, shortenedLists, withoutAdded } from './added-fields.js';
import { refuseConflict } from './conflict.js';
import { lacking } from './dropped-fields.js';
import { isLeaf, fieldsOwnedBy, pathsOf, subtract, unite, type FieldSet } from './field-set.js';
import { managersOfAnnotation } from './field-transfer.js';
import { withoutFilledIn } from './filled-in.js';
import { atVersion } from './plan-update.js';
import { patchBetween, PREVIEW } from './repair.js';
import { readSchema } from './schema.js';
import { withLiveValues } from '../member/ignore-fields.js';

/** These speak to the inventory, and are no fields of the patch. */
const NOT_WRITTEN = [PATCH, SHARED, WAVE, DEPENDS_ON];
/** A manager with no fields yet, for which the server's dry run removes nothing. */
const TRIAL = 'trial';

/** Gives the object before and after. With `dryRun` it writes nothing. It conflicts if there is no object. */
export async function applyPatch(
  run: Run,
  wanted: Wanted,
  { dryRun = false }: { dryRun?: boolean } = {},
): Promise<{ before: Stored; after: Stored }> {
  const { ref, digest } = wanted;
  const { client } = run.api;
  const self = nameOf(run.id);
  const before = await client.reader.get(ref, 'whole');
  if (!before || before.metadata.deletionTimestamp) throw new ApiError(409, { message: 'it was deleted' });
  const isPatched = patchesOf(ref, before.metadata)?.has(self);
  const manifest = isPatched
    ? withLiveValues(wanted.manifest, patchedValues(run.id, ref, before))
    : wanted.manifest;
  const body = (stored: Stored, marks: object = {}): Manifest => bodyOf(manifest, stored, marks);
  const tryOn = async (stored: Stored): Promise<Stored> => {
    const tried = await serverSideApply(client, ref, body(stored), {
      ...PREVIEW,
      manager: patchManager(TRIAL),
    });
    await refuseConflict(run, ref, stored.metadata, tried.metadata);
    return tried;
  };

  const dropped = lacking(fieldsOf(self, ref, before), body(before));
  let tried = await tryOn(before).catch((error: unknown) => {
    // A new field may be valid only once a dropped one has gone.
    if (isLeaf(dropped) || !hasCode(error, 422)) throw error;
  });
  if (tried) warnOfShortenedLists(run, ref, before, tried);
  const kept = (stored: Stored): Promise<Stored> => withoutFields(client, run.id, ref, stored, body(stored));
  if (dryRun) return { before, after: isLeaf(dropped) && tried ? tried : await kept(tried ?? before) };

  const stored = isLeaf(dropped) ? before : await update(client, ref, before, await kept(before));
  tried ??= await tryOn(stored);
  const earlier = [...(patchesOf(ref, stored.metadata)?.values() ?? [])].map(
    ({ added }) => added as FieldSet,
  );
  const fields = patchedFields(TRIAL, tried.metadata) as FieldSet;
  const added = addedFields(fields, stored, earlier.reduce(unite, {}));
  const marked = body(stored, { [patchMarkKey(self)]: patchMark(self, ref, { digest, added }) });
  const after = await serverSideApply(client, ref, marked, { depth: 'whole', manager: patchManager(self) });
  return { before, after };
}

/** Removes the fields that our patch added, with its mark and its field manager. Any other keeps its value. */
export async function removePatch(client: Client, id: InventoryId, ref: Ref): Promise<void> {
  const stored = await client.reader.get(ref, 'whole');
  if (!stored || !patchesOf(ref, stored.metadata)?.has(nameOf(id))) return;
  const { metadata, ...left } = await withoutFields(client, id, ref, stored, undefined);
  const annotations = omit(metadata.annotations, [patchMarkKey(nameOf(id))]) as Record<string, string>;
  await update(client, ref, stored, { ...left, metadata: { ...metadata, annotations } });
}

/** The fields of an inventory's patch, with their live values. */
export function patchedValues(id: InventoryId, ref: Ref, stored: Stored): JsonObject {
  const fields = fieldsOf(nameOf(id), ref, stored);
  return isLeaf(fields) ? {} : (onlyFields(stored, fields) as JsonObject);
}

/** The metadata that makes one inventory's patch another's. */
export function patchMoved(from: string, to: string, ref: Ref, metadata: Metadata): object | undefined {
  const patch = patchesOf(ref, metadata)?.get(from);
  if (!patch) return undefined;
  const annotations = { [patchMarkKey(from)]: null, [patchMarkKey(to)]: patchMark(to, ref, patch) };
  const managedFields = metadata.managedFields?.map((entry) =>
    entry.manager === patchManager(from) ? { ...entry, manager: patchManager(to) } : entry,
  );
  return { annotations, managedFields };
}

function bodyOf(manifest: Manifest, stored: Stored, marks: object): Manifest {
  const annotations = { ...omit(manifest.metadata.annotations, NOT_WRITTEN), ...marks };
  const rest = omit(manifest.metadata, ['annotations']);
  const metadata = Object.keys(annotations).length > 0 ? { ...rest, annotations } : rest;
  // The UID keeps the apply from creating the object.
  return atVersion(withoutNulls({ ...manifest, metadata } as Manifest), stored.metadata);
}

/** The fields that an inventory's patch owns, or has added. A restored object may have lost its managers. */
function fieldsOf(inventory: string, ref: Ref, { metadata }: Stored): FieldSet {
  const { fields = patchedFields(inventory, metadata), added = {} } =
    patchesOf(ref, metadata)?.get(inventory) ?? {};
  return unite(fields as FieldSet, added as FieldSet);
}

/**
 * The object once our patch has only the fields of `body`, or none. This is not left to an apply, which would also
 * remove the fields that were there before the patch.
 */
async function withoutFields(
  client: Client,
  id: InventoryId,
  ref: Ref,
  stored: Stored,
  body: Manifest | undefined,
): Promise<Stored> {
  const self = nameOf(id);
  const { managedFields: entries = [] } = stored.metadata;
  const manager = patchManager(self);
  // Whoever has restored the object from a backup has become the manager of our fields, and of our mark.
  const ours = [manager, ...managersOfAnnotation(stored, patchMarkKey(self))];
  const others = entries.filter((entry) => !ours.includes(entry.manager ?? ''));
  const added = (patchesOf(ref, stored.metadata)?.get(self)?.added ?? {}) as FieldSet;
  const written = withoutFilledIn(ref, stored, await readSchema(client, ref));
  const left = withoutAdded(stored, written, lacking(added, body), fieldsOwnedBy(ref, others)) as Stored;
  const managedFields = entries.flatMap((entry) => {
    if (entry.manager !== manager) return entry;
    const fields = entry.fieldsV1 as FieldSet;
    return body ? { ...entry, fieldsV1: subtract(fields, lacking(fields, body)) } : [];
  });
  // The server ignores an empty list, and takes one empty entry for none.
  return {
    ...left,
    metadata: { ...left.metadata, managedFields: managedFields.length > 0 ? managedFields : [{}] },
  };
}

function update(client: Client, ref: Ref, from: Stored, to: Stored): Promise<Stored> {
  const { uid, resourceVersion } = from.metadata;
  const patch = patchBetween(from, to);
  const metadata = { ...(patch.metadata as JsonObject), uid, resourceVersion };
  return mergePatch(client, ref, { ...patch, metadata }, { depth: 'whole' });
}

function warnOfShortenedLists({ id, warn }: Run, ref: Ref, before: Stored, tried: Stored): void {
  const fields = patchedFields(TRIAL, tried.metadata) as FieldSet;
  const fresh = subtract(fields, fieldsOf(nameOf(id), ref, before));
  const paths = listSome(pathsOf(shortenedLists(fresh, before, tried)), 5);
  if (paths)
    warn(
      `${describe(ref)}: the server replaces ${paths} whole, so the items that the patch lacks are lost. To keep them, add them to the patch`,
    );
}
