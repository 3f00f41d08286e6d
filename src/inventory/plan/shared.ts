import { unlessPatch, type Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { OWNER_MARK, SHARED_MARKS } from '../../manifest/annotations.js';
import { holderMarks } from '../member/holders.js';
import { ownerMark } from '../member/mark.js';
import type { Wanted } from '../member/wanted.js';
import { isMarkedFor, type Live } from '../observe/live.js';
import { otherHoldersOf, type Observed } from '../observe/observed.js';
import type { MarkTask, UpdateTask } from '../merge/plan-update.js';
import { entryOfWanted, resultFor, type Operation } from './operation.js';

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

interface HolderFacts {
  changed: boolean;
  /** The caller has asked for a write of unchanged objects. */
  forced: boolean;
  frozen: 'once' | 'create-only' | undefined;
  /** What its entry knows of a Job. */
  job: Partial<Entry> | false;
}

/** For a wanted object that is shared already. `update` is the task that would apply its manifest. */
export function planHolder(
  observed: Observed,
  update: UpdateTask,
  entry: Entry | undefined,
  facts: HolderFacts,
): Operation<UpdateTask | MarkTask> {
  const { wanted, live, annotate, ownerReferences } = update;
  const { changed, frozen, job } = facts;
  const [{ ref }, { uid }] = [wanted, live];
  const { writes, drifted, marks, message } = dutyOf(observed, wanted, entry, live, facts);
  const joins = !isMarkedFor(live, observed.id);
  const why = { uid, ...(joins && ({ reason: 'shared' } as const)) };
  // Until it names us, the intent has no new UID that a later delete would trust.
  const { uid: known, digest, phase }: Partial<Entry> = unlessPatch(entry) ?? {};
  const intent = entryOfWanted(wanted, entry, {
    ...{ uid: known, digest, ...job, outdated: changed || undefined },
    phase: known ? phase : 'pending',
  });

  if (writes && !frozen) {
    const drift = drifted ? (changed ? 'with-change' : 'alone') : undefined;
    const planned = resultFor(ref, joins ? 'adopted' : 'updated', intent, {
      ...(drift && { reason: 'drifted' }),
      ...why,
    });
    return { ...planned, task: { ...update, drift } };
  }
  const own = changed || joins ? wanted.digest : digest;
  const held = entryOfWanted(wanted, entry, {
    ...{ uid, ...job, once: frozen === 'once' || undefined },
    digest: wanted.storesDigest ? own : undefined,
  });
  const warning = frozen ? undefined : message;
  const note = frozen ? { reason: frozen } : warning && ({ reason: 'shared', message: warning } as const);
  if (!marks && !annotate) return resultFor(ref, 'unchanged', held, { ...note });
  return {
    ...resultFor(ref, joins ? 'adopted' : 'unchanged', intent, { ...note, ...why }),
    task: {
      do: 'mark',
      wanted,
      live,
      entry: held,
      annotate: { ...annotate, ...marks },
      ownerReferences,
      warning,
    },
  };
}

/** What one holder has to do about a shared object. */
interface Duty {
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
function dutyOf(
  observed: Observed,
  { ref, digest }: Wanted,
  entry: Entry | undefined,
  live: Live,
  { changed, forced }: HolderFacts,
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
  const inherits = (!intact || forced) && listed !== undefined && writer === undefined;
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
