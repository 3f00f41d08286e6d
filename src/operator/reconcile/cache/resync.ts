import { fromJson, toJson } from '../../../manifest/json.js';
import type { RestingStep } from '../step/memory.js';
import { hasFinalizer, type ReconcileContext } from '../step/context.js';
import type { Interests } from '../api/loop-link.js';
import type { Member, Settings } from '../api/options.js';
import { preflightAndRender } from '../user/render.js';
import { hashSettings, trustedForMs } from '../owner/settings.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from '../step/deadlines.js';
import { hashStatus, needsStatusWrite, wantedStatus, type StepStatus } from '../status/write.js';
import type { StepResult } from '../step/result.js';
import { sizeOfSources } from '../step/sources.js';

/** Remembers a step that had nothing to do: it ended `Applied`, or the author's code waits or is stalled. */
export function rememberIfResting(
  context: ReconcileContext,
  settings: Settings,
  { rendered, sources: asked = [], ...result }: StepResult,
  seen: { wanted: StepStatus; members: string; interests: Interests },
): void {
  const { cache, handle, intent, loop } = context;
  const { changes, digest, provenance, paused, repair } = result;
  // What holds a member, such as a Namespace's contents, is not watched.
  const idle = changes.every((change) => change.action === 'unchanged' || change.reason === 'no-prune');
  const settled = paused ? (repair?.ended ?? 'done') === 'done' : result.reason === 'Applied';
  if (!loop || !idle || !settled || !digest || !provenance) return;
  const sources = [...(paused ? asked : []), ...(seen.wanted.sources ?? [])];
  const step: RestingStep = {
    spec: intent.spec,
    intent: intent.whole,
    settings: hashSettings(context.owner, settings),
    rendering: digest,
    status: hashStatus(seen.wanted),
    sources,
    provenance,
    result,
    members: seen.members,
    interests: seen.interests,
    oldestReadAt: context.reads.oldestReadAt,
  };
  const size = seen.members.length + toJson(changes).length + sizeOfSources(sources);
  cache.restingSteps.set(handle.id.uid, step, { size });
}

/**
 * A resync with no request. It renders, and if the watches show that all else is as the last step read it, that
 * step's result stands. It can prove nothing more: on any difference it gives undefined, and the cluster is read.
 */
export async function resyncFromWatches(
  context: ReconcileContext,
  settings: Settings,
): Promise<{ result: StepResult; wanted?: StepStatus } | undefined> {
  const { cache, handle, loop } = context;
  const last = cache.restingSteps.get(handle.id.uid);
  const stands =
    last?.spec === context.intent.spec &&
    (loop?.cause === 'timer' || loop?.cause === 'owner') &&
    last.settings === hashSettings(context.owner, settings) &&
    hasFinalizer(context) &&
    performance.now() - last.oldestReadAt < trustedForMs(settings) &&
    loop.unchanged(last.interests);
  if (!stands) return undefined;

  const sources = [...(cache.renderings.get(handle.id.uid)?.sources ?? []), ...last.sources];
  const known = sources.filter((source) => !('error' in source));
  const access = { account: settings.serviceAccountName, ...last.provenance, known };
  const changes = last.result.changes.map((change) => ({ ...change }));
  const result: StepResult = { ...last.result, changes, rolledOut: undefined, skipped: undefined };
  const stalled =
    result.paused?.as === 'stalled' && loop.cause === 'timer' && last.intent === context.intent.whole;
  if (!stalled) {
    const preparing = preflightAndRender(context, settings, access);
    const { value: prepared } = await yieldWorkerIfSlow(loop, SLOW_AFTER_MS.userCode, preparing);
    // After its deadline the step can read nothing more, and must still say what took so long.
    if ('reason' in prepared && context.signal.aborted) return { result: prepared };
    if (prepared.digest !== last.rendering || !loop.unchanged(last.interests)) return undefined;
    result.renderAgain = prepared.renderAgain;
    if ('rendered' in prepared) result.rendered = prepared.rendered;
  }

  const wanted = await wantedStatus(context, result, fromJson(last.members) as Member[], access);
  const watched = wanted.sources?.every((source) => known.includes(source)) ?? true;
  return watched && !wanted.error && hashStatus(wanted) === last.status && !needsStatusWrite(context, wanted)
    ? { result, wanted }
    : undefined;
}
