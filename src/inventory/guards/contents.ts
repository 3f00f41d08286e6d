import type { Ref } from '../../kube/resource.js';
import { ledgerRef } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import type { Verdict } from '../failure.js';
import type { Live } from '../observe/live.js';
import type { Occupant, View } from '../observe/view.js';
import { contains, isContainer } from '../order.js';
import type { Pruning } from '../plan/pruning.js';
import { nameSome, type Candidate } from './guard.js';
import type { Survivor } from './owner.js';

export interface Fates {
  /** Members that are wanted, kept or held. */
  kept: readonly Survivor[];
  /** The UIDs of the members that this run deletes. */
  going: ReadonlySet<string>;
  /** By UID: the survivors that an object owns. */
  dependents: ReadonlyMap<string, Ref[]>;
}

const OVERRIDE = '. To delete them too, pass --dangerous-delete-contents';

/** A Namespace takes everything in it, and a CRD every instance. */
export function contents(
  { ref }: Candidate,
  pruning: Pruning,
  { kept, going, dependents }: Fates,
): Verdict | undefined {
  if (!isContainer(ref)) return undefined;
  const { view, occasion, stuck, deleteContents } = pruning;
  const { occupants, blindSpots } = view.contents.get(keyOf(ref)) ?? {
    occupants: [],
    blindSpots: ['it was not read'],
  };

  // A child inherits its parent's keep marker, and may still have it when the parent no longer does.
  const isKept = (live: Live): boolean =>
    live.keep[occasion] !== undefined && !live.terminating && !follows(live.owners, view, going);
  const needed = [
    ...kept.filter((survivor) => contains(ref, survivor.ref)),
    ...occupants.filter(({ live }) => isKept(live)),
  ];
  if (needed.length > 0) {
    return {
      reason: 'in-use',
      message: `it holds ${nameSome(needed.map((one) => one.ref))}, which must stay`,
    };
  }
  const owned = occupants.flatMap(({ live }) => dependents.get(live.uid) ?? []);
  if (owned.length > 0)
    return { reason: 'in-use', message: `it holds an owner of ${nameSome(owned)}, which must stay` };
  // Deleting it would get around whatever refused the member's own DELETE.
  const waitsFor = [...stuck.values()].filter((member) => contains(ref, member));
  if (waitsFor.length > 0) return { reason: 'blocked', message: `it waits for ${nameSome(waitsFor)}` };
  if (deleteContents) return undefined;

  const hint = view.embedded ? '' : OVERRIDE;
  const foreign = occupants.filter((occupant) => isForeign(occupant, view, going)).map((one) => one.ref);
  if (foreign.length > 0) {
    return {
      reason: 'in-use',
      message: `it holds objects that are not ours: ${nameSome(foreign)}${hint}`,
    };
  }
  if (blindSpots.length === 0) return undefined;
  const why = blindSpots.slice(0, 3).join(', ');
  return { reason: 'in-use', message: `it may hold objects that are not ours: ${why}${hint}` };
}

function isForeign({ ref, live, incidental }: Occupant, view: View, going: ReadonlySet<string>): boolean {
  if (going.has(live.uid) || live.terminating || keyOf(ref) === keyOf(ledgerRef(view.id))) return false;
  return live.markedBy !== undefined || !(incidental || follows(live.owners, view, going));
}

/** Whether the garbage collector takes an object with these owners anyway. */
function follows(
  owners: readonly { uid: string }[],
  view: View,
  going: ReadonlySet<string>,
  path: readonly string[] = [],
): boolean {
  return (
    owners.length > 0 &&
    owners.every(({ uid }) => {
      const above = view.lineage.get(uid) ?? [];
      if (above === 'unreadable') return false;
      return (
        going.has(uid) ||
        above === 'gone' ||
        (!path.includes(uid) && follows(above, view, going, [...path, uid]))
      );
    })
  );
}
