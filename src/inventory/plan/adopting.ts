import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import { failureOf } from '../failure.js';
import type { Live } from '../observe/live.js';
import { sightingOf, type View } from '../observe/view.js';
import { claim, type Refusal } from './claim.js';
import { entryFor, failed, outcome, type Step } from './step.js';

/** The task is the object to mark. */
export type AdoptStep = Step<Live>;

/**
 * An adopted entry has no fingerprint: the old tool may still write, and nothing says yet which fields
 * are wanted. So the first apply writes to the object, and drift is tracked from then on.
 */
export function planAdoption(
  view: View,
  ref: Ref,
  entry: Entry | undefined,
  { takeOver, managers }: { takeOver: boolean | undefined; managers: readonly string[] },
): AdoptStep | Refusal {
  const sighting = sightingOf(view, ref);
  if (sighting.state === 'unknown') return failed(ref, entry, failureOf(sighting.error));
  if (sighting.state === 'absent')
    return failed(ref, entry, { reason: 'missing', message: 'it no longer exists' });
  const live = sighting.object;
  const claimed = claim(view, ref, live, entry, { adopt: true, takeOver });
  if ('refusal' in claimed) return { refusal: `${describe(ref)} ${claimed.refusal}` };

  const { uid } = live;
  if (live.markedBy === nameOf(view.id) && !live.managers.some((manager) => managers.includes(manager))) {
    if (entry?.uid === uid && !entry.phase) return outcome(ref, 'unchanged', entry);
    return outcome(ref, 'adopted', entryFor(ref, entry, { uid }));
  }
  // Until it has our mark, the intent gives no UID that a later delete would trust.
  const intent = claimed.is === 'ours' && entry ? entry : entryFor(ref, entry, { phase: 'pending' });
  const why = { uid, ...(claimed.is === 'taken-over' && { reason: claimed.is }) };
  return { ...outcome(ref, 'adopted', intent, why), task: live };
}
