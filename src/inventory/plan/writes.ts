import type { Entry } from '../../ledger/entry.js';
import { nameOf, type Rollout } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import { containersOf, isLedgerNamespace } from '../member/containers.js';
import type { HookEvent } from '../member/hooks.js';
import { readOf } from '../observe/observed.js';
import type { Change } from '../result.js';
import type { ApplyOperation } from './apply.js';
import { forecastHooks, isDone, planHook, planHookEvent, spentHooks, type HookState } from './hooks.js';
import { isRepair, isUnfinished } from './operation.js';
import { doneName, isStarted } from './phase.js';
import { hooksFor, type Input, type Wanted } from '../member/wanted.js';

/** What one pass of an apply writes, apart from pruning. */
export interface Writes {
  /** The Namespaces and CRDs that the ledger and the first hooks need. */
  early: ApplyOperation[];
  pre: ApplyOperation[];
  /** With Argo CD's Sync hooks. */
  members: ApplyOperation[];
  post: ApplyOperation[];
  /** The entries of hooks that have run, and whose policy is to be deleted. */
  spent: Entry[];
  /** The identities of those that must outlast the members' writes. */
  spentLast: ReadonlySet<string>;
  /** The hooks that have yet to run, by when they do. */
  pending: Record<'pre' | 'sync' | 'post', Wanted[]>;
  /** What those will do. */
  forecast: Record<'pre' | 'sync' | 'post', Change[]>;
  /** The hooks that have run, as the ledger names them. */
  done: string[];
}

/**
 * A hook and a member may share a name, and a pass has one operation for each object. So the hooks before
 * the members, the members, and the hooks after them each get passes of their own.
 */
export function planWrites(
  state: HookState,
  input: Input,
  rollout: Rollout,
  applies: readonly ApplyOperation[],
): Writes {
  const { open } = rollout;
  const hooks = open && state.passOptions.hooks !== false ? input.hooks : [];
  const all = {
    pre: open ? hooksFor(hooks, `pre-${open}`) : [],
    sync: hooksFor(hooks, 'sync'),
    // A member of the same name is in place by then, and stands in for the hook.
    post: open ? hooksFor(hooks, `post-${open}`).filter(({ ref }) => !input.members.has(keyOf(ref))) : [],
  };
  const byEvent = <T>(map: (hooks: Wanted[]) => T): Record<keyof typeof all, T> => ({
    pre: map(all.pre),
    sync: map(all.sync),
    post: map(all.post),
  });
  const pending = byEvent((some) => some.filter((hook) => !isDone(state, hook)));
  // Helm deletes an event's hooks when that event is over, and Argo CD when the whole sync is.
  const over = (['pre', 'sync', 'post'] as const).filter((when) => pending[when].length === 0);
  const spendable = over
    .flatMap((when) => all[when])
    .filter(({ hook }) => !hook?.isArgo || over.length === 3);
  const spent = spentHooks(state, spendable).filter((entry) => !input.members.has(keyOf(entry)));

  const pre = planHookEvent(state, all.pre);
  const busy = new Set([...pre.map(({ ref }) => keyOf(ref)), ...spent.map(keyOf)]);
  const sync =
    pre.length > 0
      ? []
      : pending.sync.filter(({ ref }) => !busy.has(keyOf(ref))).map((hook) => planHook(state, hook));
  const needed = new Set(pending.pre.flatMap(({ ref }) => containersOf(ref).map(keyOf)));
  const isEarly = ({ ref }: ApplyOperation): boolean =>
    needed.has(keyOf(ref)) || (pre.length > 0 && isLedgerNamespace(state.observed.id, ref));
  const members = applies.filter(({ ref }) => !busy.has(keyOf(ref)));
  const inPlace = members.every((one) => (!one.task || isRepair(one)) && !isUnfinished(one.change));
  const isPostDue = inPlace && pending.pre.length + pending.sync.length + spent.length === 0;
  const finished = Object.values(all)
    .flat()
    .filter((hook) => isDone(state, hook));
  return {
    early: members.filter(isEarly),
    pre,
    members: [...members.filter((operation) => !isEarly(operation)), ...sync],
    post: isPostDue ? planHookEvent(state, all.post) : [],
    spent,
    spentLast: new Set(spendable.flatMap(({ ref, hook }) => (hook?.isArgo ? keyOf(ref) : []))),
    pending,
    forecast: byEvent((some) => forecastHooks(state, some)),
    done: [...new Set([...(rollout.done ?? []), ...finished.map((hook) => doneName(hook, state.inputs))])],
  };
}

/**
 * For the entry of a hook that has no operation in this pass. One that is gone leaves the ledger during a
 * rollout, and not at other times, which would take a write.
 */
export function idleHookEntry(
  state: HookState,
  hook: Wanted,
  entry: Entry,
  rollout: Rollout | undefined,
): Entry | undefined {
  const { observed } = state;
  const read = readOf(observed, entry);
  if (read.state === 'absent' && rollout?.open) return undefined;
  const completed =
    isStarted(state, { ...hook, event: entry.hook as HookEvent }) &&
    observed.completions.get(keyOf(entry))?.is === 'ready';
  const [event = 'never'] = hook.hook?.events ?? [];
  const idle = {
    ...entry,
    hook: entry.hook ?? event,
    error: undefined,
    held: undefined,
    outdated: undefined,
  };
  if (!completed) return idle;
  // A run that was killed has not stored the UID of the hook that it started.
  const started = read.state === 'live' && read.object.markedBy === nameOf(observed.id) && read.object.uid;
  return { ...idle, ...(started && { uid: started, phase: undefined }), completed, watchFrom: undefined };
}
