import type { Metadata } from '../../kube/resource.js';
import { retryOnConflict } from '../../kube/retry.js';
import type { Entry } from '../../ledger/entry.js';
import { CREATE_ONLY, DIGEST_MARK, ONCE } from '../../manifest/annotations.js';
import { keyOf } from '../../manifest/identity.js';
import { fingerprintOf } from '../member/fingerprint.js';
import { isJob } from '../member/hooks.js';
import { ownedBy } from '../member/owner-references.js';
import { observe } from '../observe/observe.js';
import { liveIn, nothingObserved } from '../observe/observed.js';
import { entryOfWanted, planApply, type ApplyOperation, type ApplyTask } from '../plan/apply.js';
import { ImmutableError } from '../merge/immutable.js';
import { settled, type Settled } from '../plan/operation.js';
import type { Wanted } from '../member/wanted.js';
import { ExplainedError } from '../failure.js';
import type { Run } from '../run/run.js';
import { createSuccessor, deleteForRecreate, deleteWanted, type WriteContext } from './recreate.js';
import { createObject, updateObject } from '../merge/write.js';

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
    const { owner, listedBy } = context.guardInput.observed;
    const observed = await observe(run, subjects, { ...nothingObserved(run.id, owner), listedBy });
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
      const create =
        reason === 'recreated' || (first.do === 'create' && first.replaces) ? createSuccessor : createObject;
      const { metadata, same } = await (task.do === 'create'
        ? create(run, wanted, context.terms)
        : updateObject(run, task, context.terms));
      const owned = ownedBy(context.guardInput.observed.owner, metadata.ownerReferences);
      const written = { ...writtenEntry(task, entry, metadata), owned };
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
  recreate !== undefined && error instanceof ImmutableError;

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
