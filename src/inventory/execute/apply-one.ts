import type { Metadata, Ref } from '../../kube/resource.js';
import { retryOnConflict } from '../../kube/retry.js';
import type { Entry } from '../../ledger/entry.js';
import { DIGEST_MARK } from '../../manifest/annotations.js';
import { keyOf } from '../../manifest/identity.js';
import { fingerprintOf } from '../member/fingerprint.js';
import { isJob } from '../member/hooks.js';
import { whyFrozen } from '../member/keep-markers.js';
import { ownedBy } from '../member/owner-references.js';
import { observe } from '../observe/observe.js';
import { liveIn, nothingObserved } from '../observe/observed.js';
import { planApply, type ApplyOperation } from '../plan/apply.js';
import { ImmutableError } from '../merge/immutable.js';
import { entryOfWanted, isUnfinished, resultFor, waiting, type ObjectResult } from '../plan/operation.js';
import type { Wanted } from '../member/wanted.js';
import { ExplainedError, failureOf } from '../failure.js';
import type { Run } from '../run/run.js';
import { deleteForRecreate, deleteWanted, type WriteContext } from './recreate.js';
import { hasCode, isStale } from '../../kube/errors.js';
import { BAD_ENDS } from '../member/job-end.js';
import { exceedsQuota } from '../merge/quota.js';
import { waitingUntilGone } from './gone.js';
import { nameOf } from '../../ledger/format.js';
import { patchesOf } from '../member/patches.js';
import { inTurn, pauseAfter } from './turns.js';
import { writeTask, type WriteTask } from './write-task.js';

/** Creates or updates one object. Each write names the version that was read, so a conflict means: decide again. */
export async function applyOne(
  run: Run,
  context: WriteContext,
  planned: ApplyOperation,
): Promise<ObjectResult> {
  const { ref, entry, task: first } = planned;
  if (!first) return planned;
  const { wanted } = first;
  const seen = liveIn(context.guardInput.observed, ref);
  if (first.do === 'discard') {
    // The hook's own failure is what the caller needs to hear. If it stays, the next run replaces it.
    if (seen) await deleteWanted(run, context, wanted, seen.uid).catch(() => undefined);
    return planned;
  }

  let { action, reason } = planned.change;
  const unfinished = (waits: ObjectResult): ObjectResult => ({
    ...waits,
    begun: resultFor(ref, action, undefined, reason && { reason }).change,
  });
  /** Gives what the object comes to in this pass, if its predecessor is still terminating. */
  const makeRoom = async (uid: string): Promise<ObjectResult | undefined> => {
    const left = await deleteForRecreate(run, context, wanted, uid);
    run.patience.restart('quota', ref.namespace);
    return left && unfinished(waitingUntilGone(ref, entry, left));
  };
  const decideAgain = async (isFirst: boolean = false): Promise<ApplyOperation> => {
    const known = isFirst ? context.entries.get(keyOf(ref)) : entry;
    const subjects = {
      entries: new Map(known && [[keyOf(ref), known]]),
      wanted: [ref],
      roles: new Map([[keyOf(ref), wanted]]),
    };
    const { owner, listedBy } = context.guardInput.observed;
    const observed = await observe(run, subjects, { ...nothingObserved(run.id, owner), listedBy });
    const next = planApply(
      observed,
      wanted,
      known && { ...known, runFor: undefined, dependents: entry?.dependents },
      {
        ...context.passOptions,
        restarts: BAD_ENDS,
      },
    );
    if ('refusal' in next) throw new ExplainedError('conflict', next.refusal);
    const live = liveIn(observed, ref);
    if (live && next.task?.do === 'create') return unfinished(waitingUntilGone(ref, entry, live));
    // After a lost reply the object is there, and it is still this run that made it so.
    if (
      next.change.action === 'adopted' ||
      ((isFirst || next.change.action === 'created') && action !== 'created')
    )
      ({ action, reason } = next.change);
    return next;
  };
  const carryOut = async (operation: ApplyOperation, isFirst: boolean = false): Promise<ObjectResult> => {
    const { task } = operation;
    if (!task || task.do === 'discard')
      return isUnfinished(operation.change)
        ? operation
        : resultFor(ref, action, operation.entry, reason && { reason });
    try {
      const { metadata, same } = await writeTask(run, task, context.passOptions);
      const owned = ownedBy(context.guardInput.observed.owner, metadata.ownerReferences);
      const written = { ...writtenEntry(run, task, entry, metadata), owned: wanted.role ? undefined : owned };
      const idle = same && (task.do === 'update' || task.do === 'patch') && action === 'updated';
      const message = task.do === 'mark' && task.warning;
      return idle && isFirst
        ? resultFor(ref, 'unchanged', written)
        : resultFor(ref, action, written, { ...(reason && { reason }), ...(message && { message }) });
    } catch (error) {
      if (task.do === 'update' && recreates(wanted, error) && reason !== 'recreated') {
        [action, reason] = ['created', 'recreated'];
        return (await makeRoom(task.live.uid)) ?? carryOut(await decideAgain());
      }
      if (!mayPass(run, ref, error)) throw error;
      return unfinished(waiting(ref, entry, failureOf(error), { ref, until: 'retry' }));
    }
  };
  const waits = first.do === 'create' && first.replaces && seen ? await makeRoom(seen.uid) : undefined;
  if (waits) return waits;
  return retryOnConflict(ref.name, async (conflicts) => {
    const isFirst = conflicts === 0;
    if (!wanted.role) return carryOut(isFirst ? planned : await decideAgain(), isFirst);
    await pauseAfter(run, conflicts);
    // Another holder may just have done the same.
    return inTurn(run, ref, async () => carryOut(await decideAgain(isFirst), isFirst));
  });
}

/** Whether the server may have refused the object only because it has yet to catch up with this run's own writes. */
function mayPass({ patience, waits }: Run, ref: Ref, error: unknown): boolean {
  if (exceedsQuota(error)) return waits && patience.lasts('quota', ref.namespace);
  const mayBeOldSchema = hasCode(error, 400, 404, 422, 500) && !isStale(error, ref.name);
  return mayBeOldSchema && patience.lasts('schema', `${ref.plural}.${ref.group}`);
}

export const recreates = ({ recreate }: Wanted, error: unknown): boolean =>
  recreate !== undefined && error instanceof ImmutableError;

function writtenEntry({ id }: Run, task: WriteTask, intent: Entry | undefined, metadata: Metadata): Entry {
  const { wanted } = task;
  // That of a shared object is on the object, since any holder may change it.
  const fingerprint = wanted.role ? undefined : fingerprintOf(metadata);
  if (task.do === 'mark') return { ...task.entry, dependents: intent?.dependents, fingerprint };
  const patch = task.do === 'patch' ? patchesOf(wanted.ref, metadata)?.get(nameOf(id)) : undefined;
  const marker = whyFrozen(wanted.manifest.metadata);
  const once = marker?.as === 'once' || undefined;
  // Drift is not tracked for an object that is never updated.
  const frozen = marker !== undefined || task.do === 'annotate';
  return entryOfWanted(wanted, intent, {
    uid: metadata.uid,
    once,
    fingerprint: frozen ? undefined : (patch?.fingerprint ?? fingerprint),
    digest: wanted.storesDigest ? (patch?.digest ?? metadata.annotations?.[DIGEST_MARK]) : undefined,
    rollingOut: wanted.isUpstream ? (intent?.outdated ?? intent?.rollingOut) : undefined,
    watchFrom:
      isJob(wanted.ref) || (wanted.runs && wanted.ref.group !== '') ? metadata.resourceVersion : undefined,
    completed: intent?.uid === metadata.uid ? intent.completed : undefined,
    runFor: wanted.hook && intent?.runFor,
  });
}
