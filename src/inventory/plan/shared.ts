import type { Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { OWNER_MARK, SHARED_MARKS } from '../../manifest/annotations.js';
import { holderMarks } from '../member/holders.js';
import { ownerMark } from '../member/mark.js';
import type { Wanted } from '../member/wanted.js';
import type { Live } from '../observe/live.js';
import { otherHoldersOf, type Observed } from '../observe/observed.js';

/** The marks that turn an object of one inventory into a shared one, or back. */
export function marksOfNewRole(
  { id }: Observed,
  { ref, role }: Pick<Wanted, 'ref' | 'role'>,
  live: Live,
): Record<string, string | null> | undefined {
  if (role === 'shared')
    return live.holders ? undefined : holderMarks(ref, [[nameOf(id), live.digest ?? '']]);
  const gone = Object.fromEntries(SHARED_MARKS.map((mark) => [mark, null]));
  return live.holders && { ...gone, [OWNER_MARK]: ownerMark(id, ref) };
}

/** What one holder has to do about a shared object. */
export interface Duty {
  /** It applies its manifest. */
  writes: boolean;
  drifted: boolean;
  /** The list of holders, if it must gain this holder or its new digest. */
  marks?: Record<string, string>;
  /** Set if the object is as another manifest made it. */
  message?: string;
}

/**
 * Holders do not fight: one writes when its own manifest has changed. A hand edit is repaired by those whose manifest
 * was written last, and by any other only once they have all left.
 */
export function dutyOf(
  observed: Observed,
  { ref, digest }: Wanted,
  entry: Entry | undefined,
  live: Live,
  { changed, forced }: { changed: boolean; forced: boolean },
): Duty {
  const self = nameOf(observed.id);
  const holders = live.holders ?? new Map<string, string>();
  const listed = holders.get(self);
  const before = listed?.length ? listed : entry?.role === 'shared' ? entry.digest : undefined;
  const own = changed ? digest : (before ?? digest);
  const isWritten = own === live.digest;
  const intact = live.fingerprint !== undefined && live.fingerprint === live.markedFingerprint;
  const writer = otherHoldersOf(observed, ref, live).find((name) => holders.get(name) === live.digest);

  const isNew = live.digest === undefined || (before !== undefined && before !== own);
  const inherits = !intact && listed !== undefined && writer === undefined;
  const writes = isWritten ? !intact || forced : isNew || inherits;
  const drifted = !intact && live.markedFingerprint !== undefined;
  const marks = listed === own ? undefined : holderMarks(ref, [...holders, [self, own]]);
  if (writes || isWritten) return { writes, drifted, marks };
  const whose = writer ?? 'an earlier holder';
  const message = drifted
    ? `it was edited, and the next apply of ${whose}, whose manifest was written last, repairs it`
    : `its manifest differs from that of ${whose}, which was written last. It is written when it changes`;
  return { writes, drifted, marks, message };
}
