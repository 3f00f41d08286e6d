import { inventoryAt } from '../../cluster/inventory.js';
import { isWrite } from '../../inventory/execute/report.js';
import type { Target } from '../../inventory/run/target.js';
import { readLedger, type Snapshot } from '../../ledger/store.js';
import { accountExists } from './owner/account.js';
import { adoptLegacyObjects } from './adoption/legacy.js';
import { memberNamespaceOf, runOptionsOf, targetOf, type ReconcileContext } from './step/context.js';
import { recallIntactMembers } from './cache/intact-members.js';
import type { Settings } from './api/options.js';
import { holdsNotes, ownerRecord, saveNotes, type OwnerNotes } from './step/owner-record.js';
import { findPredecessors, inherit, type Predecessor } from './adoption/orphans.js';
import { preflightAndRender } from './user/render.js';
import { skipsHooks } from './owner/settings.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from './step/deadlines.js';
import { writeProgressing } from './status/write.js';
import {
  afterRejection,
  afterRun,
  stepFailure,
  withMasked,
  type RenderOutput,
  type StepResult,
} from './step/result.js';

/** Preflight, render, adopt, apply. Undefined if the owner was deleted meanwhile. */
export async function converge(
  context: ReconcileContext,
  settings: Settings,
  ledger: Snapshot | undefined,
): Promise<StepResult | undefined> {
  const { api, handle, loop } = context;
  const account = settings.serviceAccountName;
  const namespace = memberNamespaceOf(context);
  if (account !== undefined && !(await accountExists(api.client, namespace, account)))
    return stepFailure(
      'PreflightFailed',
      `ServiceAccount ${namespace}/${account} does not exist, or is being deleted`,
    );

  const stored = ownerRecord(context, ledger);
  const mayInherit = settings.adopt && (stored.inheriting ?? !ledger?.entries.size);
  const predecessors = mayInherit ? await findPredecessors(context) : [];
  const seedUid = stored.seedUid ?? predecessors[0]?.owner.seedUid ?? predecessors[0]?.owner.uid;

  const preparing = preflightAndRender(context, settings, { account, seedUid: seedUid ?? handle.id.uid });
  const { value: prepared, slow } = await yieldWorkerIfSlow(loop, SLOW_AFTER_MS.userCode, preparing, () =>
    writeProgressing(context),
  );
  // Another replica or framework may have cleaned up by now, and nobody would delete what is applied next.
  if (slow && !context.signal.aborted) await handle.refresh(api);
  if (!handle.alive) return undefined;
  if ('reason' in prepared) return prepared;

  const { rendered, sources, digest } = prepared;
  recallIntactMembers(context, settings, digest, ledger?.entries);
  const applying = adoptAndApply(context, settings, rendered, { ledger, predecessors, seedUid });
  const { value } = await yieldWorkerIfSlow(loop, SLOW_AFTER_MS.cluster, applying);
  return { ...withMasked(rendered.sensitive, value), rendered, sources };
}

async function adoptAndApply(
  context: ReconcileContext,
  settings: Settings,
  rendered: RenderOutput,
  { ledger, predecessors, seedUid }: { ledger?: Snapshot; predecessors: Predecessor[]; seedUid?: string },
): Promise<StepResult> {
  const { serviceAccountName, ownerReferences, adoptLegacy } = settings;
  const targetWith = (notes: OwnerNotes): Target => ({
    ...targetOf(context, ownerRecord(context, ledger, { ...notes, serviceAccountName }), serviceAccountName),
    ownerReferences,
  });
  try {
    const inheriting = { seedUid, inheriting: true } as const;
    if (predecessors.length > 0) await saveNotes(context, inheriting);
    for (const predecessor of predecessors) await inherit(context, targetWith(inheriting), predecessor);

    const legacy = !ownerRecord(context, ledger).legacyAdopted && adoptLegacy;
    if (legacy) await adoptLegacyObjects(context, targetWith({ seedUid }), legacy);

    const notes: OwnerNotes = {
      seedUid,
      inheriting: undefined,
      ...(legacy && { legacyAdopted: true }),
      ownerReferences: ownerReferences ? true : undefined,
      retain: settings.retain ? true : undefined,
    };
    const result = await applyRendered(context, settings, targetWith(notes), rendered);
    // A run stores the notes with its lock, which it takes only if it has something to write.
    if (!holdsNotes(ledger, notes) && !result.changes.some(isWrite)) await saveNotes(context, notes);
    return result;
  } catch (error) {
    return afterRejection('apply', error);
  }
}

async function applyRendered(
  context: ReconcileContext,
  { prune = true, allowEmpty, adopt, wait, pruneFirst }: Settings,
  target: Target,
  { objects, recorded, inputs, revision, sensitive }: RenderOutput,
): Promise<StepResult> {
  if (objects.length === 0) {
    const ledger = await readLedger(context.api.client, context.id);
    if (!ledger?.entries.size) return afterRun('apply', []);
    if (prune && !allowEmpty)
      return stepFailure('RenderFailed', 'nothing was rendered, which would prune every member');
  }
  const inventory = inventoryAt(target);
  const options = { ...runOptionsOf(context), prune, allowEmpty: true, hooks: !skipsHooks(context.owner) };
  const { changes } = await (recorded
    ? inventory.record(objects, options)
    : inventory.apply(objects, { ...options, adopt, wait, pruneFirst, inputs, revision, sensitive }));
  return afterRun('apply', changes);
}
