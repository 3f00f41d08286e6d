import { isWrite } from '../../inventory/execute/report.js';
import type { Target } from '../../inventory/run/target.js';
import { ledgerRef, type Snapshot } from '../../ledger/store.js';
import { adoptLegacyObjects } from './adoption/legacy.js';
import { warnOfReplacedSecrets } from './adoption/secrets.js';
import { findPredecessors, inherit, type Predecessor } from './adoption/orphans.js';
import { readSeedRecord, writeSeedRecord } from './adoption/seed-record.js';
import type { Settings } from './api/options.js';
import { applyRender, applyTarget, rememberRender, withDriftRepaired } from './apply-render.js';
import { shortcutsFor } from './cache/trust.js';
import { accountExists } from './owner/account.js';
import { writeProgressing } from './status/write.js';
import { memberNamespaceOf, type ReconcileContext } from './step/context.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from './step/deadlines.js';
import { holdsNotes, ownerRecord, provenanceOf, saveNotes, type OwnerNotes } from './step/owner-record.js';
import { afterRejection, stepFailure, withMasked, type StepResult } from './step/result.js';
import { UNKNOWN_KEY, type Provenance } from './step/seed.js';
import { preflightAndRender, type Prepared } from './user/render.js';

/** Where an owner comes from. */
interface History {
  ledger: Snapshot | undefined;
  predecessors: Predecessor[];
  provenance: Provenance;
}

/** All that comes before the apply: a render or why there is none, and whether the author's functions took long. */
type Preparation =
  | { prepared: Prepared | StepResult; history: History; slow: boolean }
  | { prepared: StepResult; history?: undefined; slow?: undefined };

/** Preflight, render, adopt, apply. Undefined if the owner was deleted meanwhile. */
export async function converge(
  context: ReconcileContext,
  settings: Settings,
  ledger: Snapshot | undefined,
): Promise<StepResult | undefined> {
  const { api, handle, reads } = context;
  if (!context.handle.alive) return undefined;
  const preparation = await prepare(context, settings, ledger);
  const { prepared, slow } = preparation;
  // Another replica or framework may have cleaned up by now, and nobody would delete what is applied next.
  // And after a delete with --cascade=orphan, an apply would put the references back.
  if ((slow || settings.ownerReferences) && !context.signal.aborted) await handle.refresh(api);
  if (!handle.alive) return undefined;
  reads.shortcuts = shortcutsFor(
    context,
    settings,
    ledger,
    'reason' in prepared ? undefined : prepared.digest,
  );
  return applyPrepared(context, settings, preparation);
}

export async function prepare(
  context: ReconcileContext,
  settings: Settings,
  ledger: Snapshot | undefined,
): Promise<Preparation> {
  const { api, loop } = context;
  const account = settings.serviceAccountName;
  const namespace = memberNamespaceOf(context);
  if (account !== undefined && !(await accountExists(api.client, namespace, account))) {
    const message = `ServiceAccount ${namespace}/${account} does not exist, or is being deleted`;
    return { prepared: stepFailure('PreflightFailed', message) };
  }

  const history = await historyOf(context, settings, ledger);
  const preparing = preflightAndRender(context, settings, { account, ...history.provenance });
  const { value: prepared, slow } = await yieldWorkerIfSlow(loop, SLOW_AFTER_MS.userCode, preparing, () =>
    writeProgressing(context),
  );
  return { prepared, history, slow };
}

export async function applyPrepared(
  context: ReconcileContext,
  settings: Settings,
  { prepared, history, slow }: Preparation,
): Promise<StepResult> {
  if (!history) return prepared;
  const { ledger, provenance } = history;
  const applying = async (): Promise<StepResult> => {
    if ('reason' in prepared) return withDriftRepaired(context, settings, ledger, prepared);
    const { rendered, sources, digest, renderAgain } = prepared;
    // The run takes its lock on the version that was read a moment ago, and reads again if that fails.
    if (!slow && !ledger?.lock) context.reads.reuseOnce(ledgerRef(context.id));
    const applied = withMasked(rendered.sensitive, await adoptAndApply(context, settings, prepared, history));
    rememberRender(context, settings, ledger, prepared, applied);
    return withDriftRepaired(context, settings, ledger, {
      ...applied,
      rendered,
      sources,
      digest,
      renderAgain,
    });
  };
  const { value } = await yieldWorkerIfSlow(context.loop, SLOW_AFTER_MS.cluster, applying());
  const seedKey = ('reason' in prepared ? undefined : prepared.seedKey) ?? provenance.seedKey;
  return { ...value, provenance: { ...provenance, seedKey } };
}

/** An owner that adopts and has no members yet succeeds a vanished one of the same name. */
async function historyOf(
  context: ReconcileContext,
  settings: Settings,
  ledger: Snapshot | undefined,
): Promise<History> {
  const stored = ownerRecord(context, ledger);
  const mayInherit = settings.adopt && (stored.inheriting ?? !ledger?.entries.size);
  const predecessors = mayInherit ? await findPredecessors(context) : [];
  const provenance = provenanceOf(context, settings, predecessors[0]?.ledger ?? ledger);
  // Once chosen, the seed stays, whichever predecessors a killed step has left.
  const seed = stored.seedUid
    ? stored
    : mayInherit && predecessors.length === 0
      ? await readSeedRecord(context)
      : undefined;
  const { seedUid = provenance.seedUid, seedKey } = seed ?? provenance;
  return { ledger, predecessors, provenance: { ...provenance, seedUid, seedKey } };
}

async function adoptAndApply(
  context: ReconcileContext,
  settings: Settings,
  { rendered, seedKey }: Prepared,
  history: History,
): Promise<StepResult> {
  const { ledger, predecessors, provenance } = history;
  const stored = ownerRecord(context, ledger);
  const seedUid = provenance.seedUid === stored.uid ? undefined : provenance.seedUid;
  const wasLost = provenance.seedKey === UNKNOWN_KEY;
  const seedNotes = { seedUid, seedKey: seedKey ?? (wasLost ? undefined : provenance.seedKey) };
  const targetWith = (notes: OwnerNotes): Target => applyTarget(context, settings, ledger, rendered, notes);
  try {
    if (seedKey && !wasLost) warnOfNewKey(context, history, seedKey);
    // Should the ledger be lost, nothing else would say whose seed this owner has.
    if (seedKey && seedUid && !holdsNotes(ledger, seedNotes))
      await writeSeedRecord(context, { seedUid, seedKey });

    const inheriting = { ...seedNotes, inheriting: true } as const;
    if (predecessors.length > 0) await saveNotes(context, inheriting);
    for (const predecessor of predecessors) await inherit(context, targetWith(inheriting), predecessor);

    const legacy = !stored.legacyAdopted && settings.adoptLegacy;
    if (legacy) await adoptLegacyObjects(context, targetWith(seedNotes), legacy, rendered.objects);

    const references = settings.ownerReferences ? true : undefined;
    const notes: OwnerNotes = {
      ...seedNotes,
      inheriting: undefined,
      ...(legacy && { legacyAdopted: true }),
      ownerReferences: references,
      referencesRecorded: references,
      retain: settings.retain ? true : undefined,
    };
    const result = await applyRender(context, settings, targetWith(notes), rendered);
    // A run stores the notes with its lock, which it takes only if it has something to write.
    const wrote = result.changes.some(isWrite);
    if (!holdsNotes(ledger, notes) && !wrote) await saveNotes(context, notes);
    if (seedKey && (wasLost || !seedUid))
      warnOfReplacedSecrets(context, rendered, result.changes, wasLost ? 'updated' : 'adopted');
    return context.state.rollouts.finishedBy(result, ledger) ? { ...result, rolledOut: true } : result;
  } catch (error) {
    return afterRejection('apply', error);
  }
}

/** A ledger with no `writer` was rebuilt, or is an earlier release's. Neither says whether the seed was used. */
function warnOfNewKey(context: ReconcileContext, { ledger, provenance }: History, seedKey: string): void {
  const unknown = ledger?.entries.size && !ownerRecord(context, ledger).writer;
  const replaced = provenance.seedKey
    ? provenance.seedKey !== seedKey
    : unknown && context.cache.seeds.madeKey;
  if (replaced)
    context.warn(
      'the key of the seed is new, so each value that was derived from the old one changes',
      'NewSeed',
    );
}
