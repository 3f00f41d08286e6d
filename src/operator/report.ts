import { messageOf } from '../manifest/errors.js';
import { postWarning } from './events.js';
import type { Condition } from './outcome.js';
import { untilAborted } from './signals.js';
import { conditionFor, readyOf, says, writeReady } from './status.js';
import type { Task } from './task.js';
import { asError, type Verdict } from './verdict.js';

/** For each reason, until the owner changes or recovers: a message may differ at every attempt. */
const EVENTS_PER_REASON = 5;

export interface Report {
  ready: Condition;
  error?: Error;
  /** The step has left nothing to repeat. */
  settled: boolean;
}

/** Tells the status, the Events and the hook how a step ended. `final` is for an owner that was just let go. */
export async function report(task: Task, verdict: Verdict, final: boolean): Promise<Report> {
  const { history, owner, objects, subject } = task;
  const held = readyOf(subject.current);
  const { ready, lost } = final
    ? { ready: conditionFor(verdict, owner.metadata.generation ?? 0, held), lost: false }
    : await writeReady(task, verdict);
  history.ready = ready;
  let { error } = verdict;
  if (error && !says(held, ready)) await announce(task, ready);

  try {
    const status = { owner, objects, conditions: [{ ...ready }], error: error ?? null };
    await untilAborted(task.signal, () => task.options.onStatus?.(status));
  } catch (thrown) {
    const message = `onStatus failed: ${messageOf(thrown)}`;
    task.warnings.push(message);
    error ??= asError(thrown);
    if (!final) await announce(task, { reason: 'HookFailed', message });
  }
  return { ready, error, settled: final || (ready.reason === 'Applied' && !error && !lost) };
}

async function announce(task: Task, event: { reason: string; message: string }): Promise<void> {
  const { announced } = task.history;
  const key = `${event.reason} ${event.message}`;
  const alike = [...announced].filter((other) => other.startsWith(event.reason));
  if (announced.has(key) || alike.length >= EVENTS_PER_REASON) return;
  announced.add(key);
  await postWarning(task.api.client, task.subject.id, event).catch((error: unknown) =>
    task.warnings.push(`cannot write an Event: ${messageOf(error)}`),
  );
}
