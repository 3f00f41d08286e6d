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
import {
  entryOfWanted,
  planApply,
  type ApplyOperation,
  type ApplyTask,
  type ApplyTerms,
} from '../plan/apply.js';
import { ImmutableError } from '../merge/immutable.js';
import { isUnfinished, settled, waiting, type Settled } from '../plan/operation.js';
import type { Wanted } from '../member/wanted.js';
import { ExplainedError, failureOf } from '../failure.js';
import type { Run } from '../run/run.js';
import { deleteForRecreate, deleteWanted, type WriteContext } from './recreate.js';
import { createObject, updateObject, type Written } from '../merge/write.js';
import { hasCode, isStale } from '../../kube/errors.js';
import { mergePatch } from '../../kube/write.js';
import { BAD_ENDS } from '../member/job-end.js';
import { exceedsQuota } from '../merge/quota.js';
import { waitingUntilGone } from './gone.js';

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

  let { action, reason } = planned.change;
  const unfinished = (waits: Settled): Settled => ({
    ...waits,
    begun: settled(ref, action, undefined, reason && { reason }).change,
  });
  /** Gives what the object comes to in this pass, if its predecessor is still terminating. */
  const makeRoom = async (uid: string): Promise<Settled | undefined> => {
    const left = await deleteForRecreate(run, context, wanted, uid);
    run.patience.restart('quota', ref.namespace);
    return left && unfinished(waitingUntilGone(ref, entry, left));
  };
  const decideAgain = async (): Promise<ApplyOperation> => {
    const subjects = { entries: new Map(entry && [[keyOf(ref), entry]]), wanted: [ref] };
    const { owner, listedBy } = context.guardInput.observed;
    const observed = await observe(run, subjects, { ...nothingObserved(run.id, owner), listedBy });
    const next = planApply(observed, wanted, entry && { ...entry, runFor: undefined }, {
      ...context.terms,
      restarts: BAD_ENDS,
    });
    if ('refusal' in next) throw new ExplainedError('conflict', next.refusal);
    const live = liveIn(observed, ref);
    if (live && next.task?.do === 'create') return unfinished(waitingUntilGone(ref, entry, live));
    // After a lost reply the object is there, and it is still this run that made it so.
    if (next.change.action === 'adopted' || (next.change.action === 'created' && action !== 'created'))
      ({ action, reason } = next.change);
    return next;
  };
  const carryOut = async (operation: ApplyOperation): Promise<Settled> => {
    const { task } = operation;
    if (!task || task.do === 'discard')
      return isUnfinished(operation.change)
        ? operation
        : settled(ref, action, operation.entry, reason && { reason });
    try {
      const { metadata, same } = await write(run, task, context.terms);
      const owned = ownedBy(context.guardInput.observed.owner, metadata.ownerReferences);
      const written = { ...writtenEntry(task, entry, metadata), owned };
      const idle = same && task.do === 'update' && action === 'updated';
      return idle && operation === planned
        ? settled(ref, 'unchanged', written)
        : settled(ref, action, written, reason && { reason });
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
  return (
    waits ??
    retryOnConflict(ref.name, async (conflicts) => carryOut(conflicts === 0 ? planned : await decideAgain()))
  );
}

async function write(run: Run, task: WriteTask, terms: ApplyTerms): Promise<Written> {
  if (task.do === 'create') return createObject(run, task.wanted, terms);
  if (!task.owners) return updateObject(run, task, terms);
  const { uid, resourceVersion } = task.live;
  const metadata = { uid, resourceVersion, ownerReferences: task.owners };
  return mergePatch(run.api.client, task.wanted.ref, { metadata });
}

/** Whether the server may have refused the object only because it has yet to catch up with this run's own writes. */
function mayPass({ patience, waits }: Run, ref: Ref, error: unknown): boolean {
  if (exceedsQuota(error)) return waits && patience.lasts('quota', ref.namespace);
  const mayBeOldSchema = hasCode(error, 400, 404, 422, 500) && !isStale(error, ref.name);
  return mayBeOldSchema && patience.lasts('schema', `${ref.plural}.${ref.group}`);
}

export const recreates = ({ recreate }: Wanted, error: unknown): boolean =>
  recreate !== undefined && error instanceof ImmutableError;

function writtenEntry(task: WriteTask, intent: Entry | undefined, metadata: Metadata): Entry {
  const { wanted } = task;
  if (intent && 'owners' in task) return { ...intent, fingerprint: fingerprintOf(metadata) };
  const marker = whyFrozen(wanted.manifest.metadata);
  const once = marker?.as === 'once' || undefined;
  // Drift is not tracked for an object that is never updated.
  const frozen = marker !== undefined || task.do === 'annotate';
  return entryOfWanted(wanted, intent, {
    uid: metadata.uid,
    once,
    fingerprint: frozen ? undefined : fingerprintOf(metadata),
    digest: wanted.storesDigest ? metadata.annotations?.[DIGEST_MARK] : undefined,
    rollingOut: wanted.isUpstream ? (intent?.outdated ?? intent?.rollingOut) : undefined,
    watchFrom:
      isJob(wanted.ref) || (wanted.runs && wanted.ref.group !== '') ? metadata.resourceVersion : undefined,
    completed: intent?.uid === metadata.uid ? intent.completed : undefined,
    runFor: wanted.hook && intent?.runFor,
  });
}
