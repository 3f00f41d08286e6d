import { IncompleteError } from '../inventory/result.js';
import { messageOf } from '../manifest/errors.js';
import { splitApiVersion } from '../manifest/identity.js';
import { cleanup } from './cleanup.js';
import { converge } from './converge.js';
import type { Settings } from './hooks.js';
import type { Interest, Outcome } from './outcome.js';
import { PATIENCE_MS, patiently } from './patience.js';
import { intervalOf } from './render.js';
import { report } from './report.js';
import { isTimeout, within } from './signals.js';
import type { Task } from './task.js';
import { backoffMs, failure, type Verdict } from './verdict.js';

const FINALIZER = 'kube-inventory.dev/cleanup';
/** For the status, the Event and the hook, which must also report a step whose time ran out. */
export const REPORT_MS = 10_000;

/** One step for an owner that exists. Undefined if there was nothing to do, and so nothing to say. */
export async function step(task: Task, parent?: AbortSignal): Promise<Partial<Outcome> | undefined> {
  let settings: Settings = {};
  let verdict: Verdict | undefined;
  let failing: Verdict['reason'] = 'PreflightFailed';
  try {
    settings = task.options.settings?.(task.owner) ?? {};
    failing = 'ApplyFailed';
    verdict = await act(task, settings);
  } catch (error) {
    verdict = failure(task.subject.alive ? failing : 'DeleteFailed', error);
  }
  if (!verdict) return undefined;
  if (!isTimeout(task.signal.reason) && !verdict.done) task.signal.throwIfAborted();

  const { changes, done = false, retryAfterMs = Infinity } = verdict;
  // A run does not know why it was stopped.
  const late = task.signal.aborted && verdict.error instanceof IncompleteError;
  const ended = late
    ? { ...verdict, message: `${messageOf(task.signal.reason)}: ${verdict.message}` }
    : verdict;
  const { ready, error, settled } = await within(REPORT_MS, parent?.aborted ? undefined : parent, (signal) =>
    report({ ...task, signal, api: { ...task.api, client: task.api.client.with({ signal }) } }, ended, done),
  );
  const { history } = task;
  history.attempts = settled ? 0 : history.attempts + 1;
  if (settled) history.announced.clear();
  if (done) return { conditions: [ready], changes, error };
  const pauseMs = settled ? Infinity : Math.min(backoffMs(history.attempts), Math.ceil(retryAfterMs));
  const requeueAfterMs = Math.min(pauseMs, intervalOf(settings));
  return { conditions: [ready], changes, error, requeueAfterMs, interests: interestsOf(task, verdict) };
}

async function act(task: Task, settings: Settings): Promise<Verdict | undefined> {
  const { subject, api } = task;
  const { finalizer = FINALIZER } = task.options;
  if (subject.alive) {
    if (settings.suspend) return undefined;
    await subject.patch(api, ({ metadata: { finalizers = [], deletionTimestamp } }) =>
      deletionTimestamp || finalizers.includes(finalizer)
        ? undefined
        : { metadata: { finalizers: [...finalizers, finalizer] } },
    );
  }
  const verdict = subject.alive ? await converge(task, settings) : undefined;
  // Whoever took the finalizer off a dying owner has asked for no cleanup.
  if (verdict || !subject.current?.metadata.finalizers?.includes(finalizer)) return verdict;

  const { value: cleaned } = await patiently(task, PATIENCE_MS.cluster, cleanup(task, settings));
  if (cleaned.done) {
    await subject.patch(api, ({ metadata: { finalizers = [] } }) => ({
      metadata: { finalizers: finalizers.filter((other) => other !== finalizer) },
    }));
  }
  return cleaned;
}

function interestsOf({ sources }: Task, { changes }: Verdict): Interest[] {
  return [
    ...changes
      .filter(({ action }) => action !== 'deleted' && action !== 'released')
      .map(({ apiVersion, kind, namespace = '', name }) => {
        return { group: splitApiVersion(apiVersion).group, kind, namespace, name, source: false };
      }),
    ...sources.map(({ group, kind, namespace, name }) => ({ group, kind, namespace, name, source: true })),
  ];
}
