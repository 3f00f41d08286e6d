import { isWrite } from '../../inventory/execute/report.js';
import { withDeadline } from '../../kube/signals.js';
import { readLedger, type Snapshot } from '../../ledger/store.js';
import { messageOf } from '../../manifest/errors.js';
import { cleanup } from './cleanup.js';
import { finalizerOf, hasFinalizer, withSignal, type ReconcileContext } from './step/context.js';
import { converge } from './converge.js';
import { REPORT_TIMEOUT_MS, SLOW_AFTER_MS, yieldWorkerIfSlow } from './step/deadlines.js';
import type { Settings } from './api/options.js';
import { saveNotes } from './step/owner-record.js';
import { findRemains, reportLoss, restoreLedger } from './adoption/lost-ledger.js';
import { addEventsOf, flushEvents } from './status/events.js';
import { ledgerNoteKey, ledgerNoteOf } from './step/ledger-note.js';
import { readyFor, writeStatus } from './status/write.js';
import { stepFailure, type StepResult } from './step/result.js';

/** A step's result, and the ledger that it started from. */
export interface Acted {
  result: StepResult;
  /** Absent if the step did not get as far as reading it. `snapshot` is absent if there was none. */
  ledger?: { snapshot?: Snapshot };
}

/** Applies or cleans up. Undefined if there is nothing to do, and so nothing to report. */
export async function act(context: ReconcileContext, settings: Settings | Error): Promise<Acted | undefined> {
  const { api, handle, state } = context;
  const read = async (): Promise<{ snapshot?: Snapshot }> => {
    const snapshot = await readLedger(api.client, context.id, { salvage: true });
    state.hasLedger = snapshot !== undefined;
    return { snapshot };
  };
  const hadLedger = ledgerNoteOf(context) !== undefined;

  let ledger: Acted['ledger'];
  try {
    if (handle.alive) {
      if (settings instanceof Error) return { result: stepFailure('PreflightFailed', settings) };
      if (settings.suspend) {
        const message = 'suspended: nothing is rendered or applied';
        await writeStatus(context, { ready: readyFor(context, { reason: 'Suspended', message }) });
        return undefined;
      }
      await addFinalizer(context);
    }
    if (handle.alive && !(settings instanceof Error)) {
      ledger = await read();
      if (hadLedger && !ledger.snapshot) {
        await rebuildLedger(context, settings);
        ledger = await read();
      }
      // `finalize` runs only for an owner with a ledger, and must be able to undo whatever a first render does.
      if (!ledger.snapshot && context.options.finalize) {
        await saveNotes(context, {});
        ledger = await read();
      }
      const result = await converge(context, settings, ledger.snapshot);
      if (result?.changes.some(isWrite)) state.hasLedger = true;
      if (result && !state.hasLedger) await ensureLedger(context);
      if (result) return { result, ledger };
    }
    // Whoever took the finalizer off an owner that is being deleted has asked for no cleanup.
    if (!hasFinalizer(context)) return undefined;
    ledger = await read();
    const result = await cleanup(context, settings, ledger.snapshot);
    if (result.done) await removeFinalizer(context, result);
    return { result, ledger };
  } catch (error) {
    // An empty ledger in place of a lost one would end the search for its members.
    if (handle.alive && !ledger?.snapshot && !hadLedger) await ensureLedger(context);
    return { result: stepFailure(handle.alive ? 'ApplyFailed' : 'DeleteFailed', error), ledger };
  }
}

async function rebuildLedger(context: ReconcileContext, settings: Settings): Promise<void> {
  const { api, handle, loop } = context;
  const { value: remains } = await yieldWorkerIfSlow(
    loop,
    SLOW_AFTER_MS.cluster,
    findRemains(context, settings),
  );
  // It may be gone because another replica has cleaned up.
  await handle.refresh(api);
  if (!handle.alive) return;
  reportLoss(context, remains);
  await restoreLedger(context, remains.ledger);
}

/** Also for a step that was aborted, as it is when its owner leaves the controller's selector. */
async function ensureLedger(context: ReconcileContext): Promise<void> {
  if (!hasFinalizer(context)) return;
  await withDeadline({ timeoutMs: REPORT_TIMEOUT_MS }, (signal) =>
    saveNotes(withSignal(context, signal), {}),
  ).catch((error: unknown) => context.warn(`cannot create the ledger: ${messageOf(error)}`));
}

export function addFinalizer(context: ReconcileContext): Promise<void> {
  const finalizer = finalizerOf(context);
  return context.handle.patch(context.api, ({ metadata: { finalizers = [], deletionTimestamp } }) =>
    deletionTimestamp || finalizers.includes(finalizer)
      ? undefined
      : { metadata: { finalizers: [...finalizers, finalizer] } },
  );
}

async function removeFinalizer(context: ReconcileContext, result: StepResult): Promise<void> {
  // Another finalizer keeps the owner, and no later step would correct its status.
  if (context.handle.finalizers.length > 1) await writeStatus(context, { ready: readyFor(context, result) });
  // Whoever waits for the owner to go then finds what it has left behind.
  addEventsOf(context, result, true);
  await flushEvents(context, result);
  const key = ledgerNoteKey(context);
  await context.handle.patch(context.api, ({ metadata: { finalizers = [], annotations } }) => ({
    metadata: {
      finalizers: finalizers.filter((other) => other !== finalizerOf(context)),
      annotations: annotations?.[key] === undefined ? undefined : { [key]: null },
    },
  }));
}
