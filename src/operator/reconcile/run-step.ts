import { IncompleteError } from '../../inventory/result.js';
import { withDeadline } from '../../kube/signals.js';
import { messageOf } from '../../manifest/errors.js';
import { act, type Acted } from './act.js';
import type { Interests } from './api/loop-link.js';
import { checkAgainstCache } from './check.js';
import type { Provenance } from './step/seed.js';
import { settingsFor } from './user/settings.js';
import { provenanceOf } from './step/owner-record.js';
import { apiAs, isRetry, withSignal, type ReconcileContext } from './step/context.js';
import { wasStopped, REPORT_TIMEOUT_MS } from './step/deadlines.js';
import { interestsOf, statusUsesMembers, withSources } from './cache/interests.js';
import { membersAfter, readMembers, type MemberRef } from './status/members.js';
import type { Member, Settings } from './api/options.js';
import type { Outcome } from './api/outcome.js';
import { flushEvents } from './status/events.js';
import { reportStep, type StepReport } from './status/report.js';
import { isAtRest, settledBy } from './cache/trust.js';
import { intervalOf } from './owner/settings.js';
import { needsStatusWrite, wantedStatus, type StepStatus } from './status/write.js';
import { stepFailure, withHealthOf, type StepResult } from './step/result.js';

/** One step that reads the cluster: act, read the members' health, report, and say what to watch. */
export async function liveStep(context: ReconcileContext, parent?: AbortSignal): Promise<Partial<Outcome>> {
  const { state, reads, startedAt } = context;
  [state.isNew, state.settled] = [false, undefined];
  const given = await settingsFor(context);
  const acted = await act(context, given);
  if (!acted) {
    await flushEvents(context, {});
    return {};
  }
  if (!reads.shortcuts.get) state.readAt = startedAt;
  const settings = given instanceof Error ? {} : given;
  state.fights.observe(acted.result.changes, (member) => reads.metadataOf(member));
  const ending = await endingOf(context, settings, acted);
  return whileReporting(context, ending.result, parent, async (reporting) =>
    conclude(reporting, settings, ending, await statusFor(reporting, settings, ending)),
  );
}

/** One step that finds in the cache that there is nothing to do. Undefined if there is, or may be. */
export async function cachedStep(
  context: ReconcileContext,
  parent?: AbortSignal,
): Promise<Partial<Outcome> | undefined> {
  // What a check that is given up has to say, it may say only because it was refused a write.
  const warnings: Parameters<ReconcileContext['warn']>[] = [];
  const checking: ReconcileContext = { ...context, warn: (...warning) => void warnings.push(warning) };
  const settings = await settingsFor(checking);
  if (settings instanceof Error) return undefined;
  const acted = await checkAgainstCache(checking, settings).catch(() => undefined);
  if (!acted) return undefined;
  const ending = await endingOf(checking, settings, acted);
  const timedOut = context.signal.aborted;
  if (!timedOut && !isAtRest(ending.result)) return undefined;
  return whileReporting(context, ending.result, parent, async (reporting) => {
    const wanted = await statusFor(reporting, settings, ending);
    if (!timedOut && (wanted.error || needsStatusWrite(context, wanted))) return undefined;
    for (const warning of warnings) context.warn(...warning);
    context.state.isNew = false;
    return conclude(reporting, settings, ending, wanted);
  });
}

/** A step's result, with what its status and the watches need. */
interface Ending {
  result: StepResult;
  provenance: Provenance;
  members: Member[] | undefined;
  interests: Interests | undefined;
}

async function endingOf(context: ReconcileContext, settings: Settings, acted: Acted): Promise<Ending> {
  const snapshot = acted.ledger?.snapshot;
  const refs = acted.ledger && membersAfter(snapshot?.entries, acted.result);
  const { result, members } = await withMembers(context, settings, explained(context, acted.result), refs);
  const interests = refs && interestsOf(context, settings, result, result.done ? [] : refs);
  const provenance = result.provenance ?? provenanceOf(context, settings, snapshot);
  return { result, provenance, members, interests };
}

const statusFor = (
  context: ReconcileContext,
  { serviceAccountName: account }: Settings,
  { result, members, provenance }: Ending,
): Promise<StepStatus> => wantedStatus(context, result, members, { account, ...provenance });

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
  if (wasStopped(context.signal) && !result.done) context.signal.throwIfAborted();
  const deadline = { timeoutMs: REPORT_TIMEOUT_MS, parent: parent?.aborted ? undefined : parent };
  return withDeadline(deadline, (signal) => work(withSignal(context, signal)));
}

async function conclude(
  context: ReconcileContext,
  settings: Settings,
  { result, interests }: Ending,
  wanted: StepStatus,
): Promise<Partial<Outcome>> {
  const { state, loop, reads } = context;
  if (interests) state.interests = withSources(interests, wanted.sources);
  const report = await reportStep(context, result, wanted);
  state.events.endStep();
  state.settled = report.hookFailed || report.unwritten ? undefined : settledBy(context, settings, result);
  const outcome = { conditions: [wanted.ready], changes: result.changes, error: report.error };
  if (result.done) return outcome;
  if (state.interests) loop?.watch(state.interests, reads);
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
