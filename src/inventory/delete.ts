import { hasCode } from '../kube/errors.js';
import { get } from '../kube/read.js';
import type { Entries } from '../ledger/entry.js';
import { nameOf } from '../ledger/format.js';
import { keyOf } from '../manifest/identity.js';
import { awaitGone } from './execute/gone.js';
import { homeOf } from './home.js';
import { liveOf, type Live } from './observe/live.js';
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
    const result = await transact(run, 'delete', async (listed, ledger) => {
      found.ledger = ledger !== undefined;
      found.home = ledger ? undefined : await markedHome(run);
      const entries = ledger ? listed : entriesOf(run, found.home);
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

/** The ledger's own Namespace exists before the ledger and after it, so there its mark stands in for an entry. */
async function markedHome(run: Run): Promise<Live | undefined> {
  if (run.embedding) return undefined;
  const ref = homeOf(run);
  const stored = await get(run.api.client, ref, 'metadata').catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
  });
  const live = stored && liveOf(stored, ref);
  return live?.markedBy === nameOf(run.id) ? live : undefined;
}

/** A terminating Namespace can hold no new ledger, and needs no more than the wait. */
function entriesOf(run: Run, home: Live | undefined): Entries {
  const ref = homeOf(run);
  return new Map(home && !home.terminating ? [[keyOf(ref), { ...ref, uid: home.uid }]] : []);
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
