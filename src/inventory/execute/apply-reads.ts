import type { Entry } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import { servedRefs, type Wanted } from '../member/wanted.js';
import { observeCompletions } from '../observe/completions.js';
import { observe, type Subjects } from '../observe/observe.js';
import { nothingObserved, type Observed } from '../observe/observed.js';
import { isDone, type HookState } from '../plan/hooks.js';
import { isRepair, isUnfinished } from '../plan/operation.js';
import type { Writes } from '../plan/writes.js';
import type { Run } from '../run/run.js';

/** What one pass of an apply leaves for the next. */
export interface PassMemory {
  /** Set by a pass that ran hooks and wrote no member: what it saw, and the hooks that its event had left. */
  betweenHooks?: { state: HookState; hooks: readonly Wanted[] };
}

export function betweenHooks(
  state: HookState,
  { early, pre, members, post, pending }: Writes,
): PassMemory['betweenHooks'] {
  const isQuiet =
    early.every(({ task }) => !task) && members.every((one) => !isRepair(one) && !isUnfinished(one.change));
  if (!isQuiet || pre.length + post.length === 0) return undefined;
  return { state, hooks: pre.length > 0 ? pending.pre : pending.post };
}

export interface ApplySubjects extends Omit<Subjects, 'wanted'> {
  ledger: Ledger | undefined;
  /** The members, and the hooks that have entries. */
  listed: readonly Wanted[];
  omitted: readonly Entry[];
}

/**
 * Reads what a pass is planned from. From one hook of an event to the next no member is written or pruned, so only
 * the hooks are read again. After the last, all is, since a hook may have changed any member.
 */
export async function observeForApply(
  run: Run,
  { ledger, entries, listed, omitted, dropped, roles }: ApplySubjects,
  { betweenHooks: last }: PassMemory,
): Promise<Observed> {
  const rollout = ledger?.rollout;
  const read = async (subjects: Omit<Subjects, 'entries'>, earlier: Observed): Promise<Observed> =>
    observeCompletions(
      run.api,
      await observe(run, { entries, ...subjects }, { ...earlier, completions: new Map() }),
      listed.flatMap(({ ref }) => entries.get(keyOf(ref)) ?? []),
      rollout?.open && rollout.id,
    );
  if (last && rollout) {
    const observed = await read(
      { wanted: servedRefs(listed.filter(({ hook }) => hook)) },
      last.state.observed,
    );
    const state = { ...last.state, observed, entries, progress: rollout };
    // One that is only applied would finish its event in this very pass.
    if (last.hooks.some((hook) => hook.runs && !isDone(state, hook))) return observed;
  }
  const wanted = [...servedRefs(listed), ...omitted];
  return read({ wanted, dropped, roles }, nothingObserved(run.id, run.owner ?? ledger?.owner));
}
