import type { Ref } from '../../kube/resource.js';
import { isLedgerObject } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import type { Live } from '../observe/live.js';
import type { Contained, Observed } from '../observe/observed.js';
import { contains, isContainer } from '../member/containers.js';
import { isOpenShiftAccount, isOpenShiftBinding } from '../member/provenance.js';
import { describeSome } from '../health/waiting.js';
import type { GuardInput, Objection, PruneCandidate } from './guard.js';
import type { StayingObject } from './owner.js';

export interface PruneOutlook {
  /** Members that are wanted, kept or held. */
  kept: readonly StayingObject[];
  /** The UIDs of the members that this run deletes. */
  going: ReadonlySet<string>;
  /** By UID: the staying objects that an object owns. */
  dependents: ReadonlyMap<string, Ref[]>;
}

const OVERRIDE = { goal: 'To delete them too', option: 'dangerousDeleteContents', value: true };

/** A Namespace takes everything in it, and a CRD every instance. */
export function contents(
  { ref, entry }: PruneCandidate,
  input: GuardInput,
  { kept, going, dependents }: PruneOutlook,
): Objection | undefined {
  if (!isContainer(ref)) return undefined;
  const { observed, mode, stuck, deleteContents } = input;
  const { objects, blindSpots, outage } = observed.contents.get(keyOf(ref)) ?? {
    objects: [],
    blindSpots: ['it was not read'],
  };

  // A child inherits its parent's keep marker, and may still have it when the parent no longer does.
  const isKept = (live: Live): boolean =>
    live.keep[mode] !== undefined && !live.terminating && !follows(live.owners, observed, going);
  const needed = [
    ...kept.filter((member) => contains(ref, member.ref)),
    ...objects.filter(({ live }) => isKept(live)),
  ];
  if (needed.length > 0) {
    return {
      reason: 'in-use',
      message: `it holds ${describeSome(needed.map((one) => one.ref))}, which must stay`,
    };
  }
  const owned = objects.flatMap(({ live }) => dependents.get(live.uid) ?? []);
  if (owned.length > 0)
    return { reason: 'in-use', message: `it holds an owner of ${describeSome(owned)}, which must stay` };
  // Deleting it would get around whatever refused the member's own DELETE.
  const waitsFor = [...stuck.values()].filter((member) => contains(ref, member));
  if (waitsFor.length > 0) return { reason: 'blocked', message: `it waits for ${describeSome(waitsFor)}` };
  if (deleteContents) return undefined;

  const onOpenShift = objects.some((object) => isOpenShiftBinding(object.ref));
  const suspects = objects
    .map((object) =>
      onOpenShift && isOpenShiftAccount(object.ref) ? { ...object, incidental: true } : object,
    )
    .filter((object) => isForeign(object, observed, going));
  const foreign = suspects.filter((one) => isForeign(one, observed, going, true)).map((one) => one.ref);
  if (foreign.length > 0) {
    const message = `it holds objects that are not ours: ${describeSome(foreign)}`;
    // Naming another holder would take a write of the ledger.
    const heldBy = foreign.find((one) => entry.heldBy && keyOf(one) === keyOf(entry.heldBy)) ?? foreign[0];
    return { reason: 'in-use', message, remedy: OVERRIDE, heldBy };
  }
  const doubts = [...blindSpots];
  if (suspects.length > 0)
    doubts.push(`the owners of ${describeSome(suspects.map((one) => one.ref))} cannot be read`);
  if (doubts.length === 0) return undefined;
  const message = `it may hold objects that are not ours: ${listSome(doubts, 3)}`;
  // A delete releases what is in use, and must not forget a member over an outage that will pass.
  const willPass = outage === true || suspects.length > 0;
  return { reason: willPass && mode === 'delete' ? 'unavailable' : 'in-use', message, remedy: OVERRIDE };
}

/** With `unreadableGoes`, whether it is so even if each owner that cannot be read is being deleted. */
function isForeign(
  { ref, live, incidental }: Contained,
  observed: Observed,
  going: ReadonlySet<string>,
  unreadableGoes: boolean = false,
): boolean {
  if (going.has(live.uid) || live.terminating || isLedgerObject(observed.id, ref)) return false;
  return (
    live.markedBy !== undefined || !(incidental || follows(live.owners, observed, going, unreadableGoes))
  );
}

/** Whether the garbage collector takes an object with these owners anyway. */
function follows(
  owners: readonly { uid: string }[],
  observed: Observed,
  going: ReadonlySet<string>,
  unreadableGoes: boolean = false,
  path: readonly string[] = [],
): boolean {
  return (
    owners.length > 0 &&
    owners.every(({ uid }) => {
      const above = observed.ownersByUid.get(uid) ?? [];
      if (above === 'unreadable') return unreadableGoes;
      return (
        going.has(uid) ||
        above === 'gone' ||
        (!path.includes(uid) && follows(above, observed, going, unreadableGoes, [...path, uid]))
      );
    })
  );
}
