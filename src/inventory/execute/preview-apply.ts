import { hasCode } from '../../kube/errors.js';
import type { ManagedFields, Ref, Stored } from '../../kube/resource.js';
import { mergePatch, serverSideApply } from '../../kube/write.js';
import type { JsonObject, Manifest } from '../../manifest/object.js';
import { fieldSetOf, unite, type FieldSet } from '../member/field-set.js';
import { isOurApply } from '../member/fingerprint.js';
import { patchBetween, withManifest, withoutDropped } from '../member/local-apply.js';
import { liveOf } from '../observe/live.js';
import type { Run } from '../run/run.js';
import {
  awaitsFirstApply,
  hasOldManagers,
  planHandover,
  warnOfOldManagers,
  type FieldClaim,
} from './take-fields.js';

/**
 * A live object as `takeFields` and an apply of `body` would leave it. The server cannot rehearse two writes in a
 * row, so the fields that would move to us and then go are removed here, and the server checks and defaults that.
 */
export async function previewApply(
  run: Run,
  ref: Ref,
  stored: Stored,
  body: Manifest,
  claim: FieldClaim,
): Promise<Stored> {
  const { client } = run.api;
  const rehearsal = { dryRun: true, depth: 'whole' } as const;
  const live = liveOf(stored, ref);
  if (!hasOldManagers(run, live, claim)) return serverSideApply(client, ref, body, rehearsal);
  const handover = await planHandover(run, ref, stored, claim, awaitsFirstApply(run, live));
  warnOfOldManagers(run, ref, live, handover);

  const { managedFields = [] } = handover;
  const united = (entries: ManagedFields[]): FieldSet =>
    entries.map((entry) => fieldSetOf(ref, entry)).reduce(unite, {});
  const ours = united(managedFields.filter(isOurApply));
  const others = united(managedFields.filter((entry) => !isOurApply(entry)));
  const pruned = (object: unknown): unknown => withoutDropped(object, body, ours, others);
  const patched = (object: unknown): Promise<Stored> => {
    const { metadata, ...fields } = patchBetween(stored, object as JsonObject);
    const { resourceVersion, managedFields } = stored.metadata;
    const patch = { ...fields, metadata: { ...(metadata as object), resourceVersion, managedFields } };
    return mergePatch(client, ref, patch, rehearsal);
  };

  let applied: Stored;
  try {
    applied = await serverSideApply(client, ref, body, rehearsal);
  } catch (error) {
    // With its old fields still in place the object may be invalid, as a probe with two handlers is.
    if (!hasCode(error, 422) || pruned(stored) === stored) throw error;
    return patched(withManifest(pruned(stored), body, unite(ours, others)));
  }
  const left = pruned(applied);
  return left === applied ? applied : patched(left);
}
