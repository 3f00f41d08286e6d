import { hasCode } from '../../kube/errors.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { mergePatch, serverSideApply } from '../../kube/write.js';
import type { JsonObject, Manifest } from '../../manifest/object.js';
import { ownedBy, unite } from './field-set.js';
import { isOurApply } from '../member/fingerprint.js';
import { patchBetween, withManifest, withoutDropped } from './local-apply.js';
import { liveOf } from '../observe/live.js';
import type { Run } from '../run/run.js';
import {
  awaitsFirstApply,
  hasOldManagers,
  planHandover,
  warnOfOldManagers,
  type FieldClaim,
} from './take-fields.js';

export const PREVIEW = { dryRun: true, depth: 'whole' } as const;

/**
 * Has the server check and default an object that was merged here. One dry run cannot build on another, so that is
 * the only way to preview two writes in a row.
 */
export function dryRunUpdate({ api }: Run, ref: Ref, stored: Stored, merged: unknown): Promise<Stored> {
  const { metadata, ...fields } = patchBetween(stored, merged as JsonObject);
  const { resourceVersion, managedFields } = stored.metadata;
  const patch = { ...fields, metadata: { ...(metadata as object), resourceVersion, managedFields } };
  return mergePatch(api.client, ref, patch, PREVIEW);
}

/**
 * A live object as `takeFields` and an apply of `body` would leave it. The fields that would move to us and then
 * go are removed here.
 */
export async function previewApply(
  run: Run,
  ref: Ref,
  stored: Stored,
  body: Manifest,
  claim: FieldClaim,
): Promise<Stored> {
  const { client } = run.api;
  const live = liveOf(stored, ref);
  if (!hasOldManagers(run, live, claim)) return serverSideApply(client, ref, body, PREVIEW);
  const handover = await planHandover(run, ref, stored, claim, awaitsFirstApply(run, live));
  warnOfOldManagers(run, ref, live, handover);

  const { managedFields = [] } = handover;
  const ours = ownedBy(ref, managedFields.filter(isOurApply));
  const others = ownedBy(
    ref,
    managedFields.filter((entry) => !isOurApply(entry)),
  );
  const pruned = (object: unknown): unknown => withoutDropped(object, body, ours, others);

  let applied: Stored;
  try {
    applied = await serverSideApply(client, ref, body, PREVIEW);
  } catch (error) {
    // With its old fields still in place the object may be invalid, as a probe with two handlers is.
    if (!hasCode(error, 422) || pruned(stored) === stored) throw error;
    return dryRunUpdate(run, ref, stored, withManifest(pruned(stored), body, unite(ours, others)));
  }
  const left = pruned(applied);
  return left === applied ? applied : dryRunUpdate(run, ref, stored, left);
}
