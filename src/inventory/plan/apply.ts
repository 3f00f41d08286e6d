import { unlessPatch, type Entries, type Entry } from '../../ledger/entry.js';
import { KEEP, REVIVED_MARK } from '../../manifest/annotations.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { contains, isContainer } from '../member/containers.js';
import { isRunnable } from '../member/hooks.js';
import { keepMarkers, keepToAdd, whyFrozen } from '../member/keep-markers.js';
import type { MarkTask, UpdateTask } from '../merge/plan-update.js';
import { isMarkedFor, type Live } from '../observe/live.js';
import { liveIn, readOf, type Observed } from '../observe/observed.js';
import type { ApplyOptions } from '../options.js';
import { failureOf } from '../failure.js';
import { claim, unlessRefused, type Refusal } from './claim.js';
import { entryOfWanted, failed, resultFor, waiting, type Operation } from './operation.js';
import { declaredOwners, ownedBy, ownersToWrite } from '../member/owner-references.js';
import type { Wanted, WantedSet } from '../member/wanted.js';
import { BAD_ENDS, type BadEnd } from '../member/job-end.js';
import { UnservedError } from '../../kube/read-many.js';
import { nameOf } from '../../ledger/format.js';
import { marksOfNewRole, planHolder } from './shared.js';
import { planPatch, type PatchTask } from './patch.js';

export type ApplyTask =
  | {
      do: 'create';
      wanted: Wanted;
      /** A terminating object that must go first. */
      after?: Wanted;
      /** The Job or Pod of this name is an earlier run of a hook, and is deleted first. */
      replaces?: boolean;
    }
  | UpdateTask
  | MarkTask
  | PatchTask
  /** A hook that has failed, and whose policy is to be deleted then. */
  | { do: 'discard'; wanted: Wanted };
export type ApplyOperation = Operation<ApplyTask>;

export interface PassOptions extends ApplyOptions {
  /** The objects were rendered from the same inputs as those of the last rollout. */
  sameInputs?: boolean;
  /** The strangers that may be adopted without `adopt`. */
  adoptUids?: readonly string[];
  /** The hooks and Jobs that this pass starts again. All by default. */
  restarts?: readonly BadEnd[];
  /** Whether the run is still waiting for this CRD to be served. */
  isNewCrd?: (name: string) => boolean;
}

export function planApplies(
  observed: Observed,
  wanted: WantedSet,
  entries: Entries,
  passOptions: PassOptions,
): ApplyOperation[] {
  const all = [...wanted.values()];
  const dying = all.filter(({ ref }) => isContainer(ref) && liveIn(observed, ref)?.terminating);
  const byUid = new Map([...entries.values()].map((entry) => [entry.uid, entry]));
  // An earlier pass has created the CRD, and has left the instance pending.
  const awaitsItsCrd = ({ ref }: Wanted): boolean => {
    const read = readOf(observed, ref);
    return (
      read.state === 'unknown' &&
      read.error instanceof UnservedError &&
      entries.get(keyOf(ref))?.uid === undefined &&
      passOptions.isNewCrd?.(`${ref.plural}.${ref.group}`) === true
    );
  };
  return unlessRefused(
    all.map((one) => {
      if (awaitsItsCrd(one)) {
        const why = { reason: 'unavailable', message: 'its kind is not served yet' } as const;
        return waiting(one.ref, entries.get(keyOf(one.ref)), why, { ref: one.ref, until: 'retry' });
      }
      const live = liveIn(observed, one.ref);
      // The same object may have an entry under another API group.
      const entry = entries.get(keyOf(one.ref)) ?? (live && byUid.get(live.uid));
      return planApply(
        observed,
        one,
        entry,
        passOptions,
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
  passOptions: PassOptions,
  dying?: Wanted,
): ApplyOperation | Refusal {
  const { ref, manifest, origin } = wanted;
  if (wanted.unserved)
    return waiting(ref, entry, { reason: 'unavailable', message: wanted.unserved }, { ref, until: 'served' });
  const read = readOf(observed, ref);
  if (read.state === 'unknown') return failed(ref, entry, failureOf(read.error));
  const live = read.state === 'live' ? read.object : undefined;
  const changed = hasChanged(observed, wanted, entry, live, passOptions);
  if (wanted.role === 'patch')
    return planPatch(observed, wanted, entry, live, { changed, forced: passOptions.full });
  const owned = ownedBy(observed.owner, live?.owners);
  const next = (fields: Partial<Entry>): Entry => entryOfWanted(wanted, entry, { owned, ...fields });
  const outdated = changed || undefined;

  const frozen = whyFrozen(manifest.metadata, live?.markers);
  const once = frozen?.as === 'once' || undefined;
  const leave = (uid: string): ApplyOperation =>
    resultFor(ref, 'unchanged', next({ uid, once }), {
      reason: frozen?.as,
      ...(frozen?.message && { message: frozen.message }),
    });
  const create = (how: { after?: Wanted; replaces?: boolean }, uid?: string): ApplyOperation => ({
    ...resultFor(ref, 'created', undefined, entry?.uid ? { reason: 'missing' } : {}),
    entry: next({ phase: 'pending', uid, outdated, digest: entry?.digest }),
    task: { do: 'create', wanted, ...how },
  });
  const onceUid = once && entry?.phase === undefined ? entry?.uid : undefined;
  const ended =
    entry && !changed && (!live || live.terminating)
      ? planEndedJob(observed, next(entry), passOptions)
      : undefined;
  if (!live) return onceUid ? leave(onceUid) : (ended ?? create({ after: dying }));

  const claimed = claim(observed, ref, live, entry, passOptions, wanted.role);
  if ('refusal' in claimed) {
    // Whoever rotates a generated password replaces its object. That is no reason to stop the rest.
    if (onceUid && !live.holders && !observed.otherInventories.has(keyOf(ref))) return leave(onceUid);
    if (wanted.hook?.events.every((event) => event.endsWith('-delete'))) {
      const refusal = `${describe(ref)} exists and is not ours, and a delete hook needs its name. Delete that object`;
      return { refusal, remedy: { goal: 'Or to run no hook', option: 'hooks', value: false } };
    }
    return { ...claimed, refusal: `${origin}: ${describe(ref)} ${claimed.refusal}` };
  }
  const controller =
    claimed.is === 'adopted' && !passOptions.takeOver && otherController(observed, wanted, live);
  if (controller)
    return {
      refusal: `${origin}: ${describe(ref)} is controlled by ${controller}, so it is not adopted. Give it another name, or remove that ownerReference`,
    };
  if (live.terminating || dying) {
    // Until it is gone it is still a member, and its UID may be the only proof of that.
    const uid =
      claimed.is === 'ours' && (!live.holders || isMarkedFor(live, observed.id)) ? live.uid : undefined;
    return onceUid ? leave(onceUid) : (ended ?? create({ after: dying ?? wanted }, uid));
  }
  if (claimed.is === 'ours' && entry?.runFor && !wanted.hook && isRunnable(ref)) {
    // A hook of the same name has just run.
    const replace = create({ replaces: true }, live.uid);
    return {
      ...replace,
      entry: replace.entry && { ...replace.entry, hook: entry.hook, runFor: entry.runFor },
    };
  }

  const isHolder = wanted.role === 'shared' && live.holders !== undefined;
  // Another holder may have seen that our ledger was gone, and have taken itself for the last.
  const isRevived =
    entry?.phase === 'deleting' || (isHolder && isMarkedFor(live, observed.id) && !unlessPatch(entry)?.uid);
  const keep = (frozen ?? isHolder) && keepToAdd(live.keep, keepMarkers(manifest.metadata));
  const annotate = {
    // A DELETE of a killed run may still be on its way. Any write makes its precondition fail.
    ...(isRevived && { [REVIVED_MARK]: live.resourceVersion }),
    ...marksOfNewRole(observed, wanted, live),
    ...(keep && { [KEEP]: keep }),
  };
  // The garbage collector would take a shared object from under its other holders.
  const ownerReferences =
    wanted.role && owned && live.owners.filter(({ uid }) => uid !== observed.owner?.uid);
  const annotates =
    Object.keys(annotate).length > 0 || !!ownerReferences || !!live.patches?.has(nameOf(observed.id));
  const task: UpdateTask = {
    do: frozen ? 'annotate' : 'update',
    wanted,
    live,
    ...(annotates && { annotate, ownerReferences }),
  };
  const { uid } = live;
  if (claimed.is !== 'ours') {
    // Until it has our mark it is not ours, so the intent has no UID that a later delete would trust.
    const why = { uid, ...(claimed.is === 'taken-over' && { reason: claimed.is }) };
    return { ...resultFor(ref, 'adopted', next({ phase: 'pending', outdated: true }), why), task };
  }
  const { fingerprint, digest } = entry ?? {};
  const job = entry?.uid === uid && { watchFrom: entry.watchFrom, completed: entry.completed };
  const isAsked =
    passOptions.full === true ||
    live.managers.some((manager) => passOptions.absorbManagers?.includes(manager));
  if (isHolder)
    return planHolder(observed, task, entry, { changed, forced: isAsked, frozen: frozen?.as, job });
  if (frozen && !annotates) return leave(uid);

  const same = live.digest === wanted.digest;
  const intact = live.fingerprint !== undefined && live.fingerprint === fingerprint;
  if ((same || (passOptions.sameInputs && !changed)) && intact && !annotates && !isAsked) {
    const asItIs = next({ uid, fingerprint, ...job, digest: wanted.storesDigest ? live.digest : undefined });
    const owners = ownersToWrite(observed.owner, manifest, live);
    if (!owners) return resultFor(ref, 'unchanged', asItIs);
    return {
      ...resultFor(ref, 'updated', asItIs),
      task: { do: 'mark', wanted, live, entry: asItIs, ownerReferences: owners },
    };
  }
  const drifted = fingerprint !== undefined && !intact;
  const phase = entry?.phase === 'deleting' ? entry.phase : undefined;
  const intent = next({ uid, fingerprint, ...job, digest, phase, outdated });
  return {
    ...resultFor(ref, 'updated', intent, drifted ? { reason: 'drifted' } : {}),
    task: drifted ? { ...task, drift: changed ? 'with-change' : 'alone' } : task,
  };
}

/** Whether the manifest differs from the one that was last applied. If not, a write only repairs drift. */
function hasChanged(
  { id }: Observed,
  wanted: Wanted,
  entry: Entry | undefined,
  live: Live | undefined,
  { sameInputs }: PassOptions,
): boolean {
  if (!entry || (entry.runFor !== undefined && !wanted.hook)) return true;
  if (entry.role !== wanted.role) return true;
  const applied = entry.digest ?? (live && markedDigest(live, wanted, nameOf(id)));
  if (applied !== undefined) return applied !== wanted.digest && (!sameInputs || entry.outdated === true);
  // An adopted or recorded object has no fingerprint until its first apply, and a shared one no digest.
  const sign = wanted.role === 'shared' ? live?.digest : entry.fingerprint;
  return entry.outdated ?? (live !== undefined && sign === undefined);
}

/** The digest of the manifest that this inventory last applied, as the object's marks have it. */
function markedDigest(
  { patches, holders, digest }: Live,
  { role }: Wanted,
  self: string,
): string | undefined {
  if (role === 'patch') return patches?.get(self)?.digest;
  return holders ? holders.get(self) || undefined : digest;
}

/** For a Job that is gone or going, most often by its TTL. */
function planEndedJob(
  observed: Observed,
  entry: Entry,
  { restarts = BAD_ENDS }: PassOptions,
): ApplyOperation | undefined {
  const end = observed.completions.get(keyOf(entry));
  if (entry.completed ?? end?.is === 'ready') {
    const completed = {
      ...entry,
      completed: true,
      watchFrom: undefined,
      outdated: undefined,
      error: undefined,
      held: undefined,
    } as const;
    return resultFor(entry, 'unchanged', completed, { reason: 'completed' });
  }
  if (restarts.includes('lost') || entry.watchFrom === undefined) return undefined;
  const message = end?.is === 'failed' ? end.why : 'it was deleted before it was seen to complete';
  return failed(entry, entry, { reason: 'not-ready', message });
}

/** An owner that was restored from a backup has a new UID, so the ledger's owner is told by its kind and name. */
function otherController({ owner }: Observed, { manifest }: Wanted, live: Live): string | undefined {
  const controller = live.owners.find((reference) => reference.controller);
  if (!controller || (controller.kind === owner?.kind && controller.name === owner.name)) return undefined;
  return declaredOwners(manifest).some(({ uid }) => uid === controller.uid)
    ? undefined
    : describe(controller);
}
