// Applies a render: the new one, or the last one while there is no new one.
import { inventoryAt } from '../../cluster/inventory.js';
import type { Change } from '../../inventory/result.js';
import type { Target } from '../../inventory/run/target.js';
import type { Snapshot } from '../../ledger/store.js';
import { describe, isNamespace } from '../../manifest/identity.js';
import { normalize } from '../../manifest/normalize.js';
import { listSome } from '../../messages/list.js';
import type { Settings } from './api/options.js';
import { skipsHooks } from './owner/settings.js';
import { runOptionsOf, targetOf, type ReconcileContext } from './step/context.js';
import { ownerRecord, type OwnerNotes } from './step/owner-record.js';
import { afterRejection, afterRun, withMasked, type RenderOutput, type StepResult } from './step/result.js';
import type { Prepared } from './user/render.js';

export function applyTarget(
  context: ReconcileContext,
  { serviceAccountName, ownerReferences }: Settings,
  ledger: Snapshot | undefined,
  { namespace }: RenderOutput,
  notes: OwnerNotes,
): Target {
  const owner = ownerRecord(context, ledger, { ...notes, serviceAccountName, writer: context.cache.writer });
  const target = targetOf(context, owner, serviceAccountName);
  return { ...target, ownerReferences, defaultNamespace: namespace ?? target.defaultNamespace };
}

export async function applyRender(
  context: ReconcileContext,
  { prune = true, allowEmpty, adopt, wait, pruneFirst, maxPrune, dangerousDeleteContents }: Settings,
  target: Target,
  rendered: RenderOutput,
): Promise<StepResult> {
  const { objects, recorded, inputs, revision, sensitive } = rendered;
  const inventory = inventoryAt(target);
  const hooks = !skipsHooks(context.owner);
  const options = {
    ...runOptionsOf(context),
    prune,
    allowEmpty: Boolean(allowEmpty),
    maxPrune,
    dangerousDeleteContents,
    hooks,
  };
  const { changes, skipped } = await (recorded
    ? inventory.record(objects, options)
    : inventory.apply(objects, { ...options, adopt, wait, pruneFirst, inputs, revision, sensitive }));
  warnOfUnplaced(context, rendered, changes);
  return { ...afterRun('apply', changes), skipped };
}

/** A cluster-scoped owner has no namespace to lend, and whoever can write in the ledgers' can have anything deleted. */
function warnOfUnplaced(
  { handle: { ref }, id, warn }: ReconcileContext,
  rendered: RenderOutput,
  changes: readonly Change[],
): void {
  const beside = changes.filter(({ namespace }) => namespace === id.namespace);
  if (ref.namespace || isNamespace(ref) || rendered.namespace || beside.length === 0) return;
  const unplaced = new Set(
    normalize(rendered.objects).flatMap(({ manifest: { kind, metadata } }) =>
      metadata.namespace ? [] : `${kind}/${metadata.name}`,
    ),
  );
  const found = beside.filter(({ kind, name }) => unplaced.has(`${kind}/${name}`)).map(describe);
  if (found.length > 0)
    warn(
      `objects that name no namespace went into that of the ledgers: ${listSome(found, 3)}. ` +
        'Name one in each, or return { objects, namespace } from render (Rendered.namespace). That creates them anew there, and prunes these',
      'NoNamespace',
    );
}

/** A render counts from its first pass on. Going back to the one before it would undo half a rollout. */
export function rememberRender(
  { cache, handle, intent }: ReconcileContext,
  settings: Settings,
  ledger: Snapshot | undefined,
  { rendered: output, size }: Prepared,
  { changes }: StepResult,
): void {
  if (changes.length === 0) return;
  cache.lastRenders.delete(handle.id.uid);
  const last = { output, settings, spec: intent.spec, ledgerVersion: ledger?.metadata.resourceVersion };
  if (!output.recorded) cache.lastRenders.set(handle.id.uid, last, { size });
}

/** If `render` waits or fails, applies the last render again and prunes nothing. A refusal by `preflight` stops that too. */
export async function withDriftRepaired(
  context: ReconcileContext,
  { serviceAccountName }: Settings,
  ledger: Snapshot | undefined,
  result: StepResult,
): Promise<StepResult> {
  const { cache, handle, intent, signal } = context;
  const last = cache.lastRenders.get(handle.id.uid);
  if (!last || !ledger || signal.aborted || !(result.paused ?? result.reason === 'RenderFailed'))
    return result;
  // Another replica may have applied a newer render since.
  const untouched = ledger.metadata.resourceVersion === last.ledgerVersion;
  if (!untouched && ownerRecord(context, ledger).writer !== cache.writer) return result;

  const settings = {
    ...last.settings,
    serviceAccountName,
    prune: false,
    pruneFirst: false,
    allowEmpty: true,
  };
  const target = { ...applyTarget(context, settings, ledger, last.output, {}), restarts: [] };
  const applying = applyRender(context, settings, target, last.output).catch((error: unknown) =>
    afterRejection('apply', error),
  );
  const { reason, message, changes, error } = withMasked(last.output.sensitive, await applying);
  if (error && !context.signal.aborted)
    context.warn(`the last render cannot be kept applied: ${message}`, 'RepairFailed');
  const ended = error ? 'failed' : reason === 'Applied' ? 'done' : 'waiting';
  return { ...result, changes, repair: { current: last.spec === intent.spec, ended } };
}
