import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import { failureOf } from '../failure.js';
import { isMarkedFor, type Live } from '../observe/live.js';
import { readOf, type Observed } from '../observe/observed.js';
import { claim, type Refusal } from './claim.js';
import { entryFor, failed, resultFor, type Operation } from './operation.js';
import type { Role } from '../../manifest/annotations.js';
import { holderMarks } from '../member/holders.js';
import { marksOfNewRole } from './shared.js';

/** The task is the object to mark. `marks` are those that a change of its role takes. */
export type AdoptOperation = Operation<Live> & { marks?: Record<string, string | null> };

/**
 * An adopted entry has no fingerprint: the old tool may still write, and nothing says yet which fields
 * are wanted. So the first apply writes to the object, and drift is tracked from then on.
 */
export function planAdoption(
  observed: Observed,
  ref: Ref,
  entry: Entry | undefined,
  { takeOver, fieldsMove, role: given }: { takeOver: boolean | undefined; fieldsMove: boolean; role?: Role },
): AdoptOperation | Refusal {
  const read = readOf(observed, ref);
  if (read.state === 'unknown') return failed(ref, entry, failureOf(read.error));
  if (read.state === 'absent')
    return failed(ref, entry, { reason: 'missing', message: 'it no longer exists' });
  const live = read.object;
  const [self, isMarked] = [nameOf(observed.id), isMarkedFor(live, observed.id)];
  // An adoption never makes ours alone what was shared or patched. Only an apply does.
  const marked = isMarked ? live.holders && 'shared' : live.patches?.has(self) ? 'patch' : undefined;
  const role = entry?.role === 'patch' ? entry.role : (given ?? entry?.role ?? marked);
  const { uid } = live;
  const isKnown = entry?.uid === uid && !entry.phase && entry.role === role;
  const adopted = { ...adoptedEntry(ref, entry, uid), role };
  const asItIs = isKnown ? resultFor(ref, 'unchanged', entry) : resultFor(ref, 'adopted', adopted);
  if (role === 'patch') return asItIs;

  const claimed = claim(observed, ref, live, entry, { adopt: true, takeOver }, role);
  if ('refusal' in claimed) return { ...claimed, refusal: `${describe(ref)} ${claimed.refusal}` };

  const joins = role && live.holders && !isMarked && holderMarks(ref, [...live.holders, [self, '']]);
  const marks = joins || marksOfNewRole(observed, { ref, role }, live);
  if (isMarked && !marks && !fieldsMove) return asItIs;
  // Until it has our mark, the intent gives no UID that a later delete would trust.
  const intent =
    claimed.is === 'ours' && entry ? { ...entry, role } : entryFor(ref, entry, { phase: 'pending', role });
  const why = { uid, ...(claimed.is === 'taken-over' && { reason: claimed.is }) };
  return { ...resultFor(ref, 'adopted', intent, why), task: live, marks };
}

/** A member that is adopted again, as after a restore, must not be created or run a second time for that. */
export function adoptedEntry(ref: Ref, earlier: Entry | undefined, uid: string): Entry {
  const { once, completed, digest, runFor } = earlier ?? {};
  return entryFor(ref, earlier, { uid, once, runFor, ...(earlier?.uid === uid && { completed, digest }) });
}
