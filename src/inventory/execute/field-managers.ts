import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { FIELD_MANAGER, mergePatch, serverSideApply } from '../../kube/write.js';
import type { InventoryId } from '../../ledger/format.js';
import { LAST_APPLIED, OWNER_MARK } from '../../manifest/annotations.js';
import { apiVersionOf } from '../../manifest/identity.js';
import { isJsonObject, type JsonObject } from '../../manifest/object.js';
import { isOurApply } from '../member/fingerprint.js';
import { ownerMark } from '../member/mark.js';
import type { Live } from '../observe/live.js';
import { USUAL_MANAGERS } from '../plan/field-transfer.js';

/** Marks an object as ours and moves the old managers' fields to ours, so that an apply can remove them. */
export async function markAndAbsorb(
  client: Client,
  id: InventoryId,
  ref: Ref,
  live: Live,
  managers: readonly string[] = USUAL_MANAGERS,
): Promise<Stored> {
  const { uid } = live;
  let stored = await client.reader.get(ref, 'metadata');
  if (stored?.metadata.resourceVersion !== live.resourceVersion) {
    throw new ApiError(409, { message: 'it changed after it was read' });
  }
  if (!stored.metadata.managedFields?.length) {
    // The server starts to track an object's fields at its first apply.
    const metadata = { name: ref.name, uid, resourceVersion: live.resourceVersion };
    stored = await serverSideApply(client, ref, { apiVersion: apiVersionOf(ref), kind: ref.kind, metadata });
  }
  const { resourceVersion, managedFields = [] } = stored.metadata;
  const annotations = { [OWNER_MARK]: ownerMark(id, ref), [LAST_APPLIED]: null };
  const absorbed = absorb(managedFields, managers, apiVersionOf(ref));
  return mergePatch(client, ref, {
    metadata: { uid, resourceVersion, annotations, managedFields: absorbed },
  });
}

/** Undefined if there is nothing to absorb. */
export function absorb(
  managedFields: readonly ManagedFields[],
  managers: readonly string[],
  apiVersion: string,
): ManagedFields[] | undefined {
  const old = managedFields.filter(
    ({ manager = '', subresource }) => managers.includes(manager) && !subresource,
  );
  if (old.length === 0) return undefined;
  const merged = [...managedFields.filter(isOurApply), ...old];
  const ours = {
    manager: FIELD_MANAGER,
    operation: 'Apply',
    apiVersion: merged[0]?.apiVersion ?? apiVersion,
    time: new Date().toISOString().replace(/\.\d+/, ''),
    fieldsType: 'FieldsV1',
    fieldsV1: merged
      .flatMap(({ fieldsV1 }) => (fieldsV1 && Object.keys(fieldsV1).length > 0 ? [fieldsV1] : []))
      .reduce(union, {}),
  };
  return [ours, ...managedFields.filter((fields) => !merged.includes(fields))];
}

function union(a: JsonObject, b: JsonObject): JsonObject {
  const all = { ...a, ...b };
  for (const key of Object.keys(b)) {
    const [ours, theirs] = [a[key], b[key]];
    if (!isJsonObject(ours) || !isJsonObject(theirs)) continue;
    // A field with no children is written `{}`. One that has children says with "." that it is owned itself.
    const [bare, other] = [Object.keys(ours).length === 0, Object.keys(theirs).length === 0];
    all[key] = bare === other ? union(ours, theirs) : { '.': {}, ...ours, ...theirs };
  }
  return all;
}
