import { nameOf } from '../../ledger/format.js';
import { awaitGone } from '../execute/gone.js';
import { ledgerNamespaceOf, markedLedgerNamespace } from '../run/ledger-namespace.js';
import type { Live } from '../observe/live.js';
import type { DeleteOptions } from '../options.js';
import { isLedgerNamespace } from '../plan/order.js';
import { failed, settled } from '../plan/operation.js';
import { stillTerminating } from '../plan/waiting.js';
import { planPrune, prune, survey } from '../observe/for-prune.js';
import type { Result } from '../result.js';
import { withRun, type Run } from '../run/run.js';
import type { Target } from '../run/target.js';
import { resultOf, transact } from '../run/transaction.js';

/** Prunes every entry, then removes the ledger. */
export function deleteInventory(target: Target, options: DeleteOptions): Promise<Result> {
  return withRun(target, options, async (run) => {
    const found = { ledger: false, home: undefined as Live | undefined };
    const result = await transact(run, 'delete', async (entries, ledger) => {
      found.ledger = ledger !== undefined;
      found.home = ledger ? undefined : await markedLedgerNamespace(run);
      const pruning = await survey(run, entries, new Map(), 'delete', options);
      const operations = planPrune(pruning);
      found.home ??= operations.find(({ ref }) => isLedgerNamespace(run.id, ref))?.task?.live;
      return {
        operations,
        final: true,
        execute: (locked, journal) => prune(locked, journal, pruning, operations, true),
      };
    });
    if (found.home) return result.ok && !run.dryRun ? awaitHome(run, result, found.home) : result;
    return found.ledger ? result : { ...result, notice: `there is no inventory ${nameOf(run.id)}` };
  });
}

async function awaitHome(run: Run, result: Result, live: Live): Promise<Result> {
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
