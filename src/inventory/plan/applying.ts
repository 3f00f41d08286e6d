import type { Entries, Entry } from '../../ledger/entry.js';
import { KEEP, ONCE, REVIVED_MARK } from '../../manifest/annotations.js';
import { digest } from '../../manifest/digest.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { failureOf } from '../failure.js';
import type { Live } from '../observe/live.js';
import { liveIn, sightingOf, type View } from '../observe/view.js';
import type { ApplyOptions } from '../options.js';
import { contains, isContainer } from '../order.js';
import type { Wanted, WantedSet } from '../resolve.js';
import { claim, unlessRefused, type Refusal } from './claim.js';
import { entryFor, failed, outcome, type Step } from './step.js';

export type ApplyTask = { wanted: Wanted } & (
  | { do: 'create'; /** A terminating object that must go first. */ after?: Wanted }
  /** `annotate` is written first, and on its own for a `once` object. */
  | { do: 'update' | 'annotate'; live: Live; annotate?: Record<string, string> }
);
export type ApplyStep = Step<ApplyTask>;

export function planApplies(
  view: View,
  wanted: WantedSet,
  entries: Entries,
  options: ApplyOptions,
): ApplyStep[] {
  const all = [...wanted.values()];
  const dying = all.filter(({ ref }) => isContainer(ref) && liveIn(view, ref)?.terminating);
  const byUid = new Map([...entries.values()].map((entry) => [entry.uid, entry]));
  return unlessRefused(
    all.map((one) => {
      const live = liveIn(view, one.ref);
      // The same object may have an entry under another API group.
      const entry = entries.get(keyOf(one.ref)) ?? (live && byUid.get(live.uid));
      return planApply(
        view,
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
  view: View,
  wanted: Wanted,
  entry: Entry | undefined,
  options: ApplyOptions,
  dying?: Wanted,
): ApplyStep | Refusal {
  const { ref, manifest, origin } = wanted;
  const once = manifest.metadata.annotations?.[ONCE] === 'true' || undefined;
  const sighting = sightingOf(view, ref);
  if (sighting.state === 'unknown') return failed(ref, entry, failureOf(sighting.error));

  const leave = (uid: string): ApplyStep =>
    outcome(ref, 'unchanged', entryFor(ref, entry, { uid, once }), { reason: 'once' });
  const create = (after?: Wanted, uid?: string): ApplyStep => ({
    ...outcome(ref, 'created', undefined, entry?.uid ? { reason: 'missing' } : {}),
    entry: entryFor(ref, entry, { phase: 'pending', uid }),
    task: { do: 'create', wanted, after },
  });
  const standing = once && entry?.phase === undefined ? entry?.uid : undefined;
  if (sighting.state === 'absent') return standing ? leave(standing) : create(dying);

  const live = sighting.object;
  const claimed = claim(view, ref, live, entry, options);
  if ('refusal' in claimed) {
    // Whoever rotates a generated password replaces its object. That is no reason to stop the rest.
    if (standing && !view.rivals.has(keyOf(ref))) return leave(standing);
    return { refusal: `${origin}: ${describe(ref)} ${claimed.refusal}` };
  }
  if (live.terminating || dying) {
    // Until it is gone it is still a member, and its UID may be the only proof of that.
    return standing ? leave(standing) : create(dying ?? wanted, claimed.is === 'ours' ? live.uid : undefined);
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
    return { ...outcome(ref, 'adopted', entryFor(ref, entry, { phase: 'pending' }), why), task };
  }
  if (once && !annotates) return leave(live.uid);

  const { uid } = live;
  const intent = entryFor(ref, entry, { uid, fingerprint: entry?.fingerprint });
  const same = live.digest === digest(manifest);
  const intact = live.fingerprint !== undefined && live.fingerprint === entry?.fingerprint;
  if (same && intact && !annotates && !options.full) return outcome(ref, 'unchanged', intent);
  const drifted = entry?.fingerprint !== undefined && !intact;
  const phase = entry?.phase === 'deleting' ? entry.phase : undefined;
  return { ...outcome(ref, 'updated', { ...intent, phase }, drifted ? { reason: 'drifted' } : {}), task };
}
