import { untilAborted } from '../../../kube/signals.js';
import { messageOf } from '../../../manifest/errors.js';
import { hasFinalizer, warnOfFailedWrite, type ReconcileContext } from '../step/context.js';
import { isWrite } from '../../../inventory/execute/report.js';
import { wasStopped } from '../step/deadlines.js';
import { ledgerNoteOf, writeLedgerNote } from '../step/ledger-note.js';
import { fitMessage } from '../step/limits.js';
import { addEventsOf, flushEvents, maskOf } from './events.js';
import { postEvent, type WarningEvent } from '../step/events.js';
import { heldCondition, sameCondition } from './patch.js';
import { writeStatus, type StepStatus } from './write.js';
import { asError, type StepResult } from '../step/result.js';

export interface StepReport {
  /** The step's own, or else what `status` or `onStatus` threw. */
  error?: Error;
  /** `status` or `onStatus` threw. */
  hookFailed: boolean;
  /** The status could not be written, and may be another time. */
  unwritten: boolean;
}

/** Tells the status, the Events and `onStatus` how a step ended. */
export async function reportStep(
  context: ReconcileContext,
  result: StepResult,
  wanted: StepStatus,
): Promise<StepReport> {
  const { handle, options, owner, signal, state } = context;
  const { ready } = wanted;
  const held = heldCondition(handle.current, 'Ready');
  const unwritten = !result.done && !(await writeStatus(context, wanted));
  state.ready = ready;
  if (!unwritten) await noteLedger(context);
  const news = !sameCondition(held, ready);
  if (result.error && news) await announce(context, ready);
  if (!result.done)
    addEventsOf(context, result, (held !== undefined && news) || result.changes.some(isWrite));
  await flushEvents(context, result);

  const hookFailed = async (hook: string, thrown: unknown): Promise<Error> => {
    // A step that was stopped, as for a change to its owner, is no failure of the author's function.
    if (!result.done && wasStopped(signal)) signal.throwIfAborted();
    const message = fitMessage(maskOf(context, result)(`${hook} failed: ${messageOf(thrown)}`));
    context.warn(message);
    if (!result.done) await announce(context, { reason: 'HookFailed', message });
    return asError(thrown);
  };
  const statusError = wanted.error && (await hookFailed('status', wanted.error));
  const objects = result.rendered?.objects ?? [];
  const told = { owner, objects, conditions: [{ ...ready }], error: result.error ?? null };
  const onStatusError =
    options.onStatus &&
    (await untilAborted(signal, () => options.onStatus?.(told)).then(
      () => undefined,
      (thrown: unknown) => hookFailed('onStatus', thrown),
    ));
  const thrown = statusError ?? onStatusError;
  return { error: result.error ?? thrown, hookFailed: thrown !== undefined, unwritten };
}

/** For an owner whose status does not hold `inventory`. */
async function noteLedger(context: ReconcileContext): Promise<void> {
  if (!context.handle.alive || !context.state.hasLedger || !hasFinalizer(context) || ledgerNoteOf(context))
    return;
  await writeLedgerNote(context, 'created').catch((error: unknown) =>
    warnOfFailedWrite(context, 'note on the owner that it has a ledger', error),
  );
}

async function announce(context: ReconcileContext, event: WarningEvent): Promise<void> {
  const { api, handle, state } = context;
  if (!state.failures.admit(event)) return;
  await postEvent(api.client, handle.id, {
    type: 'Warning',
    reason: event.reason,
    message: event.message,
  }).catch((error: unknown) => warnOfFailedWrite(context, 'write an Event', error));
}
