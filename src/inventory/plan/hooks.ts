import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { isCrd, keyOf } from '../../manifest/identity.js';
import { liveIn, ownershipOf } from '../observe/observed.js';
import { objectId, type Change, type Skipped } from '../result.js';
import { BAD_ENDS } from '../member/job-end.js';
import { planApply, type ApplyOperation, type PassOptions } from './apply.js';
import { unlessRefused } from './claim.js';
import { entryOfWanted, failed, resultFor, waiting, type ObjectResult } from './operation.js';
import type { Wanted } from '../member/wanted.js';
import { hookStatus, type HookFacts } from './phase.js';

/** What the hooks of one rollout or deletion are planned from. */
export interface HookState extends HookFacts {
  passOptions: PassOptions;
}

export const isDone = (state: HookState, hook: Wanted): boolean => hookStatus(state, hook) === 'done';

/**
 * The operations that take one event's hooks further: up to the first that has not run to its end. Argo CD starts
 * the rest of that one's wave with it.
 */
export function planHookEvent(state: HookState, hooks: readonly Wanted[]): ApplyOperation[] {
  const open = hooks.filter((hook) => !isDone(state, hook));
  const next = open.find(({ runs }) => runs);
  if (!next) return open.map((hook) => planHook(state, hook));
  const startsToo = ({ hook }: Wanted): boolean =>
    next.hook?.isArgo === true && hook?.isArgo === true && hook.weight === next.hook.weight;
  const last = hooks.findLastIndex((hook) => hook === next || startsToo(hook));
  // What the next Job needs is put in place again, since it may have been edited or deleted after a failure.
  return hooks
    .slice(0, last + 1)
    .filter((hook) => !hook.runs || hook === next || (startsToo(hook) && open.includes(hook)))
    .map((hook) => planHook(state, hook));
}

/** For a hook that has been started. */
export const running = (
  ref: Ref,
  entry: Entry | undefined,
  message: string = 'it has not finished',
): ObjectResult =>
  waiting(ref, entry, { reason: 'not-ready', message }, { ref, until: 'complete', uid: entry?.uid });

export function planHook(state: HookState, wanted: Wanted): ApplyOperation {
  const { observed, entries, progress, passOptions } = state;
  const { ref, event, runs } = wanted;
  const entry = entries.get(keyOf(ref));
  const [applied] = unlessRefused([
    planApply(observed, wanted, entry, { ...passOptions, restarts: BAD_ENDS }),
  ]) as [ApplyOperation];
  const asHook = (operation: ApplyOperation): ApplyOperation => ({
    ...operation,
    change: { ...operation.change, hook: event },
  });
  const inPlace = {
    ...applied,
    entry: applied.entry && { ...applied.entry, runFor: progress.id, completed: undefined },
  };
  if (!runs || applied.change.action === 'waiting') return asHook(inPlace);
  const started = entry && planStarted(state, wanted, entry);
  if (started) return asHook(started);
  if (applied.change.action === 'failed') return asHook(applied);
  if (runs === 'in-place') return asHook(applied.task ? inPlace : running(ref, inPlace.entry));

  const live = liveIn(observed, ref);
  const ours = live && ownershipOf(observed, ref, live, entry).is === 'ours';
  const intent = entryOfWanted(wanted, entry, {
    phase: 'pending',
    uid: ours ? live.uid : undefined,
    runFor: progress.id,
  });
  const how = live?.terminating ? { after: wanted } : { replaces: live !== undefined };
  return asHook({
    ...resultFor(ref, 'created', undefined),
    entry: intent,
    task: { do: 'create', wanted, ...how },
  });
}

/** Undefined if the hook is to be started, or started again. */
function planStarted(state: HookState, wanted: Wanted, entry: Entry): ApplyOperation | undefined {
  const { observed, passOptions } = state;
  const { ref, hook } = wanted;
  const status = hookStatus(state, wanted);
  if (status === 'due' || status === 'done') return undefined;
  const live = liveIn(observed, ref);
  const started = { ...entry, uid: live?.uid ?? entry.uid, phase: undefined };
  const end = observed.completions.get(keyOf(ref));
  if (status === 'running') return running(ref, started, end?.is === 'waiting' ? end.why : undefined);
  if ((passOptions.restarts ?? BAD_ENDS).includes(status)) return undefined;
  const message =
    end?.is === 'failed' ? end.why : (entry.error ?? 'it was deleted before it was seen to complete');
  const failure = failed(ref, started, { reason: 'not-ready', message });
  return live && !live.terminating && hook?.deleteOnFailure
    ? { ...failure, task: { do: 'discard', wanted } }
    : failure;
}

/** The entries of an event's hooks whose policy is to be deleted once they have succeeded. */
export function spentHooks(state: HookState, hooks: readonly Wanted[]): Entry[] {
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

export function skippedHooks(hooks: readonly Wanted[], passOptions: Pick<PassOptions, 'hooks'>): Skipped[] {
  return hooks.flatMap(({ ref, hook }) => {
    if (!hook || (hook.events.length > 0 && passOptions.hooks !== false)) return [];
    const message =
      hook.events.length > 0
        ? 'it is a hook, and hooks are off'
        : `a hook with ${hook.annotation} is never run`;
    return [{ ...objectId(ref), reason: 'hook', message }];
  });
}
