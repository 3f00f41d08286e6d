import type { Ref } from '../../kube/resource.js';
import { liveIn, type Observed } from '../observe/observed.js';
import { containersOf } from '../member/containers.js';
import { describeSome } from '../health/waiting.js';
import type { Objection, PruneCandidate } from './guard.js';

/** An object that must outlive the run. */
export interface StayingObject {
  ref: Ref;
  owners: readonly { uid: string }[];
}

/** Stands for whatever owns an object that could not be read. */
const ANYONE = '*';

/** By an owner's UID: the staying objects that the garbage collector would take after it, however far down. */
export function dependentsByOwner(observed: Observed, staying: readonly StayingObject[]): Map<string, Ref[]> {
  const dependents = new Map<string, Ref[]>();
  for (const { ref, owners } of staying) {
    const indirect = containersOf(ref).flatMap((container) => liveIn(observed, container)?.owners ?? []);
    const ancestors = new Set([...owners, ...indirect].map(({ uid }) => uid));
    for (const uid of ancestors) {
      const above = observed.ownersByUid.get(uid) ?? [];
      if (above === 'unreadable') ancestors.add(ANYONE);
      else if (above !== 'gone') for (const owner of above) ancestors.add(owner.uid);
      if (!dependents.get(uid)?.push(ref)) dependents.set(uid, [ref]);
    }
  }
  return dependents;
}

export function owner(
  { live }: PruneCandidate,
  dependents: ReadonlyMap<string, Ref[]>,
): Objection | undefined {
  const [taken, atRisk] = [dependents.get(live.uid), dependents.get(ANYONE)];
  if (taken) return { reason: 'in-use', message: `it owns ${describeSome(taken)}, which must stay` };
  return (
    atRisk && {
      reason: 'blocked',
      message: `it may own ${describeSome(atRisk)}, whose owners cannot be read`,
    }
  );
}
