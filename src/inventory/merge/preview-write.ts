import type { Stored } from '../../kube/resource.js';
import { create, serverSideApply } from '../../kube/write.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { holdsNull } from './null-fields.js';
import { liveOf } from '../observe/live.js';
import type { ApplyOptions } from '../options.js';
import type { UpdateTask } from './update-task.js';
import { headlessError, staysHeadless } from './immutable.js';
import type { Wanted } from '../member/wanted.js';
import type { Run } from '../run/run.js';
import { cannotCreateByApply } from './create.js';
import { findRemovals, findRepair, type Merge } from './find-repair.js';
import { PREVIEW, previewApply } from './preview-apply.js';
import { awaitsFirstApply, hasOldManagers, planHandover } from './take-fields.js';
import { bodyOf, fieldClaim, needsWholeObject, warnOfSurvivors } from './update.js';

/** The object as `createObject` or `updateObject` would leave it, with their warnings and errors. Writes nothing. */
export async function previewWrite(
  run: Run,
  wanted: Wanted,
  stored: Stored | undefined,
  task: UpdateTask | { do: 'create' | 'discard' } | undefined,
  terms: ApplyOptions,
): Promise<Stored> {
  if (!stored) return previewCreate(run, wanted);
  const { ref, manifest } = wanted;
  const live = liveOf(stored, ref);
  const fields = withLiveValues(manifest, stored);
  if (task && wanted.recreate && staysHeadless(ref, stored, fields)) throw headlessError(ref);

  const body = bodyOf(run.id, wanted, fields, { resourceVersion: live.resourceVersion });
  const claim = fieldClaim(wanted, live, terms);
  const drift = task?.do === 'update' ? task.drift : undefined;
  const merge = async (): Promise<Merge> => {
    if (!hasOldManagers(run, live, claim)) return { ref, stored, body, drift };
    const handover = await planHandover(run, ref, stored, claim, awaitsFirstApply(run, live));
    const { managedFields = stored.metadata.managedFields } = handover;
    return { ref, stored: { ...stored, metadata: { ...stored.metadata, managedFields } }, body, drift };
  };
  const removes = task && (drift !== undefined || holdsNull(fields));
  const removals = removes ? await findRemovals(run, await merge(), fields) : undefined;
  const applied =
    removals?.preview ??
    (await previewApply(run, ref, stored, body, claim).catch(
      async (error: unknown) => (await findRepair(run, ref, merge, error)).preview,
    ));
  warnOfSurvivors(run, { wanted, live, drift }, stored, applied);
  return applied;
}

/** Whether the update looks at the fields that it changes, and so is reported as `unchanged` if there are none. */
export const comparesFields = (
  run: Run,
  task: UpdateTask | { do: 'create' | 'discard' } | undefined,
  terms: ApplyOptions,
): boolean => task?.do === 'update' && (hasOldManagers(run, task.live, terms) || needsWholeObject(task));

async function previewCreate({ id, api }: Run, wanted: Wanted): Promise<Stored> {
  const { ref, manifest } = wanted;
  const body = bodyOf(id, wanted, manifest, {});
  return serverSideApply(api.client, ref, body, PREVIEW).catch((error: unknown) => {
    if (!cannotCreateByApply(error, ref.name)) throw error;
    return create(api.client, ref, body, { ...PREVIEW, strict: true });
  });
}
