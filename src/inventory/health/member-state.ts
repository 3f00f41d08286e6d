import type { ReadResult } from '../../kube/read-many.js';
import type { Entry } from '../../ledger/entry.js';
import { failureOf } from '../failure.js';
import { READY, type Health } from './health.js';

/** The last three leave the health open: a run that repairs the member waits, and any other has failed. */
export type MemberState = Health | { is: 'missing' | 'replaced' | 'unreadable'; why: string };

/** The one judgement of a member, for gates, `wait`, `list` and an operator. A kind that is not served has no `read`. */
export function memberState(
  { uid, once, completed }: Pick<Entry, 'uid' | 'once' | 'completed'>,
  read: ReadResult<{ uid: string; health: Health }> | undefined,
): MemberState {
  if (read?.state === 'unknown') return { is: 'unreadable', why: failureOf(read.error).message };
  if (read?.state !== 'live')
    return (completed ?? once) ? READY : { is: 'missing', why: 'it does not exist' };
  // Whoever rotates a generated password replaces its object.
  const isOurs = once ?? (uid === undefined || uid === read.object.uid);
  return isOurs ? read.object.health : { is: 'replaced', why: 'the object of this name is not ours' };
}
