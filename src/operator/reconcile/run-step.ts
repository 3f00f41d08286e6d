import { IncompleteError } from '../../inventory/result.js';
import { withDeadline } from '../../kube/signals.js';
import { messageOf } from '../../manifest/errors.js';
import { toJson } from '../../manifest/json.js';
import { act } from './act.js';
import { settingsFor } from './user/settings.js';
import { provenanceOf } from './step/owner-record.js';
import { apiAs, isRetry, withSignal, type ReconcileContext } from './step/context.js';
import { isTimeout, REPORT_TIMEOUT_MS } from './step/deadlines.js';
import { rememberIntactMembers } from './cache/intact-members.js';
import { interestsOf, statusUsesMembers, withSources } from './cache/interests.js';
import { membersAfter, readMembers, type MemberRef } from './status/members.js';
import type { Member, Settings } from './api/options.js';
import type { Outcome } from './api/outcome.js';
import { flushEvents } from './status/events.js';
import { reportStep, type StepReport } from './status/report.js';
import { rememberIfResting, resyncFromWatches } from './cache/resync.js';
import { intervalOf } from './owner/settings.js';
import { readyFor, wantedStatus, type StepStatus } from './status/write.js';
import { stepFailure, withHealthOf, type StepResult } from './step/result.js';

/** One step that reads the cluster: act, read the members' health, report, and say what to watch. */
export async function liveStep(context: ReconcileContext, parent?: AbortSignal): Promise<Partial<Outcome>> {
  const { state, reads } = context;
  const given = await settingsFor(context);
  const acted = await act(context, given);
  if (!acted) {
    await flushEvents(context, {});
    return {};
  }
  const settings = given instanceof Error ? {} : given;
  state.fights.observe(acted.result.changes, (member) => reads.metadataOf(member));
  const entries = acted.ledger?.snapshot?.entries;
  const refs = acted.ledger && membersAfter(entries, acted.result);
  const { result, members } = await withMembers(context, settings, explained(context, acted.result), refs);
  const interests = refs && interestsOf(context, settings, result, result.done ? [] : refs);
  state.interests = interests ?? state.interests;
  if (interests) rememberIntactMembers(context, settings, result, interests);

  return whileReporting(context, result, parent, async (reporting) => {
    const unedited = toJson(members ?? []);
    const provenance = result.provenance ?? provenanceOf(context, settings, acted.ledger?.snapshot);
    const wanted = await wantedStatus(reporting, result, members, {
      account: settings.serviceAccountName,
      ...provenance,
    });
    const watched = interests && withSources(interests, wanted.sources);
    state.interests = watched ?? state.interests;
    const outcome = await conclude(reporting, settings, result, wanted);
    state.events.endStep();
    if (watched && outcome.error === result.error && !wanted.error && !state.fights.news)
      rememberIfResting(context, settings, result, { wanted, members: unedited, interests: watched });
    return outcome;
  });
}

/** One step that the watches can answer. Undefined if they cannot. */
export async function cachedStep(
  context: ReconcileContext,
  parent?: AbortSignal,
): Promise<Partial<Outcome> | undefined> {
  const settings = await settingsFor(context);
  if (settings instanceof Error) return undefined;
  const resynced = await resyncFromWatches(context, settings);
  if (!resynced) return undefined;
  const { result, wanted = { ready: readyFor(context, result) } } = resynced;
  return whileReporting(context, result, parent, (reporting) =>
    conclude(reporting, settings, result, wanted),
  );
}

function explained({ signal, state }: ReconcileContext, result: StepResult): StepResult {
  // The inventory reports only "aborted", so add the step's own reason, such as its deadline.
  if (signal.aborted && result.error instanceof IncompleteError)
    return { ...result, message: `${messageOf(signal.reason)}: ${result.message}` };
  const fight = result.error ? undefined : state.fights.news;
  return fight ? { ...result, message: `${result.message}; ${fight.message}` } : result;
}

/** Reads the members if `status` or `wait` needs them. There are none to give if `status` is not to be called. */
async function withMembers(
  context: ReconcileContext,
  settings: Settings,
  result: StepResult,
  refs: MemberRef[] | undefined,
): Promise<{ result: StepResult; members?: Member[] }> {
  if (!refs || !context.handle.alive) return { result };
  const judged = settings.wait && result.rendered?.recorded && result.reason === 'Applied';
  if (!judged && !statusUsesMembers(context)) return { result, members: [] };
  try {
    const members = await readMembers(apiAs(context, settings.serviceAccountName), refs);
    return { result: judged ? withHealthOf(members, result) : result, members };
  } catch (error) {
    return {
      result: result.error
        ? result
        : { ...result, ...stepFailure('ApplyFailed', error), changes: result.changes },
    };
  }
}

/** A step whose time ran out is reported too, so the report has a deadline of its own. */
function whileReporting<T>(
  context: ReconcileContext,
  result: StepResult,
  parent: AbortSignal | undefined,
  work: (context: ReconcileContext) => Promise<T>,
): Promise<T> {
  if (!isTimeout(context.signal.reason) && !result.done) context.signal.throwIfAborted();
  const deadline = { timeoutMs: REPORT_TIMEOUT_MS, parent: parent?.aborted ? undefined : parent };
  return withDeadline(deadline, (signal) => work(withSignal(context, signal)));
}

async function conclude(
  context: ReconcileContext,
  settings: Settings,
  result: StepResult,
  wanted: StepStatus,
): Promise<Partial<Outcome>> {
  const report = await reportStep(context, result, wanted);
  const outcome = { conditions: [wanted.ready], changes: result.changes, error: report.error };
  if (result.done) return outcome;
  if (context.state.interests) context.loop?.watch(context.state.interests);
  return { ...outcome, requeueAfterMs: pauseAfter(context, settings, result, report) };
}

/** Undefined if only a change calls for another step. */
function pauseAfter(
  context: ReconcileContext,
  settings: Settings,
  result: StepResult,
  report: StepReport,
): number | undefined {
  const { loop, state, startedAt } = context;
  const { retry, failures, fights } = state;
  const { paused, repair, renderAgain, lockExpiresInMs } = result;
  // An interval that is refused, or very short, must not turn a failure into a busy loop.
  const longestMs = Math.max(intervalOf(settings) || 0, 1000);
  const sinceRenderMs =
    renderAgain && renderAgain.from < startedAt ? performance.now() - renderAgain.from : 0;
  const renderMs = Math.max(Math.ceil((renderAgain?.afterMs ?? Infinity) - sinceRenderMs), 1);

  const failed =
    report.unwritten ||
    report.hookFailed ||
    (paused ? repair?.ended === 'failed' : report.error !== undefined);
  const waits = paused ? repair?.ended === 'waiting' : result.reason !== 'Applied';
  state.polling = paused ? failed || waits : result.reason === 'Progressing' || result.reason === 'Unhealthy';
  if (failed) return Math.min(retry.afterFailure(isRetry(context)), longestMs, renderMs);
  if (waits) {
    const pauseMs = retry.afterWaiting(isRetry(context), !!loop && lockExpiresInMs === undefined);
    return (
      result.retryAfterMs ?? Math.min(pauseMs, Math.ceil(lockExpiresInMs ?? Infinity), longestMs, renderMs)
    );
  }
  retry.reset();
  if (paused?.as !== 'stalled') failures.clear();
  // With no loop to watch what a stalled owner has read, only another step can see that it has changed.
  else if (!loop && !result.sources?.length) return undefined;
  return Math.min(intervalOf(settings), fights.news?.overInMs ?? Infinity, renderMs);
}
