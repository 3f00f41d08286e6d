import type { Entries, Entry } from '../../ledger/entry.js';
import { KEEP, ONCE, REVIVED_MARK } from '../../manifest/annotations.js';
import { digest } from '../../manifest/digest.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { failureOf } from '../run/failure.js';
import type { Live } from '../observe/live.js';
import { liveIn, readOf, type Observed } from '../observe/observed.js';
import type { ApplyOptions } from '../options.js';
import { contains, isContainer } from './order.js';
import type { Wanted, WantedSet } from './resolve.js';
import { claim, unlessRefused, type Refusal } from './claim.js';
import { entryFor, failed, settled, type Operation } from './operation.js';

export type ApplyTask = { wanted: Wanted } & (
  | { do: 'create'; /** A terminating object that must go first. */ after?: Wanted }
  /** `annotate` is written first, and on its own for a `once` object. */
  | { do: 'update' | 'annotate'; live: Live; annotate?: Record<string, string> }
);
export type ApplyOperation = Operation<ApplyTask>;

export function planApplies(
  observed: Observed,
  wanted: WantedSet,
  entries: Entries,
  options: ApplyOptions,
): ApplyOperation[] {
  const all = [...wanted.values()];
  const dying = all.filter(({ ref }) => isContainer(ref) && liveIn(observed, ref)?.terminating);
  const byUid = new Map([...entries.values()].map((entry) => [entry.uid, entry]));
  return unlessRefused(
    all.map((one) => {
      const live = liveIn(observed, one.ref);
      // The same object may have an entry under another API group.
      const entry = entries.get(keyOf(one.ref)) ?? (live && byUid.get(live.uid));
      return planApply(
        observed,
        one,
        entry,
        options,
        dying.find(({ ref }) => contains(ref, one.ref)),
      );
    }),
  );
}

/** `dying` is a terminating Namespace or CRD that is about to take the object with it. */
export function planApply(
  observed: Observed,
  wanted: Wanted,
  entry: Entry | undefined,
  options: ApplyOptions,
  dying?: Wanted,
): ApplyOperation | Refusal {
  const { ref, manifest, origin } = wanted;
  const once = manifest.metadata.annotations?.[ONCE] === 'true' || undefined;
  const read = readOf(observed, ref);
  if (read.state === 'unknown') return failed(ref, entry, failureOf(read.error));

  const leave = (uid: string): ApplyOperation =>
    settled(ref, 'unchanged', entryFor(ref, entry, { uid, once }), { reason: 'once' });
  const create = (after?: Wanted, uid?: string): ApplyOperation => ({
    ...settled(ref, 'created', undefined, entry?.uid ? { reason: 'missing' } : {}),
    entry: entryFor(ref, entry, { phase: 'pending', uid }),
    task: { do: 'create', wanted, after },
  });
  const ownership = once && entry?.phase === undefined ? entry?.uid : undefined;
  if (read.state === 'absent') return ownership ? leave(ownership) : create(dying);

  const live = read.object;
  const claimed = claim(observed, ref, live, entry, options);
  if ('refusal' in claimed) {
    // Whoever rotates a generated password replaces its object. That is no reason to stop the rest.
    if (ownership && !observed.otherInventories.has(keyOf(ref))) return leave(ownership);
    return { refusal: `${origin}: ${describe(ref)} ${claimed.refusal}` };
  }
  if (live.terminating || dying) {
    // Until it is gone it is still a member, and its UID may be the only proof of that.
    return ownership
      ? leave(ownership)
      : create(dying ?? wanted, claimed.is === 'ours' ? live.uid : undefined);
  }

  const annotate = {
    // A DELETE of a killed run may still be on its way. Any write makes its precondition fail.
    ...(entry?.phase === 'deleting' && { [REVIVED_MARK]: live.resourceVersion }),
    ...(once && manifest.metadata.annotations?.[KEEP] === 'true' && !live.keep.delete && { [KEEP]: 'true' }),
  };
  const annotates = Object.keys(annotate).length > 0;
  const task: ApplyTask = { do: once ? 'annotate' : 'update', wanted, live, ...(annotates && { annotate }) };
  if (claimed.is !== 'ours') {
    // Until it has our mark it is not ours, so the intent has no UID that a later delete would trust.
    const why = { uid: live.uid, ...(claimed.is === 'taken-over' && { reason: claimed.is }) };
    return { ...settled(ref, 'adopted', entryFor(ref, entry, { phase: 'pending' }), why), task };
  }
  if (once && !annotates) return leave(live.uid);

  const { uid } = live;
  const intent = entryFor(ref, entry, { uid, fingerprint: entry?.fingerprint });
  const same = live.digest === digest(manifest);
  const intact = live.fingerprint !== undefined && live.fingerprint === entry?.fingerprint;
  if (same && intact && !annotates && !options.full) return settled(ref, 'unchanged', intent);
  const drifted = entry?.fingerprint !== undefined && !intact;
  const phase = entry?.phase === 'deleting' ? entry.phase : undefined;
  return { ...settled(ref, 'updated', { ...intent, phase }, drifted ? { reason: 'drifted' } : {}), task };
}
