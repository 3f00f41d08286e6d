import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import { failureOf } from '../failure.js';
import type { Live } from '../observe/live.js';
import { readOf, type Observed } from '../observe/observed.js';
import { claim, type Refusal } from './claim.js';
import { entryFor, failed, settled, type Operation } from './operation.js';

/** The task is the object to mark. */
export type AdoptOperation = Operation<Live>;

/**
 * An adopted entry has no fingerprint: the old tool may still write, and nothing says yet which fields
 * are wanted. So the first apply writes to the object, and drift is tracked from then on.
 */
export function planAdoption(
  observed: Observed,
  ref: Ref,
  entry: Entry | undefined,
  { takeOver, fieldsMove }: { takeOver: boolean | undefined; fieldsMove: boolean },
): AdoptOperation | Refusal {
  const read = readOf(observed, ref);
  if (read.state === 'unknown') return failed(ref, entry, failureOf(read.error));
  if (read.state === 'absent')
    return failed(ref, entry, { reason: 'missing', message: 'it no longer exists' });
  const live = read.object;
  const claimed = claim(observed, ref, live, entry, { adopt: true, takeOver });
  if ('refusal' in claimed) return { ...claimed, refusal: `${describe(ref)} ${claimed.refusal}` };

  const { uid } = live;
  if (live.markedBy === nameOf(observed.id) && !fieldsMove) {
    if (entry?.uid === uid && !entry.phase) return settled(ref, 'unchanged', entry);
    return settled(ref, 'adopted', adoptedEntry(ref, entry, uid));
  }
  // Until it has our mark, the intent gives no UID that a later delete would trust.
  const intent = claimed.is === 'ours' && entry ? entry : entryFor(ref, entry, { phase: 'pending' });
  const why = { uid, ...(claimed.is === 'taken-over' && { reason: claimed.is }) };
  return { ...settled(ref, 'adopted', intent, why), task: live };
}

/** A member that is adopted again, as after a restore, must not be created or run a second time for that. */
export function adoptedEntry(ref: Ref, earlier: Entry | undefined, uid: string): Entry {
  const { once, completed, digest, runFor } = earlier ?? {};
  return entryFor(ref, earlier, { uid, once, runFor, ...(earlier?.uid === uid && { completed, digest }) });
}
