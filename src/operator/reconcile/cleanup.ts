import { inventoryAt } from '../../cluster/inventory.js';
import type { Ledger } from '../../ledger/format.js';
import type { Snapshot } from '../../ledger/store.js';
import { messageOf } from '../../manifest/errors.js';
import { isJsonObject, valueAt } from '../../manifest/object.js';
import { findRemains, reportLoss, restoreLedger } from './adoption/lost-ledger.js';
import { removeSeedRecord, writeSeedRecord } from './adoption/seed-record.js';
import { Waiting } from './api/errors.js';
import type { Settings } from './api/options.js';
import { referencesWereRemoved, usesReferences } from './orphaning.js';
import { cleanupAccount, refusesCreates } from './owner/account.js';
import { unknownKeys } from './owner/near-miss.js';
import { skipsHooks } from './owner/settings.js';
import {
  hasFinalizer,
  memberNamespaceOf,
  runOptionsOf,
  targetOf,
  type ReconcileContext,
} from './step/context.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from './step/deadlines.js';
import { ledgerNoteOf, writeLedgerNote } from './step/ledger-note.js';
import { fitMessage } from './step/limits.js';
import { ownerRecord, provenanceOf, saveNotes, seedOriginOf } from './step/owner-record.js';
import { afterRejection, afterRun, stepFailure, withWayOut, type StepResult } from './step/result.js';
import { callWithContext, type ReadAccess } from './user/call.js';

/** `unstored` if it was lost, and its namespace can hold no new one. */
type Known = Ledger & { unstored?: true };

/** Finalize, then remove the members and the ledger. It needs no render. `settings` is what that function gave or threw. */
export async function cleanup(
  context: ReconcileContext,
  settings: Settings | Error,
  snapshot: Snapshot | undefined,
): Promise<StepResult> {
  // With neither settings nor a ledger, nothing says that the members may be deleted.
  const ledger =
    snapshot ?? (await recover(context, settings instanceof Error ? { retain: true } : settings));
  if (!ledger) return { reason: 'Deleting', message: 'there are no members', changes: [], done: true };
  const orphaning =
    context.handle.finalizers.includes('orphan') &&
    usesReferences(ownerRecord(context, ledger), ledger.entries);
  // The garbage collector does not wait for `finalize` before it takes its own finalizer off.
  if (orphaning) await saveNotes(context, { orphaning });
  const stored = ownerRecord(context, ledger, orphaning ? { orphaning } : {});

  const hooks = !skipsHooks(context.owner);
  // Only the settings can say whether the members are to be retained, so their failure must not delete any.
  if (settings instanceof Error && hooks) {
    const goal = `To ${stored.retain ? 'release' : 'delete'} the members as the last settings said`;
    return withWayOut(stepFailure('DeleteFailed', settings), goal);
  }
  const chosen: Settings = settings instanceof Error ? stored : settings;

  if (context.options.finalize && ledgerNoteOf(context) !== 'finalized') {
    const account = chosen.serviceAccountName ?? stored.serviceAccountName;
    const unfinished =
      hooks &&
      !stored.finalized &&
      (await runFinalize(context, { account, ...provenanceOf(context, chosen, ledger) }));
    if (unfinished) return unfinished;
    await writeLedgerNote(context, 'finalized');
  }
  const removing = removeMembers(context, chosen, { ...ledger, owner: stored }).catch((error: unknown) =>
    afterRejection('delete', error),
  );
  return (await yieldWorkerIfSlow(context.loop, SLOW_AFTER_MS.cluster, removing)).value;
}

/** For an owner with no ledger. Undefined if it never had one, or its cleanup had got as far as deleting it. */
async function recover(context: ReconcileContext, settings: Settings): Promise<Known | undefined> {
  const { api, handle, id, loop } = context;
  const { value: remains } = await yieldWorkerIfSlow(
    loop,
    SLOW_AFTER_MS.cluster,
    findRemains(context, settings),
  );
  // Another replica may have finished the cleanup meanwhile.
  await handle.refresh(api);
  const { entries, deleteHooks } = remains.ledger;
  const lost = entries.size > 0 || deleteHooks !== undefined || ledgerNoteOf(context) === 'created';
  if (!lost || !hasFinalizer(context)) return undefined;
  reportLoss(context, remains);
  try {
    return (await restoreLedger(context, remains.ledger)) ?? remains.ledger;
  } catch (error) {
    if (!refusesCreates(error, id.namespace)) throw error;
    if (deleteHooks)
      context.warn("the delete hooks are skipped: the ledger's namespace is terminating", 'DeleteWarning');
    return { entries, owner: remains.ledger.owner, unstored: true };
  }
}

/** Undefined once `finalize` has finished. */
async function runFinalize(context: ReconcileContext, access: ReadAccess): Promise<StepResult | undefined> {
  const calling = callWithContext(context, access, context.options.finalize);
  const { value: called } = await yieldWorkerIfSlow(context.loop, SLOW_AFTER_MS.userCode, calling);
  const { sources } = called;
  const failed = (thrown: unknown): StepResult => {
    const message = `finalize failed: ${messageOf(thrown)}`;
    return withWayOut({ ...stepFailure('DeleteFailed', thrown), message, sources }, 'To delete without it');
  };
  if ('thrown' in called && !(called.thrown instanceof Waiting)) return failed(called.thrown);

  const answer: unknown = 'thrown' in called ? called.thrown : called.value;
  const retryAfterMs = valueAt(answer, 'retryAfterMs');
  if (retryAfterMs === undefined && !(answer instanceof Waiting)) {
    // A mistyped "not yet" must not be taken for "done".
    const keys = isJsonObject(answer) ? unknownKeys(answer, ['retryAfterMs']) : [];
    const typo = keys.find(({ key, meant }) => meant ?? key === 'requeueAfterMs');
    return typo && failed(`it returned ${JSON.stringify(typo.key)}: did you mean retryAfterMs?`);
  }
  const progress = fitMessage(valueAt(answer, 'message'));
  const message = `waiting for finalize${progress && `: ${progress}`}`;
  const waiting: StepResult = { reason: 'Deleting', message, changes: [], sources };
  return typeof retryAfterMs === 'number' && retryAfterMs > 0 ? { ...waiting, retryAfterMs } : waiting;
}

async function removeMembers(
  context: ReconcileContext,
  settings: Settings,
  ledger: Known,
): Promise<StepResult> {
  const stored = ownerRecord(context, ledger);
  const { entries } = ledger;
  // If the spec names a missing ServiceAccount, use the one in the ledger. Falling straight back to the
  // operator's rights would let a tenant gain them.
  const accounts = [settings.serviceAccountName, stored.serviceAccountName].filter(
    (name) => name !== undefined,
  );
  const account = await cleanupAccount(context.api.client, memberNamespaceOf(context), accounts);
  // Decided once: the members that would show it are the first to leave the ledger.
  const undecided =
    !stored.orphaning && !stored.finalized && !settings.retain && usesReferences(stored, entries);
  const orphaning =
    undecided && (await referencesWereRemoved(context, stored, entries, account)) ? true : stored.orphaning;

  const serviceAccountName = account ?? stored.serviceAccountName;
  const owner = ownerRecord(context, ledger, { serviceAccountName, orphaning, finalized: true });
  const inventory = inventoryAt({
    ...targetOf(context, owner, account),
    unstoredLedger: ledger.unstored && ledger,
  });
  const options = runOptionsOf(context);
  if (settings.retain || orphaning) {
    if (stored.seedKey) await writeSeedRecord(context, seedOriginOf(stored));
    return afterRun('delete', (await inventory.release('all', options)).changes);
  }

  if (stored.seedUid) await removeSeedRecord(context);
  // If the tenant's account is gone, the run skips the hooks that were stored in its name.
  const hooks = !skipsHooks(context.owner);
  const dangerousDeleteContents = Boolean(settings.dangerousDeleteContents);
  return afterRun('delete', (await inventory.delete({ ...options, hooks, dangerousDeleteContents })).changes);
}
