import { nameOf } from '../../ledger/format.js';
import { listSome } from '../../messages/list.js';
import { isMarkedFor } from '../observe/live.js';
import { otherHoldersOf } from '../observe/observed.js';
import type { Guard } from './guard.js';

/** Only some of its fields are ours. Its mark counts too, for a run that was killed before it took the whole object. */
export const patched: Guard = ({ entry, live }, { observed: { id } }) =>
  entry.role === 'patch' || (live.patches?.has(nameOf(id)) && !isMarkedFor(live, id))
    ? { reason: 'patch', message: 'it was only patched, so only the fields that we added go' }
    : undefined;

/** Only the last holder deletes a shared object. */
export const shared: Guard = ({ entry, live }, { observed }) => {
  const others = otherHoldersOf(observed, entry, live);
  if (others.length > 0) return { reason: 'shared', message: `it is still held by ${listSome(others, 3)}` };
  return live.holders && !isMarkedFor(live, observed.id) && entry.uid !== live.uid
    ? { reason: 'replaced', message: 'another inventory has created it anew, and this one has not joined' }
    : undefined;
};
