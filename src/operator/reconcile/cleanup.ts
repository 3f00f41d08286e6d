import { inventoryAt } from '../../cluster/inventory.js';
import type { Snapshot } from '../../ledger/store.js';
import { messageOf } from '../../manifest/errors.js';
import { valueAt } from '../../manifest/object.js';
import { cleanupAccount } from './owner/account.js';
import { callWithContext, type HookAccess } from './user/call.js';
import { memberNamespaceOf, runOptionsOf, targetOf, type ReconcileContext } from './step/context.js';
import type { Settings } from './api/options.js';
import { isOrphaning } from './orphaning.js';
import { ownerRecord } from './step/owner-record.js';
import { skipsHooks } from './owner/settings.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from './step/deadlines.js';
import { afterRejection, afterRun, stepFailure, withWayOut, type StepResult } from './step/result.js';

/** Finalize, then remove the members and the ledger. It needs no render. `settings` is what that hook gave or threw. */
export async function cleanup(
  context: ReconcileContext,
  settings: Settings | Error,
  ledger: Snapshot | undefined,
): Promise<StepResult> {
  if (!ledger) return { reason: 'Deleting', message: 'there are no members', changes: [], done: true };
  const stored = ownerRecord(context, ledger);
  const hooks = !skipsHooks(context.owner);
  // Only the settings can say whether the members are to be retained, so their failure must not delete any.
  if (settings instanceof Error && hooks) {
    const goal = `To ${stored.retain ? 'release' : 'delete'} the members as the last settings said`;
    return withWayOut(stepFailure('DeleteFailed', settings), goal);
  }
  const { serviceAccountName, retain } = settings instanceof Error ? stored : settings;

  if (hooks && !stored.finalized) {
    const account = serviceAccountName ?? stored.serviceAccountName;
    const unfinished = await runFinalize(context, { account, seedUid: stored.seedUid ?? stored.uid });
    if (unfinished) return unfinished;
  }
  const removing = removeMembers(context, { serviceAccountName, retain }, ledger).catch((error: unknown) =>
    afterRejection('delete', error),
  );
  return (await yieldWorkerIfSlow(context.loop, SLOW_AFTER_MS.cluster, removing)).value;
}

/** Undefined once `finalize` has finished. */
async function runFinalize(context: ReconcileContext, access: HookAccess): Promise<StepResult | undefined> {
  const calling = callWithContext(context, access, context.options.finalize);
  const { value: called } = await yieldWorkerIfSlow(context.loop, SLOW_AFTER_MS.userCode, calling);
  const { sources } = called;
  if ('thrown' in called) {
    const message = `finalize failed: ${messageOf(called.thrown)}`;
    const failed = { ...stepFailure('DeleteFailed', called.thrown), message, sources };
    return withWayOut(failed, 'To delete without it');
  }
  const retryAfterMs = valueAt(called.value, 'retryAfterMs');
  if (retryAfterMs === undefined) return undefined;
  const waiting = {
    reason: 'Deleting',
    message: 'waiting for finalize',
    changes: [],
    sources,
  } satisfies StepResult;
  return typeof retryAfterMs === 'number' && retryAfterMs > 0 ? { ...waiting, retryAfterMs } : waiting;
}

async function removeMembers(
  context: ReconcileContext,
  settings: Settings,
  ledger: Snapshot,
): Promise<StepResult> {
  const stored = ownerRecord(context, ledger);
  // If the spec names a missing ServiceAccount, use the one in the ledger. Falling straight back to the
  // operator's rights would let a tenant gain them.
  const accounts = [settings.serviceAccountName, stored.serviceAccountName].filter(
    (name) => name !== undefined,
  );
  const account = await cleanupAccount(context.api.client, memberNamespaceOf(context), accounts);
  // Decided once: the members that would show it are the first to leave the ledger.
  const undecided = stored.ownerReferences && !stored.finalized;
  const orphaning =
    undecided && (await isOrphaning(context, ledger.entries, account)) ? true : stored.orphaning;

  const serviceAccountName = account ?? stored.serviceAccountName;
  const owner = ownerRecord(context, ledger, { serviceAccountName, orphaning, finalized: true });
  const inventory = inventoryAt(targetOf(context, owner, account));
  const options = runOptionsOf(context);
  if (settings.retain || orphaning)
    return afterRun('delete', (await inventory.release('all', options)).changes);

  // If the tenant's account is gone, the run skips the hooks that were stored in its name.
  const hooks = !skipsHooks(context.owner);
  return afterRun('delete', (await inventory.delete({ ...options, hooks })).changes);
}
