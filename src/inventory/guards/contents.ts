import type { Ref } from '../../kube/resource.js';
import { ledgerRef } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import type { Explanation } from '../run/failure.js';
import type { Live } from '../observe/live.js';
import type { Contained, Observed } from '../observe/observed.js';
import { contains, isContainer } from '../plan/order.js';
import type { Pruning } from '../plan/prune.js';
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
): Explanation | undefined {
  if (!isContainer(ref)) return undefined;
  const { observed, mode, stuck, deleteContents } = pruning;
  const { objects, blindSpots } = observed.contents.get(keyOf(ref)) ?? {
    objects: [],
    blindSpots: ['it was not read'],
  };

  // A child inherits its parent's keep marker, and may still have it when the parent no longer does.
  const isKept = (live: Live): boolean =>
    live.keep[mode] !== undefined && !live.terminating && !follows(live.owners, observed, going);
  const needed = [
    ...kept.filter((survivor) => contains(ref, survivor.ref)),
    ...objects.filter(({ live }) => isKept(live)),
  ];
  if (needed.length > 0) {
    return {
      reason: 'in-use',
      message: `it holds ${nameSome(needed.map((one) => one.ref))}, which must stay`,
    };
  }
  const owned = objects.flatMap(({ live }) => dependents.get(live.uid) ?? []);
  if (owned.length > 0)
    return { reason: 'in-use', message: `it holds an owner of ${nameSome(owned)}, which must stay` };
  // Deleting it would get around whatever refused the member's own DELETE.
  const waitsFor = [...stuck.values()].filter((member) => contains(ref, member));
  if (waitsFor.length > 0) return { reason: 'blocked', message: `it waits for ${nameSome(waitsFor)}` };
  if (deleteContents) return undefined;

  const hint = observed.embedded ? '' : OVERRIDE;
  const foreign = objects.filter((occupant) => isForeign(occupant, observed, going)).map((one) => one.ref);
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

function isForeign(
  { ref, live, incidental }: Contained,
  observed: Observed,
  going: ReadonlySet<string>,
): boolean {
  if (going.has(live.uid) || live.terminating || keyOf(ref) === keyOf(ledgerRef(observed.id))) return false;
  return live.markedBy !== undefined || !(incidental || follows(live.owners, observed, going));
}

/** Whether the garbage collector takes an object with these owners anyway. */
function follows(
  owners: readonly { uid: string }[],
  observed: Observed,
  going: ReadonlySet<string>,
  path: readonly string[] = [],
): boolean {
  return (
    owners.length > 0 &&
    owners.every(({ uid }) => {
      const above = observed.ownersByUid.get(uid) ?? [];
      if (above === 'unreadable') return false;
      return (
        going.has(uid) ||
        above === 'gone' ||
        (!path.includes(uid) && follows(above, observed, going, [...path, uid]))
      );
    })
  );
}
