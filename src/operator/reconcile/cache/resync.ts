import { fromJson, toJson } from '../../../manifest/json.js';
import type { RestingStep } from '../step/memory.js';
import { finalizerOf, type ReconcileContext } from '../step/context.js';
import type { Interests } from '../api/loop-link.js';
import type { Member, Settings } from '../api/options.js';
import { preflightAndRender } from '../user/render.js';
import { hashSettings, trustedForMs } from '../owner/settings.js';
import { SLOW_AFTER_MS, yieldWorkerIfSlow } from '../step/deadlines.js';
import { hashStatus, needsStatusWrite, wantedStatus, type WantedStatus } from '../status/write.js';
import type { StepResult } from '../step/result.js';

/** Remembers a step that ended `Applied`, if it had nothing to do. */
export function rememberIfResting(
  context: ReconcileContext,
  settings: Settings,
  { reason, message, changes, rendered }: StepResult,
  seen: { wanted: WantedStatus; members: string; interests: Interests },
): void {
  const { cache, handle, intent } = context;
  const rendering = cache.renderings.get(handle.id.uid);
  // What holds a member, such as a Namespace's contents, is not watched.
  const idle = changes.every((change) => change.action === 'unchanged' || change.reason === 'no-prune');
  if (!idle || !rendering || rendering.output !== rendered) return;
  const step: RestingStep = {
    spec: intent.spec,
    settings: hashSettings(context.owner, settings),
    rendering: rendering.digest,
    status: hashStatus(seen.wanted),
    seedUid: rendering.seedUid,
    result: { reason, message, changes },
    members: seen.members,
    interests: seen.interests,
    oldestReadAt: context.reads.oldestReadAt,
  };
  cache.restingSteps.set(handle.id.uid, step, { size: seen.members.length + toJson(changes).length });
}

/**
 * A resync with no request. It renders, and if the watches show that all else is as the last step read it, that
 * step's result stands. It can prove nothing more: on any difference it gives undefined, and the cluster is read.
 */
export async function resyncFromWatches(
  context: ReconcileContext,
  settings: Settings,
): Promise<{ result: StepResult; wanted?: WantedStatus } | undefined> {
  const { cache, handle, loop } = context;
  const last = cache.restingSteps.get(handle.id.uid);
  const stands =
    last?.spec === context.intent.spec &&
    (loop?.cause === 'timer' || loop?.cause === 'owner') &&
    last.settings === hashSettings(context.owner, settings) &&
    handle.finalizers.includes(finalizerOf(context)) &&
    performance.now() - last.oldestReadAt < trustedForMs(settings) &&
    loop.unchanged(last.interests);
  if (!stands) return undefined;

  const known = cache.renderings.get(handle.id.uid)?.sources.filter((source) => !('error' in source)) ?? [];
  const access = { account: settings.serviceAccountName, seedUid: last.seedUid, known };
  const preparing = preflightAndRender(context, settings, access);
  const { value: prepared } = await yieldWorkerIfSlow(loop, SLOW_AFTER_MS.userCode, preparing);
  // After its deadline the step can read nothing more, and must still say what took so long.
  if ('reason' in prepared) return context.signal.aborted ? { result: prepared } : undefined;
  if (prepared.digest !== last.rendering || !loop.unchanged(last.interests)) return undefined;

  const changes = last.result.changes.map((change) => ({ ...change }));
  const result = { ...last.result, changes, rendered: prepared.rendered };
  const wanted = await wantedStatus(context, result, fromJson(last.members) as Member[]);
  return hashStatus(wanted) === last.status && !needsStatusWrite(context, wanted)
    ? { result, wanted }
    : undefined;
}
