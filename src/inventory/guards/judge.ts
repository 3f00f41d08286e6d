import { nameOf } from '../../ledger/format.js';
import { isJsonObject } from '../../manifest/object.js';
import type { Explanation } from '../run/failure.js';
import { liveIn, readOf } from '../observe/observed.js';
import type { Pruning } from '../plan/prune.js';
import { applied } from './applied.js';
import { contents } from './contents.js';
import type { Candidate } from './guard.js';
import { keep } from './keep.js';
import { moved } from './moved.js';
import { dependentsByOwner, owner, type Survivor } from './owner.js';
import { homeNamespace, systemNamespace } from './protected.js';
import { replaced } from './replaced.js';

const GUARDS = [replaced, moved, applied, keep, systemNamespace, homeNamespace];

/** A member that stays protects its owners and containers, and those protect theirs. */
export function judge(candidates: Candidate[], pruning: Pruning): Map<Candidate, Explanation> {
  const verdicts = new Map<Candidate, Explanation>();
  const kept = outsiders(pruning);
  // To a container these are foreign objects, which the caller may override.
  const theirs: Survivor[] = [];
  const spare = (candidate: Candidate, verdict: Explanation | undefined): void => {
    if (!verdict) return;
    verdicts.set(candidate, verdict);
    if (verdict.reason === 'replaced') return;
    (verdict.reason === 'moved' ? theirs : kept).push({ ref: candidate.ref, owners: candidate.live.owners });
  };
  for (const candidate of candidates) {
    spare(
      candidate,
      GUARDS.reduce<Explanation | undefined>((found, guard) => found ?? guard(candidate, pruning), undefined),
    );
  }
  for (let spared = -1; spared < verdicts.size;) {
    spared = verdicts.size;
    const open = candidates.filter((candidate) => !verdicts.has(candidate));
    const going = new Set(open.map(({ live }) => live.uid));
    const dependents = dependentsByOwner(pruning.observed, [...kept, ...theirs]);
    for (const candidate of open.filter(({ live }) => !live.terminating)) {
      spare(
        candidate,
        owner(candidate, dependents) ?? contents(candidate, pruning, { kept, going, dependents }),
      );
    }
  }
  return verdicts;
}

/** The survivors that are not dropped now: wanted objects, and kept ones that left the ledger earlier. */
function outsiders({ observed, wanted, dropped, mode }: Pruning): Survivor[] {
  const staying = wanted.map(({ ref, manifest }) => {
    const declared = [manifest?.metadata.ownerReferences].flat().filter(isJsonObject);
    return {
      ref,
      owners: [
        ...(liveIn(observed, ref)?.owners ?? []),
        ...declared.map(({ uid }) => ({ uid: String(uid) })),
      ],
    };
  });
  const remembered = dropped.flatMap((entry) =>
    (entry.dependents ?? []).flatMap((ref): Survivor[] => {
      const read = readOf(observed, ref);
      if (read.state === 'unknown') return [{ ref, owners: [{ uid: liveIn(observed, entry)?.uid ?? '' }] }];
      const live = liveIn(observed, ref);
      const theirs = live?.markedBy !== undefined && live.markedBy !== nameOf(observed.id);
      return live && (live.keep[mode] ?? theirs) ? [{ ref, owners: live.owners }] : [];
    }),
  );
  return [...staying, ...remembered];
}
