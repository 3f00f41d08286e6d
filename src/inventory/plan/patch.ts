import type { Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import type { Wanted } from '../member/wanted.js';
import { isMarkedFor, type Live } from '../observe/live.js';
import type { Observed } from '../observe/observed.js';
import { entryOfWanted, resultFor, waiting, type Operation } from './operation.js';

export interface PatchTask {
  do: 'patch';
  wanted: Wanted;
  live: Live;
}

/** A patch needs no claim: it never makes the object ours. */
export function planPatch(
  { id }: Observed,
  wanted: Wanted,
  entry: Entry | undefined,
  live: Live | undefined,
  { changed, forced }: { changed: boolean; forced: boolean | undefined },
): Operation<PatchTask> {
  const { ref } = wanted;
  const { fingerprint, digest }: Partial<Entry> = entry?.role === 'patch' ? entry : {};
  const next = (fields: Partial<Entry>): Entry =>
    entryOfWanted(wanted, entry, { fingerprint, digest, ...fields });
  const outdated = changed || undefined;
  if (!live || live.terminating) {
    const message = `it ${live ? 'is being deleted' : 'does not exist'}, and a patch never creates its object`;
    return waiting(
      ref,
      next({ phase: 'pending', outdated }),
      { reason: 'missing', message },
      { ref, until: 'exists' },
    );
  }
  const { uid } = live;
  const patch = live.patches?.get(nameOf(id));
  const intact = patch !== undefined && patch.fingerprint === fingerprint;
  if (intact && !changed && !forced && !isMarkedFor(live, id))
    return resultFor(ref, 'unchanged', next({ uid }));
  const why = fingerprint !== undefined && !intact ? ({ reason: 'drifted' } as const) : {};
  return { ...resultFor(ref, 'updated', next({ uid, outdated }), why), task: { do: 'patch', wanted, live } };
}
