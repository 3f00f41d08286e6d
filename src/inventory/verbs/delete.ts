import { randomUUID } from 'node:crypto';
import type { Entries, Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import type { Snapshot } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import { loadDeleteHooks } from '../execute/delete-hooks.js';
import { waitingUntilGone } from '../execute/gone.js';
import { follow } from '../execute/follow.js';
import { containersOf, isLedgerNamespace } from '../member/containers.js';
import { observeCompletions } from '../observe/completions.js';
import { observeForPrune } from '../execute/guard-input.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import { nothingObserved } from '../observe/observed.js';
import type { DeleteOptions } from '../options.js';
import { forecastHooks, isDone, planHookEvent } from '../plan/hooks.js';
import { failed, givenUp, resultFor, waiting } from '../plan/operation.js';
import { planPrunes } from '../plan/prune.js';
import { hookStages, inPruneOrder, pruneStages, refsOf } from '../plan/schedule.js';
import { waitsFor } from '../health/waiting.js';
import { hooksFor, servedRefs, type Wanted } from '../member/wanted.js';
import type { Result } from '../result.js';
import { ledgerNamespaceOf, markedLedgerNamespace } from '../execute/ledger-namespace.js';
import { runPasses } from '../execute/passes.js';
import { resultOf, worded } from '../execute/report.js';
import { withRun, type Run } from '../run/run.js';
import type { Target } from '../run/target.js';
import type { Transaction } from '../execute/transaction.js';
import type { Earlier } from '../plan/overlap.js';
import { doneName } from '../plan/phase.js';
import { progressBytes } from '../plan/progress.js';
import { askUserEarly } from '../observe/own-rights.js';

const ADDED = {
  reason: 'superseded',
  message: 'another run has added it while this one was waiting',
} as const;

/** Runs the pre-delete hooks, prunes every entry, runs the post-delete hooks, and removes the ledger. */
export function deleteInventory(target: Target, options: DeleteOptions): Promise<Result> {
  return withRun(target, options, async (run) => {
    const found = { ledger: false, namespace: undefined as Live | undefined };
    const result = await runPasses(run, 'delete', async (entries, ledger, earlier) => {
      found.ledger ||= ledger !== undefined;
      const { transaction, namespace } = await planPass(run, entries, ledger, options, earlier);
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
  options: DeleteOptions,
  earlier: Earlier | undefined,
): Promise<{ transaction: Transaction; namespace?: Live }> {
  // Observe the entries and the hooks.
  const passOptions = {
    ...options,
    restarts: earlier ? [] : run.restarts,
    adoptUids: ledger?.deleteHooks?.adopted?.uids,
  };
  const hooks = ledger && passOptions.hooks !== false ? await loadDeleteHooks(run, ledger, entries) : [];
  const progress = ledger?.deletion ?? { id: randomUUID() };
  const all = [...entries.values()];
  askUserEarly(run, all);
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
  const state = { observed, entries, progress, passOptions };
  const [pre, post] = [hooksFor(hooks, 'pre-delete'), hooksFor(hooks, 'post-delete')];
  const [done, pending] = [true, false].map((is) =>
    [...pre, ...post].filter((hook) => isDone(state, hook) === is),
  ) as [Wanted[], Wanted[]];

  // A pass either runs hooks or deletes members. What another run has added stays, and so do the Namespaces and
  // CRDs that it or the post-delete hooks need.
  const added = all.filter((entry) => earlier?.added.has(keyOf(entry)));
  const goesOn = added.length > 0 || pending.some(({ event }) => event === 'post-delete');
  const needed = new Set([...added, ...[...refsOf(post), ...added].flatMap(containersOf)].map(keyOf));
  const outlasts = (entry: Entry): boolean =>
    goesOn &&
    (needed.has(keyOf(entry)) ||
      isLedgerNamespace(run.id, entry) ||
      (entry.hook === 'post-delete' && entry.runFor === progress.id));
  const members = all.filter((entry) => run.dryRun || !outlasts(entry));
  const preOperations = planHookEvent(state, pre);
  const isPostDue = preOperations.length + members.length + added.length === 0;
  const hookOperations = isPostDue ? planHookEvent(state, post) : preOperations;
  const dropped = hookOperations.length === 0 || run.dryRun ? members : [];
  const wanted = added.map((ref) => ({ ref }));
  const guardInput = await observeForPrune(
    run,
    { ledger, observed, entries, wanted, dropped },
    'delete',
    passOptions,
  );
  const prunes = inPruneOrder(run.id, planPrunes(guardInput), entries);

  const busy = new Set(refsOf(hookOperations).map(keyOf));
  const why = waitsFor(refsOf(hookOperations.slice(-1)));
  const blocked =
    dropped.length > 0
      ? []
      : members.filter((entry) => !busy.has(keyOf(entry))).map((entry) => waiting(entry, entry, why));
  const remedy = {
    goal: 'To delete it too',
    command: `inventory delete ${run.id.name} -n ${run.id.namespace}`,
  };
  const left =
    hookOperations.length > 0 ? [] : added.map((entry) => failed(entry, entry, { ...ADDED, remedy }));
  const stages = [...hookStages(hookOperations, hooks), ...pruneStages(run.id, prunes, entries)];
  const deleted =
    dropped.length > 0
      ? prunes.map((one) => worded(run, one))
      : members.map(
          (entry) => resultFor(entry, entry.role === 'patch' ? 'released' : 'deleted', entry).change,
        );
  const last = all
    .filter((entry) => !run.dryRun && outlasts(entry))
    .map((entry) => resultFor(entry, 'deleted', entry).change);
  const names = [...new Set([...(progress.done ?? []), ...done.map((hook) => doneName(hook, undefined))])];
  const transaction = {
    operations: [...hookOperations, ...blocked, ...prunes, ...left],
    schedule: { stages, wanted: new Map(), entries, guardInput, passOptions },
    forecast: [...forecastHooks(state, pre), ...deleted, ...forecastHooks(state, post), ...last],
    records: { deletion: { id: progress.id, done: names.length > 0 ? names : undefined } },
    remaining: { of: 'deletion', hooks: pending } as const,
    growth: earlier ? undefined : { bytes: progressBytes(hooks) },
    final: hookOperations.length === 0 && !goesOn,
  };
  return { transaction, namespace: prunes.find(({ ref }) => isLedgerNamespace(run.id, ref))?.task?.live };
}

async function awaitLedgerNamespace(run: Run, result: Result, live: Live): Promise<Result> {
  const ref = ledgerNamespaceOf(run);
  const planned = result.changes.find(({ uid }) => uid === live.uid);
  if (planned && planned.action !== 'deleted') return result;
  const terminating = waitingUntilGone(ref, undefined, live);
  const { change } = await follow(run, [terminating]).then(
    () => resultFor(ref, 'deleted', undefined),
    () => givenUp(terminating),
  );
  return resultOf(run, [
    ...result.changes.filter((other) => other !== planned),
    { ...change, uid: live.uid },
  ]);
}
