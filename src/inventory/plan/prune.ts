import { UnservedError } from '../../kube/read-many.js';
import type { Entry } from '../../ledger/entry.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { GuardInput, Objection, PruneCandidate } from '../guards/guard.js';
import { judge } from '../guards/judge.js';
import { isLimit } from '../guards/limits.js';
import { isContainer, isLedgerNamespace } from '../member/containers.js';
import { releaseCommand } from '../member/spelling.js';
import { isMarkedFor, type Live } from '../observe/live.js';
import { readOf } from '../observe/observed.js';
import { failureOf, type Explanation } from '../failure.js';
import { failed, held, resultFor, type Operation, type ObjectResult } from './operation.js';
import { isWorkload } from '../member/order.js';
import { RefusalError } from '../../manifest/errors.js';
import { describeSome } from '../health/waiting.js';

export interface PruneTask {
  /**
   * `leave` takes back our hold on a shared object, or our patch. `release` writes nothing: it is a task so that it is
   * decided again when its stage comes.
   */
  do: 'delete' | 'unmark' | 'leave' | 'release';
  live: Live;
}
export interface PruneOperation extends Operation<PruneTask> {
  /** Its API is down, and no member can be what serves it, so it holds up no later stage of its wave. */
  servedElsewhere?: boolean;
}

export const APPLY_FAILED: Explanation = {
  reason: 'apply-failed',
  message: 'nothing is pruned until every wanted object is in place',
};
const OWN_RIGHTS: Explanation = {
  reason: 'blocked',
  message: 'deleting it would take away the rights that this run needs to finish. Run it as another user',
};

/** One operation for each dropped entry, in their order. */
export function planPrunes(input: GuardInput): PruneOperation[] {
  const { observed, dropped } = input;
  if (dropped.length === 0) return [];
  const candidates = new Map<Entry, PruneCandidate>();
  const stuck = new Map(input.stuck);
  for (const entry of dropped) {
    const read = readOf(observed, entry);
    if (read.state === 'live') candidates.set(entry, { entry, ref: read.ref, live: read.object });
    if (read.state === 'unknown' || observed.ownRights.has(keyOf(entry))) stuck.set(keyOf(entry), entry);
  }
  const objections = judge([...candidates.values()], { ...input, stuck });
  const hasServer = dropped.some((entry) => isWorkload(entry) || entry.kind === 'Service');

  return dropped.map((entry) => {
    const candidate = candidates.get(entry);
    if (candidate) return operationFor(candidate, objections.get(candidate), input);
    const read = readOf(observed, entry);
    if (read.state !== 'unknown')
      return resultFor(entry, 'deleted', undefined, { uid: entry.uid, reason: 'already-gone' });
    const servedElsewhere = read.error instanceof UnservedError && !hasServer;
    return { ...undeleted(observed.id, entry, failureOf(read.error)), servedElsewhere };
  });
}

function operationFor(
  { entry, ref, live }: PruneCandidate,
  objection: Objection | undefined,
  { observed: { id, owner, ownRights }, mode }: GuardInput,
): PruneOperation {
  const { uid } = live;
  const intent: Entry = {
    ...entry,
    uid,
    phase: 'deleting',
    held: undefined,
    heldBy: undefined,
    error: undefined,
  };
  if (!objection) {
    if (ownRights.has(keyOf(entry))) return undeleted(id, entry, OWN_RIGHTS);
    return { ...resultFor(ref, 'deleted', intent), task: { do: 'delete', live } };
  }
  const { heldBy, ...why } = objection;
  if (why.reason === 'blocked' || why.reason === 'unavailable') return failed(ref, entry, why);
  if (why.reason === 'in-use' && mode === 'prune') return held({ ...entry, heldBy }, why);

  const isMarked = isMarkedFor(live, id);
  const leave = (planned: Entry): PruneOperation => ({
    ...resultFor(ref, 'released', planned, { uid, ...why }),
    task: { do: 'leave', live },
  });
  if (why.reason === 'patch' && (isMarked || live.patches?.has(nameOf(id)))) return leave(entry);
  if (live.holders && isMarked && why.reason !== 'keep') return leave(intent);
  // Another holder that is leaving may have found our entry, and be about to count on it. A write makes it look again.
  if (why.reason === 'shared' && entry.uid) return leave({ ...intent, uid: entry.uid });

  // A later delete that finds no ledger goes by the mark of the ledger's Namespace, so that one loses it too.
  const losesMark = isMarked && (why.reason === 'keep' || isLedgerNamespace(id, ref));
  // The garbage collector would delete it with the ledger's owner.
  const losesOwner =
    why.reason !== 'replaced' &&
    why.reason !== 'patch' &&
    live.owners.some((reference) => reference.uid === owner?.uid);
  // The finalizers of earlier stages may yet empty a container.
  const mayEmpty = why.reason === 'in-use' && (isContainer(ref) || isLimit(ref));
  if (!losesMark && !losesOwner && !mayEmpty)
    return resultFor(ref, 'released', undefined, { uid: entry.uid, ...why });
  const task: PruneTask = { do: losesMark || losesOwner ? 'unmark' : 'release', live };
  return { ...resultFor(ref, 'released', mayEmpty ? intent : entry, { uid, ...why }), task };
}

/** Refuses a run that would delete more than `most` members. */
export function checkMaxPrune(prunes: readonly PruneOperation[], most: number = Infinity): void {
  const doomed = prunes.filter(({ task }) => task?.do === 'delete' && !task.live.terminating);
  if (doomed.length <= most) return;
  const names = describeSome(doomed.map(({ ref }) => ref));
  const message = `this would delete ${doomed.length} of the members, and the limit is ${most}: ${names}`;
  throw new RefusalError([
    { message, remedy: { goal: 'To delete them', option: 'maxPrune', value: doomed.length } },
  ]);
}

/** A failure to delete, with the way out. */
export function undeleted(id: InventoryId, entry: Entry, why: Explanation): ObjectResult {
  return failed(entry, entry, {
    ...why,
    remedy: { goal: 'To leave it and go on', command: releaseCommand(id, entry) },
  });
}
