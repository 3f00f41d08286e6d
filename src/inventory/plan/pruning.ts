import type { Ref } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { failureOf, type Verdict } from '../failure.js';
import type { Candidate } from '../guards/guard.js';
import { judge } from '../guards/judge.js';
import type { Live } from '../observe/live.js';
import { sightingOf, type View } from '../observe/view.js';
import { isContainer, isHome } from '../order.js';
import { releaseCommand } from '../spelling.js';
import { failed, held, outcome, type Outcome, type Step } from './step.js';

/** All that decides what becomes of the entries that are no longer wanted. */
export interface Pruning {
  view: View;
  entries: Entries;
  wanted: readonly { ref: Ref; manifest?: Manifest }[];
  wantedUids: ReadonlySet<string>;
  dropped: readonly Entry[];
  /** By identity: the members that could not be deleted. */
  stuck: Map<string, Ref>;
  /** `delete` must finish, so it releases what `prune` would hold. */
  occasion: 'prune' | 'delete';
  deleteContents: boolean;
}

export interface DropTask {
  /** `release` writes nothing. It is a task so that it is decided again when its stage comes. */
  do: 'delete' | 'unmark' | 'release';
  live: Live;
}
export type DropStep = Step<DropTask>;

export function planDrops(pruning: Pruning): DropStep[] {
  const { view, dropped } = pruning;
  const candidates = new Map<Entry, Candidate>();
  const stuck = new Map(pruning.stuck);
  for (const entry of dropped) {
    const sighting = sightingOf(view, entry);
    if (sighting.state === 'live') candidates.set(entry, { entry, ref: sighting.ref, live: sighting.object });
    if (sighting.state === 'unknown') stuck.set(keyOf(entry), entry);
  }
  const verdicts = judge([...candidates.values()], { ...pruning, stuck });

  return dropped.map((entry) => {
    const candidate = candidates.get(entry);
    if (candidate) return stepFor(candidate, verdicts.get(candidate), pruning);
    const sighting = sightingOf(view, entry);
    return sighting.state === 'unknown'
      ? undeleted(view, entry, failureOf(sighting.error))
      : outcome(entry, 'deleted', undefined, { uid: entry.uid, reason: 'already-gone' });
  });
}

function stepFor(
  { entry, ref, live }: Candidate,
  verdict: Verdict | undefined,
  { view, occasion }: Pruning,
): DropStep {
  const { uid } = live;
  const intent: Entry = { ...entry, uid, phase: 'deleting', held: undefined, error: undefined };
  if (!verdict) return { ...outcome(ref, 'deleted', intent), task: { do: 'delete', live } };
  if (verdict.reason === 'blocked') return failed(ref, entry, verdict);
  if (verdict.reason === 'in-use' && occasion === 'prune') return held(entry, verdict);

  // A later delete that finds no ledger goes by the mark of the ledger's Namespace, so that one loses it too.
  const unmarks = live.markedBy === nameOf(view.id) && (verdict.reason === 'keep' || isHome(view.id, ref));
  // The finalizers of earlier stages may yet empty a container.
  const mayEmpty = verdict.reason === 'in-use' && isContainer(ref);
  if (!unmarks && !mayEmpty) return outcome(ref, 'released', undefined, { uid: entry.uid, ...verdict });
  const task: DropTask = { do: unmarks ? 'unmark' : 'release', live };
  return { ...outcome(ref, 'released', mayEmpty ? intent : entry, { uid, ...verdict }), task };
}

/** A failure to delete, with the way out. */
export function undeleted(view: View, entry: Entry, { reason, message }: Verdict): Outcome {
  const hint = `To leave it and go on: ${releaseCommand(view.id, entry)}`;
  const { change, ...rest } = failed(entry, entry, { reason, message });
  return { ...rest, change: { ...change, message: `${message.replace(/\.$/, '')}. ${hint}` } };
}
