import { nameOf } from '../../ledger/format.js';
import { liveIn, readOf } from '../observe/observed.js';
import { isContainer } from '../member/containers.js';
import { declaredOwners } from '../member/owner-references.js';
import { applied } from './applied.js';
import { contents } from './contents.js';
import type { GuardInput, Objection, PruneCandidate } from './guard.js';
import { keep } from './keep.js';
import { isLimit, limit } from './limits.js';
import { moved } from './moved.js';
import { dependentsByOwner, owner, type StayingObject } from './owner.js';
import { homeNamespace, systemNamespace } from './protected.js';
import { replaced } from './replaced.js';
import { patched, shared } from './shared.js';

const GUARDS = [patched, replaced, moved, applied, shared, keep, systemNamespace, homeNamespace];

/** A member that stays protects its owners and containers, and those protect theirs. */
export function judge(candidates: PruneCandidate[], input: GuardInput): Map<PruneCandidate, Objection> {
  const objections = new Map<PruneCandidate, Objection>();
  const kept = stayingObjects(input);
  // To a container these are foreign objects, which the caller may override.
  const theirs: StayingObject[] = [];
  const spare = (
    candidate: PruneCandidate,
    objection: Objection | undefined,
    among: StayingObject[] = kept,
  ): void => {
    if (!objection) return;
    objections.set(candidate, objection);
    // A container whose contents cannot be listed fails, and protects nothing: the next run judges it again.
    if (objection.reason === 'replaced' || objection.reason === 'unavailable') return;
    if (objection.reason === 'patch') return;
    const list = objection.reason === 'moved' || objection.reason === 'shared' ? theirs : among;
    list.push({ ref: candidate.ref, owners: candidate.live.owners });
  };
  for (const candidate of candidates) {
    spare(
      candidate,
      GUARDS.reduce<Objection | undefined>((found, guard) => found ?? guard(candidate, input), undefined),
    );
  }
  for (let spared = -1; spared < objections.size;) {
    spared = objections.size;
    const open = candidates.filter((candidate) => !objections.has(candidate));
    const going = new Set(open.map(({ live }) => live.uid));
    const dependents = dependentsByOwner(input.observed, [...kept, ...theirs]);
    for (const candidate of open.filter(({ live }) => !live.terminating)) {
      spare(
        candidate,
        owner(candidate, dependents) ?? contents(candidate, input, { kept, going, dependents }),
      );
    }
    // These stay only for as long as their Namespace does, and must not hold it themselves.
    for (const candidate of open.filter((one) => !objections.has(one)))
      spare(candidate, limit(candidate, input, objections), theirs);
  }
  return objections;
}

/** What stays and is not dropped now: wanted objects, and kept ones that left the ledger earlier. */
function stayingObjects({ observed, wanted, dropped, mode }: GuardInput): StayingObject[] {
  const staying = wanted.map(({ ref, manifest }) => {
    const declared = declaredOwners(manifest);
    return {
      ref,
      owners: [
        ...(liveIn(observed, ref)?.owners ?? []),
        ...declared.map(({ uid }) => ({ uid: String(uid) })),
      ],
    };
  });
  const remembered = dropped.flatMap((entry) =>
    (entry.dependents ?? []).flatMap((ref): StayingObject[] => {
      const read = readOf(observed, ref);
      if (read.state === 'unknown') return [{ ref, owners: [{ uid: liveIn(observed, entry)?.uid ?? '' }] }];
      const live = liveIn(observed, ref);
      const theirs = live?.markedBy !== undefined && live.markedBy !== nameOf(observed.id);
      // A Namespace, a CRD or a limit is also released with no marker: when it is protected, or in use.
      return live && (live.keep[mode] ?? (theirs || isContainer(ref) || isLimit(ref)))
        ? [{ ref, owners: live.owners }]
        : [];
    }),
  );
  return [...staying, ...remembered];
}
