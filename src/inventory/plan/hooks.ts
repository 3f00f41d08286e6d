import type { Entry } from '../../ledger/entry.js';
import { isCrd, keyOf } from '../../manifest/identity.js';
import { isRunnable } from '../member/hooks.js';
import { liveIn, ownershipOf } from '../observe/observed.js';
import { objectId, type Change, type Skipped } from '../result.js';
import { BAD_ENDS } from '../member/job-end.js';
import { entryOfWanted, planApply, type ApplyOperation, type ApplyTerms } from './apply.js';
import { unlessRefused } from './claim.js';
import { failed, settled, waiting } from './operation.js';
import type { Wanted } from '../member/wanted.js';
import { hookStatus, type HookFacts } from './phase.js';

/** What the hooks of one rollout or deletion are planned from. */
export interface HookState extends HookFacts {
  terms: ApplyTerms;
}

export const isDone = (state: HookState, hook: Wanted): boolean => hookStatus(state, hook) === 'done';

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
  const [applied] = unlessRefused([planApply(observed, wanted, entry, { ...terms, restarts: BAD_ENDS })]) as [
    ApplyOperation,
  ];
  const asHook = (operation: ApplyOperation): ApplyOperation => ({
    ...operation,
    change: { ...operation.change, hook: event },
  });
  if (!isRunnable(ref) || applied.change.action === 'waiting')
    return asHook({ ...applied, entry: applied.entry && { ...applied.entry, runFor: progress.id } });
  const started = entry && planStarted(state, wanted, entry);
  if (started) return asHook(started);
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

/** Undefined if the hook is to be started, or started again. */
function planStarted(state: HookState, wanted: Wanted, entry: Entry): ApplyOperation | undefined {
  const { observed, terms } = state;
  const { ref, hook } = wanted;
  const status = hookStatus(state, wanted);
  if (status === 'due' || status === 'done') return undefined;
  const live = liveIn(observed, ref);
  const started = { ...entry, uid: live?.uid ?? entry.uid, phase: undefined };
  const end = observed.completions.get(keyOf(ref));
  if (status === 'running') {
    const why = { reason: 'not-ready', message: end?.is === 'waiting' ? end.why : '' } as const;
    return waiting(ref, started, why, { ref, until: 'complete', uid: started.uid });
  }
  if ((terms.restarts ?? BAD_ENDS).includes(status)) return undefined;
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
