import type { Entries, Entry } from '../../ledger/entry.js';
import type { HookProgress } from '../../ledger/format.js';
import { isCrd, keyOf } from '../../manifest/identity.js';
import { isRunnable } from '../member/hooks.js';
import { liveIn, ownershipOf, type Observed } from '../observe/observed.js';
import { objectId, type Change, type Skipped } from '../result.js';
import type { Run } from '../run/run.js';
import { entryOfWanted, planApply, type ApplyOperation, type ApplyTerms } from './apply.js';
import { unlessRefused } from './claim.js';
import { failed, settled, waiting } from './operation.js';
import type { Wanted } from '../member/wanted.js';

/** What the hooks of one rollout or deletion are planned from. */
export interface HookState {
  observed: Observed;
  entries: Entries;
  progress: HookProgress;
  terms: ApplyTerms;
  /** Whether a hook that has failed is started again. */
  retries: (entry: Entry) => boolean;
}

/** A run that waits reports a hook's failure as it happens. An operator's step must report it once before it retries. */
export function hookState(
  { waits, retriesHooks }: Pick<Run, 'waits' | 'retriesHooks'>,
  state: Omit<HookState, 'retries'>,
): HookState {
  return {
    ...state,
    retries: ({ error }) => retriesHooks && !state.terms.resumed && (waits || error !== undefined),
  };
}

/** How `HookProgress.done` names a hook. With its digest, so that a changed Job is not taken for done. */
export function doneName({ event, ref, digest }: Wanted, inputs: string | undefined): string {
  return `${event ?? ''} ${keyOf(ref)}${isRunnable(ref) ? ` ${inputs ?? digest.slice(0, 12)}` : ''}`;
}

/** Whether the object that the entry stands for is the one that was started for this event of this rollout. */
function isStarted({ observed, entries, progress }: HookState, { ref, event }: Wanted): boolean {
  const [entry, live] = [entries.get(keyOf(ref)), liveIn(observed, ref)];
  if (entry?.runFor !== progress.id || entry.hook !== event) return false;
  if (entry.phase === undefined) return (live?.uid ?? entry.uid) === entry.uid;
  // A run was killed before it stored the new UID. The entry still has that of the predecessor.
  return (
    live !== undefined && live.uid !== entry.uid && ownershipOf(observed, ref, live, entry).is === 'ours'
  );
}

export const hasCompleted = (state: HookState, hook: Wanted): boolean =>
  isStarted(state, hook) && state.observed.completions.get(keyOf(hook.ref))?.is === 'ready';

export const isDone = (state: HookState, hook: Wanted): boolean =>
  (state.progress.done?.includes(doneName(hook, state.terms.inputs)) ?? false) || hasCompleted(state, hook);

/** The operations that take one event's hooks further: up to the first Job or Pod that has not run to its end. */
export function planHookEvent(state: HookState, hooks: readonly Wanted[]): ApplyOperation[] {
  const open = hooks.filter((hook) => !isDone(state, hook));
  if (open.length === 0) return [];
  const next = open.find(({ ref }) => isRunnable(ref));
  // What the next Job needs is put in place again, since it may have been edited or deleted after a failure.
  const due = next ? hooks.slice(0, hooks.indexOf(next)).filter(({ ref }) => !isRunnable(ref)) : open;
  return [...due, ...(next ? [next] : [])].map((hook) => planHook(state, hook));
}

export function planHook(state: HookState, wanted: Wanted): ApplyOperation {
  const { observed, entries, progress, terms } = state;
  const { ref, event } = wanted;
  const entry = entries.get(keyOf(ref));
  const [applied] = unlessRefused([planApply(observed, wanted, entry, { ...terms, resumed: false })]) as [
    ApplyOperation,
  ];
  const asHook = (operation: ApplyOperation): ApplyOperation => ({
    ...operation,
    ungated: false,
    change: { ...operation.change, hook: event },
  });
  if (!isRunnable(ref) || applied.change.action === 'waiting')
    return asHook({ ...applied, entry: applied.entry && { ...applied.entry, runFor: progress.id } });
  if (entry && isStarted(state, wanted)) {
    const running = planStarted(state, wanted, entry);
    if (running) return asHook(running);
  }
  if (applied.change.action === 'failed') return asHook(applied);

  const live = liveIn(observed, ref);
  const ours = live && ownershipOf(observed, ref, live, entry).is === 'ours';
  const intent = entryOfWanted(wanted, entry, {
    phase: 'pending',
    uid: ours ? live.uid : undefined,
    runFor: progress.id,
  });
  const how = live?.terminating ? { after: wanted } : { replaces: live !== undefined };
  return asHook({
    ...settled(ref, 'created', undefined),
    entry: intent,
    task: { do: 'create', wanted, ...how },
  });
}

/** Undefined if the hook is to be started again. */
function planStarted(
  { observed, terms, retries }: HookState,
  wanted: Wanted,
  entry: Entry,
): ApplyOperation | undefined {
  const { ref, hook } = wanted;
  const live = liveIn(observed, ref);
  const started = { ...entry, uid: live?.uid ?? entry.uid, phase: undefined };
  const end = observed.completions.get(keyOf(ref));
  if (live && !live.terminating && end?.is === 'waiting')
    return waiting(
      ref,
      started,
      { reason: 'not-ready', message: end.why },
      { ref, until: 'complete', uid: live.uid },
    );
  const hasFailed = end?.is === 'failed' || entry.error !== undefined;
  if (hasFailed ? retries(entry) : !terms.resumed) return undefined;
  const message =
    end?.is === 'failed' ? end.why : (entry.error ?? 'it was deleted before it was seen to complete');
  const failure = failed(ref, started, { reason: 'not-ready', message });
  return live && !live.terminating && hook?.deleteOnFailure
    ? { ...failure, task: { do: 'discard', wanted } }
    : failure;
}

/** The entries of an event's hooks whose policy is to be deleted once all of them have succeeded. */
export function spentHooks(state: HookState, hooks: readonly Wanted[]): Entry[] {
  if (!hooks.every((hook) => isDone(state, hook))) return [];
  return hooks.flatMap(({ ref, hook, event }) => {
    const entry = state.entries.get(keyOf(ref));
    // Helm never deletes a CRD. A kept hook would leave the ledger, and stand in the way of its next run.
    const stays = isCrd(ref) || liveIn(state.observed, ref)?.keep.prune !== undefined;
    return entry && entry.hook === event && hook?.deleteOnSuccess && !stays ? [entry] : [];
  });
}

/** What the hooks that have yet to run will do. It refuses one whose name is taken by a stranger's object. */
export function forecastHooks(state: HookState, hooks: readonly Wanted[]): Change[] {
  return hooks
    .filter((hook) => !isDone(state, hook))
    .map((hook) => {
      const { action, reason, message, ...object } = planHook(state, hook).change;
      return { action: action === 'failed' || action === 'waiting' ? 'created' : action, ...object };
    });
}

export function skippedHooks(hooks: readonly Wanted[], terms: Pick<ApplyTerms, 'hooks'>): Skipped[] {
  return hooks.flatMap(({ ref, hook }) => {
    if (!hook || (hook.events.length > 0 && terms.hooks !== false)) return [];
    const message =
      hook.events.length > 0
        ? 'it is a hook, and hooks are off'
        : `a hook with ${hook.annotation} is never run`;
    return [{ ...objectId(ref), reason: 'hook', message }];
  });
}
