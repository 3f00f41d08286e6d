import type { Ref } from '../../kube/resource.js';
import { unlessPatch, type Entries, type Entry } from '../../ledger/entry.js';
import { RefusalError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import type { Remedy } from '../../messages/remedy.js';
import type { Live } from '../observe/live.js';
import { otherHoldersOf, ownershipOf, type Observed, type Ownership } from '../observe/observed.js';
import { KEEP, PATCH, SHARED, type Role } from '../../manifest/annotations.js';
import { listSome } from '../../messages/list.js';

/** Why an object cannot become a member. */
export interface Refusal {
  refusal: string;
  remedy?: Remedy;
}

/** A release would not last: the other owner's operator would take the object straight back. */
const LET_GO = `To move it, annotate it ${KEEP}: "true", and stop rendering it for the other owner. If that was an earlier owner of this name, turn on the setting adopt`;

const TO_SHARE = `To share it, annotate it ${SHARED}: "true" in both`;
const TO_PATCH = `To set only some of its fields and never delete it, annotate it ${PATCH}: "true"`;

export type Claim = { is: 'ours' | 'adopted' | 'taken-over' } | Refusal;

/** Whether a live object may be a member, given what the caller allows. */
export function claim(
  observed: Observed,
  ref: Ref,
  live: Live,
  entry: Entry | undefined,
  { adopt, takeOver, adoptUids }: { adopt?: boolean; takeOver?: boolean; adoptUids?: readonly string[] },
  role?: Role,
): Claim {
  const ownership = claimOf(observed, ref, live, unlessPatch(entry), role);
  if (ownership.is === 'elsewhere' && live.holders && !takeOver) {
    return {
      refusal: `is shared, and held by ${listSome(otherHoldersOf(observed, ref, live), 3)}. To hold it too, annotate it ${SHARED}: "true"`,
      remedy: {
        goal: 'Or to take it from them, so that it is deleted with this inventory',
        option: 'takeOver',
        value: true,
      },
    };
  }
  if (ownership.is === 'elsewhere' && !takeOver) {
    return {
      refusal: `belongs to the inventory ${ownership.inventory}. ${observed.owner ? LET_GO : 'Release it there'}. ${TO_SHARE}. ${TO_PATCH}`,
      remedy: { goal: 'Or to take it from there with apply or adopt', option: 'takeOver', value: true },
    };
  }
  if (ownership.is === 'stranger' && !adopt && !takeOver && !adoptUids?.includes(live.uid)) {
    return {
      refusal: `exists and is not a member of this inventory${howKept(live)}. ${TO_PATCH}`,
      remedy: { goal: 'To take it', option: 'adopt', value: true },
    };
  }
  if (observed.unclaimable.has(keyOf(ref)))
    return {
      refusal: `exists, and this account may not delete it, so it may not ${role ? 'share' : 'adopt'} it`,
    };
  return { is: ({ ours: 'ours', stranger: 'adopted', elsewhere: 'taken-over' } as const)[ownership.is] };
}

/** Our apply stays among an object's field managers when it is let go. */
function howKept({ keptBy, keep, fingerprint }: Live): string {
  const marker = keep.delete ?? keep.prune;
  if (keptBy) return `: it was kept, with its data, by a delete or prune of the inventory ${keptBy}`;
  return marker && fingerprint ? `: an inventory has applied it, and kept it as it is marked ${marker}` : '';
}

/** Anyone may join a shared object, and only its one holder may stop sharing it. */
function claimOf(observed: Observed, ref: Ref, live: Live, entry: Entry | undefined, role?: Role): Ownership {
  if (live.holders && role === 'shared') return { is: 'ours' };
  const [inventory] = otherHoldersOf(observed, ref, live);
  return inventory === undefined ? ownershipOf(observed, ref, live, entry) : { is: 'elsewhere', inventory };
}

/** One refusal refuses the whole input, and the error names them all. */
export function unlessRefused<T extends object>(decisions: readonly (T | Refusal)[]): T[] {
  const refusals = decisions.filter((decision): decision is Refusal => 'refusal' in decision);
  if (refusals.length === 0) return decisions as T[];
  throw new RefusalError(refusals.map(({ refusal, remedy }) => ({ message: refusal, remedy })));
}

/** The entries of the objects that have left the input. */
export function droppedFrom(entries: Entries, wanted: { has(key: string): boolean }): Entry[] {
  return [...entries].filter(([key]) => !wanted.has(key)).map(([, entry]) => entry);
}
