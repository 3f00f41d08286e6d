import { nameOf } from '../ledger/format.js';
import { awaitGone } from './execute/gone.js';
import { homeOf, markedHome } from './home.js';
import type { Live } from './observe/live.js';
import type { DeleteOptions } from './options.js';
import { isHome } from './order.js';
import { failed, outcome } from './plan/step.js';
import { stillTerminating } from './plan/waiting.js';
import { planPrune, prune, survey } from './prune.js';
import type { Result } from './result.js';
import { withRun, type Run } from './run.js';
import type { Target } from './target.js';
import { resultOf, transact } from './transact.js';

/** Prunes every entry, then removes the ledger. */
export function deleteInventory(target: Target, options: DeleteOptions): Promise<Result> {
  return withRun(target, options, async (run) => {
    const found = { ledger: false, home: undefined as Live | undefined };
    const result = await transact(run, 'delete', async (entries, ledger) => {
      found.ledger = ledger !== undefined;
      found.home = ledger ? undefined : await markedHome(run);
      const pruning = await survey(run, entries, new Map(), 'delete', options);
      const steps = planPrune(pruning);
      found.home ??= steps.find(({ ref }) => isHome(run.id, ref))?.task?.live;
      return {
        steps,
        final: true,
        execute: (locked, journal) => prune(locked, journal, pruning, steps, true),
      };
    });
    if (found.home) return result.ok && !run.dryRun ? awaitHome(run, result, found.home) : result;
    return found.ledger ? result : { ...result, notice: `there is no inventory ${nameOf(run.id)}` };
  });
}

async function awaitHome(run: Run, result: Result, live: Live): Promise<Result> {
  const ref = homeOf(run);
  const planned = result.changes.find(({ uid }) => uid === live.uid);
  if (planned && planned.action !== 'deleted') return result;
  const [left] = await awaitGone(run, [{ ref, live }]);
  const { change } = left
    ? failed(ref, undefined, stillTerminating(ref, left.live))
    : outcome(ref, 'deleted', undefined);
  return resultOf(run, [
    ...result.changes.filter((other) => other !== planned),
    { ...change, uid: live.uid },
  ]);
}
