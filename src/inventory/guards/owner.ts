import type { Ref } from '../../kube/resource.js';
import type { Verdict } from '../failure.js';
import type { View } from '../observe/view.js';
import { nameSome, type Candidate } from './guard.js';

/** An object that must outlive the run. */
export interface Survivor {
  ref: Ref;
  owners: readonly { uid: string }[];
}

/** By an owner's UID: the survivors that the garbage collector would take after it, however far down. */
export function dependentsByOwner(view: View, survivors: readonly Survivor[]): Map<string, Ref[]> {
  const dependents = new Map<string, Ref[]>();
  for (const { ref, owners } of survivors) {
    const ancestors = new Set(owners.map(({ uid }) => uid));
    for (const uid of ancestors) {
      const above = view.lineage.get(uid) ?? [];
      if (above !== 'gone') for (const owner of above) ancestors.add(owner.uid);
      if (!dependents.get(uid)?.push(ref)) dependents.set(uid, [ref]);
    }
  }
  return dependents;
}

export function owner({ live }: Candidate, dependents: ReadonlyMap<string, Ref[]>): Verdict | undefined {
  const taken = dependents.get(live.uid);
  return taken && { reason: 'in-use', message: `it owns ${nameSome(taken)}, which must stay` };
}
