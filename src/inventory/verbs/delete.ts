import { randomUUID } from 'node:crypto';
import type { Entries, Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import type { Snapshot } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import { loadDeleteHooks } from '../execute/delete-hooks.js';
import { awaitGone } from '../execute/gone.js';
import { runSchedule } from '../execute/schedule.js';
import { containersOf, isLedgerNamespace } from '../member/containers.js';
import { isRunnable } from '../member/hooks.js';
import { observeCompletions } from '../observe/completions.js';
import { observeForPrune } from '../execute/guard-input.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import { nothingObserved } from '../observe/observed.js';
import type { DeleteOptions } from '../options.js';
import { doneName, forecastHooks, hookState, isDone, planHookEvent } from '../plan/hooks.js';
import { failed, isUnfinished, settled, waiting } from '../plan/operation.js';
import { planPrunes } from '../plan/prune.js';
import { hookStages, inPruneOrder, pruneStages, refsOf } from '../plan/schedule.js';
import { stillTerminating, waitsFor } from '../health/waiting.js';
import { hooksFor, servedRefs } from '../member/wanted.js';
import type { Result } from '../result.js';
import type { Journal } from '../execute/journal.js';
import { ledgerNamespaceOf, markedLedgerNamespace } from '../execute/ledger-namespace.js';
import { runPasses } from '../execute/passes.js';
import { resultOf, worded } from '../execute/report.js';
import { withRun, type Run } from '../run/run.js';
import type { Target } from '../run/target.js';
import type { Transaction } from '../execute/transaction.js';

/** Runs the pre-delete hooks, prunes every entry, runs the post-delete hooks, and removes the ledger. */
export function deleteInventory(target: Target, options: DeleteOptions): Promise<Result> {
  return withRun(target, options, async (run) => {
    const found = { ledger: false, namespace: undefined as Live | undefined };
    const result = await runPasses(run, 'delete', async (entries, ledger, resumed) => {
      found.ledger ||= ledger !== undefined;
      const { namespace, ...transaction } = await planPass(run, entries, ledger, { ...options, resumed });
      found.namespace = (ledger ? undefined : await markedLedgerNamespace(run)) ?? namespace;
      return transaction;
    });
    if (found.namespace)
      return result.ok && !run.dryRun ? awaitLedgerNamespace(run, result, found.namespace) : result;
    return found.ledger ? result : { ...result, notice: `there is no inventory ${nameOf(run.id)}` };
  });
}

/** `namespace` is the ledger's own, if this pass deletes it. */
async function planPass(
  run: Run,
  entries: Entries,
  ledger: Snapshot | undefined,
  terms: DeleteOptions & { resumed: boolean },
): Promise<Transaction & { namespace?: Live }> {
  // Observe the entries and the hooks.
  const hooks = ledger && terms.hooks !== false ? await loadDeleteHooks(run, ledger, entries) : [];
  const progress = ledger?.deletion ?? { id: randomUUID() };
  const all = [...entries.values()];
  let observed = await observe(
    run,
    { entries, wanted: servedRefs(hooks), dropped: all },
    nothingObserved(run.id, run.owner ?? ledger?.owner),
  );
  observed = await observeCompletions(
    run.api,
    observed,
    all.filter(({ hook }) => hook),
    progress.id,
  );
  const state = hookState(run, { observed, entries, progress, terms });
  const [pre, post] = [hooksFor(hooks, 'pre-delete'), hooksFor(hooks, 'post-delete')];

  // A pass either runs hooks or deletes members. The Namespaces and CRDs that the post-delete hooks need are
  // deleted after those hooks.
  const postPending = post.some((hook) => !isDone(state, hook));
  const needed = new Set(post.flatMap(({ ref }) => containersOf(ref).map(keyOf)));
  const outlasts = (entry: Entry): boolean =>
    postPending &&
    (needed.has(keyOf(entry)) ||
      isLedgerNamespace(run.id, entry) ||
      (entry.hook === 'post-delete' && entry.runFor === progress.id));
  const members = all.filter((entry) => run.dryRun || !outlasts(entry));
  const preOperations = planHookEvent(state, pre);
  const hookOperations =
    preOperations.length > 0 || members.length > 0 ? preOperations : planHookEvent(state, post);
  const dropped = hookOperations.length === 0 || run.dryRun ? members : [];
  const guardInput = await observeForPrune(run, { observed, entries, wanted: [], dropped }, 'delete', terms);
  const prunes = inPruneOrder(run.id, planPrunes(guardInput), entries);

  const busy = new Set(refsOf(hookOperations).map(keyOf));
  const why = waitsFor(refsOf(hookOperations.slice(-1)));
  const blocked =
    dropped.length > 0
      ? []
      : members.filter((entry) => !busy.has(keyOf(entry))).map((entry) => waiting(entry, entry, why));
  const doneAfter = (journal?: Journal): string[] =>
    [...pre, ...post]
      .filter((hook) => {
        const change = journal?.changeOf(hook);
        return (
          isDone(state, hook) ||
          (change && change.hook === hook.event && !isRunnable(hook.ref) && !isUnfinished(change))
        );
      })
      .map((hook) => doneName(hook, undefined));
  const records = (journal?: Journal): Transaction['records'] =>
    hooks.length > 0 ? { deletion: { id: progress.id, done: doneAfter(journal) } } : {};
  const stages = [...hookStages(hookOperations), ...pruneStages(run.id, prunes, entries)];
  const deleted =
    dropped.length > 0
      ? prunes.map((one) => worded(run, one))
      : members.map((entry) => settled(entry, 'deleted', entry).change);
  const more = hookOperations.length > 0 || postPending;
  return {
    operations: [...hookOperations, ...blocked, ...prunes],
    forecast: [...forecastHooks(state, pre), ...deleted, ...forecastHooks(state, post)],
    records: records(),
    recordsAfter: (journal) => records(journal) ?? {},
    more,
    final: !more,
    namespace: prunes.find(({ ref }) => isLedgerNamespace(run.id, ref))?.task?.live,
    locksOnDemand: true,
    execute: (locked, journal, lock) =>
      runSchedule(locked, journal, lock, { stages, wanted: new Map(), entries, guardInput, terms }),
  };
}

async function awaitLedgerNamespace(run: Run, result: Result, live: Live): Promise<Result> {
  const ref = ledgerNamespaceOf(run);
  const planned = result.changes.find(({ uid }) => uid === live.uid);
  if (planned && planned.action !== 'deleted') return result;
  const [left] = await awaitGone(run, [{ ref, live }]);
  const { change } = left
    ? failed(ref, undefined, stillTerminating(ref, left.live))
    : settled(ref, 'deleted', undefined);
  return resultOf(run, [
    ...result.changes.filter((other) => other !== planned),
    { ...change, uid: live.uid },
  ]);
}
