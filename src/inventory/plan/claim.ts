import type { Ref } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import type { Live } from '../observe/live.js';
import { ownershipOf, type Observed } from '../observe/observed.js';
import type { Operation } from './operation.js';

/** Why an object cannot become a member. */
export interface Refusal {
  refusal: string;
}

export type Claim = { is: 'ours' | 'adopted' | 'taken-over' } | Refusal;

/** Whether a live object may be a member, given what the caller allows. */
export function claim(
  observed: Observed,
  ref: Ref,
  live: Live,
  entry: Entry | undefined,
  { adopt, takeOver }: { adopt?: boolean; takeOver?: boolean },
): Claim {
  const ownership = ownershipOf(observed, ref, live, entry);
  if (ownership.is === 'rival' && !takeOver) {
    const or = observed.embedded ? '' : ', or apply or adopt with --take-over';
    return { refusal: `belongs to the inventory ${ownership.inventory}. Release it there${or}` };
  }
  if (ownership.is === 'stranger' && !adopt && !takeOver) {
    const how = observed.embedded ? 'set adopt: true' : 'pass --adopt';
    return { refusal: `exists and is not a member of this inventory. To take it, ${how}` };
  }
  if (observed.unclaimable.has(keyOf(ref)))
    return { refusal: 'exists, and this account may not delete it, so it may not adopt it' };
  return { is: ({ ours: 'ours', stranger: 'adopted', rival: 'taken-over' } as const)[ownership.is] };
}

/** One refusal refuses the whole input, and the error names them all. */
export function unlessRefused<T extends Operation>(decisions: readonly (T | Refusal)[]): T[] {
  const problems = decisions.flatMap((decision) => ('refusal' in decision ? [decision.refusal] : []));
  if (problems.length > 0) throw new InputError(problems);
  return decisions as T[];
}

export function droppedFrom(entries: Entries, wanted: ReadonlyMap<string, unknown>): Entry[] {
  return [...entries].filter(([key]) => !wanted.has(key)).map(([, entry]) => entry);
}
