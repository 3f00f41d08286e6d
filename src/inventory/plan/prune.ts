import type { Ref } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { failureOf, type Explanation } from '../run/failure.js';
import type { Candidate } from '../guards/guard.js';
import { judge } from '../guards/judge.js';
import type { Live } from '../observe/live.js';
import { readOf, type Observed } from '../observe/observed.js';
import { isContainer, isLedgerNamespace } from './order.js';
import { releaseCommand } from '../member/spelling.js';
import { failed, held, settled, type Settled, type Operation } from './operation.js';

/** All that decides what becomes of the entries that are no longer wanted. */
export interface Pruning {
  observed: Observed;
  entries: Entries;
  wanted: readonly { ref: Ref; manifest?: Manifest }[];
  wantedUids: ReadonlySet<string>;
  dropped: readonly Entry[];
  /** By identity: the members that could not be deleted. */
  stuck: Map<string, Ref>;
  /** `delete` must finish, so it releases what `prune` would hold. */
  mode: 'prune' | 'delete';
  deleteContents: boolean;
}

export interface PruneTask {
  /** `release` writes nothing. It is a task so that it is decided again when its stage comes. */
  do: 'delete' | 'unmark' | 'release';
  live: Live;
}
export type PruneOperation = Operation<PruneTask>;

export function planPrunes(pruning: Pruning): PruneOperation[] {
  const { observed, dropped } = pruning;
  const candidates = new Map<Entry, Candidate>();
  const stuck = new Map(pruning.stuck);
  for (const entry of dropped) {
    const read = readOf(observed, entry);
    if (read.state === 'live') candidates.set(entry, { entry, ref: read.ref, live: read.object });
    if (read.state === 'unknown') stuck.set(keyOf(entry), entry);
  }
  const verdicts = judge([...candidates.values()], { ...pruning, stuck });

  return dropped.map((entry) => {
    const candidate = candidates.get(entry);
    if (candidate) return stepFor(candidate, verdicts.get(candidate), pruning);
    const read = readOf(observed, entry);
    return read.state === 'unknown'
      ? undeleted(observed, entry, failureOf(read.error))
      : settled(entry, 'deleted', undefined, { uid: entry.uid, reason: 'already-gone' });
  });
}

function stepFor(
  { entry, ref, live }: Candidate,
  verdict: Explanation | undefined,
  { observed, mode }: Pruning,
): PruneOperation {
  const { uid } = live;
  const intent: Entry = { ...entry, uid, phase: 'deleting', held: undefined, error: undefined };
  if (!verdict) return { ...settled(ref, 'deleted', intent), task: { do: 'delete', live } };
  if (verdict.reason === 'blocked') return failed(ref, entry, verdict);
  if (verdict.reason === 'in-use' && mode === 'prune') return held(entry, verdict);

  // A later delete that finds no ledger goes by the mark of the ledger's Namespace, so that one loses it too.
  const unmarks =
    live.markedBy === nameOf(observed.id) &&
    (verdict.reason === 'keep' || isLedgerNamespace(observed.id, ref));
  // The finalizers of earlier stages may yet empty a container.
  const mayEmpty = verdict.reason === 'in-use' && isContainer(ref);
  if (!unmarks && !mayEmpty) return settled(ref, 'released', undefined, { uid: entry.uid, ...verdict });
  const task: PruneTask = { do: unmarks ? 'unmark' : 'release', live };
  return { ...settled(ref, 'released', mayEmpty ? intent : entry, { uid, ...verdict }), task };
}

/** A failure to delete, with the way out. */
export function undeleted(observed: Observed, entry: Entry, { reason, message }: Explanation): Settled {
  const hint = `To leave it and go on: ${releaseCommand(observed.id, entry)}`;
  const { change, ...rest } = failed(entry, entry, { reason, message });
  return { ...rest, change: { ...change, message: `${message.replace(/\.$/, '')}. ${hint}` } };
}
