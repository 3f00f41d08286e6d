import { immutableFields } from '../../kube/errors.js';
import type { Metadata } from '../../kube/resource.js';
import { retryOnConflict } from '../../kube/retry.js';
import { mergePatch, ONLY_IF_ABSENT, serverSideApply } from '../../kube/write.js';
import type { Entry } from '../../ledger/entry.js';
import type { InventoryId } from '../../ledger/format.js';
import { CREATE_ONLY, DIGEST_MARK, IGNORE_FIELDS, ONCE, OWNER_MARK } from '../../manifest/annotations.js';
import { keyOf } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { fieldChanges } from '../member/field-changes.js';
import { fingerprintOf } from '../member/fingerprint.js';
import { isJob } from '../member/hooks.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { ownerMark } from '../member/mark.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import { liveIn, nothingObserved } from '../observe/observed.js';
import {
  entryOfWanted,
  planApply,
  type ApplyOperation,
  type ApplyTask,
  type ApplyTerms,
} from '../plan/apply.js';
import { settled, type Settled } from '../plan/operation.js';
import type { Wanted } from '../plan/wanted.js';
import { ExplainedError } from '../run/failure.js';
import type { Run } from '../run/run.js';
import { deleteForRecreate, deleteWanted, type WriteContext } from './recreate.js';
import { takeFields } from './take-fields.js';

type WriteTask = Exclude<ApplyTask, { do: 'discard' }>;

/** Creates or updates one object. Each write names the version that was read, so a conflict means: decide again. */
export async function applyOne(run: Run, context: WriteContext, planned: ApplyOperation): Promise<Settled> {
  const { ref, entry, task: first } = planned;
  if (!first) return planned;
  const { wanted } = first;
  const seen = liveIn(context.guardInput.observed, ref);
  if (first.do === 'discard') {
    // The hook's own failure is what the caller needs to hear. If it stays, the next run replaces it.
    if (seen) await deleteWanted(run, context, wanted, seen.uid).catch(() => undefined);
    return planned;
  }
  if (first.do === 'create' && first.replaces && seen)
    await deleteForRecreate(run, context, wanted, seen.uid);

  let { action, reason } = planned.change;
  const decideAgain = async (): Promise<ApplyOperation> => {
    const subjects = { entries: new Map(entry && [[keyOf(ref), entry]]), wanted: [ref] };
    const observed = await observe(run, subjects, nothingObserved(run.id, context.guardInput.observed.owner));
    const next = planApply(observed, wanted, entry && { ...entry, runFor: undefined }, {
      ...context.terms,
      resumed: false,
    });
    if ('refusal' in next) throw new ExplainedError('conflict', next.refusal);
    if (next.task?.do === 'create' && next.task.after)
      throw new ExplainedError('terminating', 'it is being deleted');
    // After a lost reply the object is there, and it is still this run that made it so.
    if (next.change.action === 'adopted' || (next.change.action === 'created' && action !== 'created'))
      ({ action, reason } = next.change);
    return next;
  };
  const carryOut = async (operation: ApplyOperation): Promise<Settled> => {
    const { task } = operation;
    if (!task || task.do === 'discard')
      return operation.change.action === 'failed'
        ? operation
        : settled(ref, action, operation.entry, reason && { reason });
    try {
      const { metadata, same } = await write(run, task, context.terms);
      const written = writtenEntry(task, entry, metadata);
      const idle = same && task.do === 'update' && action === 'updated';
      return idle && operation === planned
        ? settled(ref, 'unchanged', written)
        : settled(ref, action, written, reason && { reason });
    } catch (error) {
      if (task.do !== 'update' || !recreates(wanted, error) || reason === 'recreated') throw error;
      await deleteForRecreate(run, context, wanted, task.live.uid);
      [action, reason] = ['created', 'recreated'];
      return carryOut(await decideAgain());
    }
  };
  return retryOnConflict(ref.name, async (conflicts) =>
    carryOut(conflicts === 0 ? planned : await decideAgain()),
  );
}

export const recreates = ({ recreate }: Wanted, error: unknown): boolean =>
  recreate !== undefined && immutableFields(error).length > 0;

function writtenEntry(task: WriteTask, intent: Entry | undefined, metadata: Metadata): Entry {
  const { wanted } = task;
  const { annotations } = wanted.manifest.metadata;
  const once = annotations?.[ONCE] === 'true' || undefined;
  // Drift is not tracked for an object that is never updated.
  const frozen = once ?? (task.do === 'annotate' || annotations?.[CREATE_ONLY] === 'true');
  return entryOfWanted(wanted, intent, {
    uid: metadata.uid,
    once,
    fingerprint: frozen ? undefined : fingerprintOf(metadata),
    digest: wanted.storesDigest ? metadata.annotations?.[DIGEST_MARK] : undefined,
    watchFrom: isJob(wanted.ref) ? metadata.resourceVersion : undefined,
    completed: intent?.uid === metadata.uid ? intent.completed : undefined,
    runFor: wanted.hook && intent?.runFor,
  });
}

/** `same` is true if nothing but our marks has changed. */
async function write(
  run: Run,
  task: WriteTask,
  { absorbManagers }: ApplyTerms,
): Promise<{ metadata: Metadata; same?: boolean }> {
  const {
    id,
    api: { client },
  } = run;
  const { wanted } = task;
  const { ref, manifest } = wanted;
  if (task.do === 'create')
    return serverSideApply(client, ref, bodyOf(id, wanted, manifest, { resourceVersion: ONLY_IF_ABSENT }));

  const { live, annotate } = task;
  const taken = await takeFields(run, ref, live, { manifest, absorbManagers });
  let preconditions = { uid: live.uid, resourceVersion: (taken?.metadata ?? live).resourceVersion };
  if (task.do === 'annotate' || annotate) {
    const { metadata } = await mergePatch(client, ref, {
      metadata: { ...preconditions, annotations: annotate },
    });
    if (task.do === 'annotate') return { metadata };
    preconditions = { ...preconditions, resourceVersion: metadata.resourceVersion };
  }
  // The precondition also proves that these live values are still current.
  const ignores = manifest.metadata.annotations?.[IGNORE_FIELDS] !== undefined;
  const fields = ignores ? withLiveValues(manifest, await client.reader.get(ref, 'whole')) : manifest;
  const applied = await serverSideApply(client, ref, bodyOf(id, wanted, fields, preconditions), {
    depth: taken ? 'whole' : 'metadata',
  });
  const { metadata } = applied;
  return {
    metadata,
    same: taken
      ? fieldChanges(ref, taken, applied).length === 0
      : metadata.resourceVersion === live.resourceVersion,
  };
}

/** What is sent: `fields` with our marks and the preconditions. */
export function bodyOf(
  id: InventoryId,
  { ref, digest }: Wanted,
  fields: Manifest,
  preconditions: object,
): Manifest {
  const marks = { [OWNER_MARK]: ownerMark(id, ref), [DIGEST_MARK]: digest };
  const annotations = { ...fields.metadata.annotations, ...marks };
  return { ...fields, metadata: { ...fields.metadata, ...preconditions, annotations } };
}
