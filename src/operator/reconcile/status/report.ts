import { untilAborted } from '../../../kube/signals.js';
import { messageOf } from '../../../manifest/errors.js';
import type { ReconcileContext } from '../step/context.js';
import { postWarning, type WarningEvent } from '../step/events.js';
import { heldCondition, sameCondition } from './patch.js';
import { writeStatus, type WantedStatus } from './write.js';
import { asError, type StepResult } from '../step/result.js';

export interface StepReport {
  /** The step's own, or else what `status` or `onStatus` threw. */
  error?: Error;
  /** The status could not be written, and may be another time. */
  unwritten: boolean;
}

/** Tells the status, the Events and `onStatus` how a step ended. */
export async function reportStep(
  context: ReconcileContext,
  result: StepResult,
  wanted: WantedStatus,
): Promise<StepReport> {
  const { handle, options, owner, signal, state } = context;
  const { ready } = wanted;
  const held = heldCondition(handle.current, 'Ready');
  const unwritten = !result.done && !(await writeStatus(context, wanted));
  state.ready = ready;
  if (result.error && !sameCondition(held, ready)) await announce(context, ready);

  const hookFailed = async (hook: string, thrown: unknown): Promise<Error> => {
    const message = `${hook} failed: ${messageOf(thrown)}`;
    context.warn(message);
    if (!result.done) await announce(context, { reason: 'HookFailed', message });
    return asError(thrown);
  };
  const statusError = wanted.error && (await hookFailed('status', wanted.error));
  const objects = result.rendered?.objects ?? [];
  const told = { owner, objects, conditions: [{ ...ready }], error: result.error ?? null };
  const onStatusError = await untilAborted(signal, () => options.onStatus?.(told)).then(
    () => undefined,
    (thrown: unknown) => hookFailed('onStatus', thrown),
  );
  return { error: result.error ?? statusError ?? onStatusError, unwritten };
}

async function announce({ api, handle, state, warn }: ReconcileContext, event: WarningEvent): Promise<void> {
  if (!state.events.admit(event)) return;
  await postWarning(api.client, handle.id, event).catch((error: unknown) =>
    warn(`cannot write an Event: ${messageOf(error)}`),
  );
}
