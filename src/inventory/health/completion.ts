import type { Api } from '../../kube/read-many.js';
import type { Ref } from '../../kube/resource.js';
import { FAILED_WHEN, READY_WHEN } from '../../manifest/annotations.js';
import { textAt, valueAt } from '../../manifest/object.js';
import { isJob } from '../member/hooks.js';
import { READY, waitingFor, type Health } from './health.js';
import { hasEnded, isCrashLooping } from './pods.js';
import { watchedHealth } from './read.js';
import { trueCondition } from './status.js';
import { evaluateWhen } from './when.js';

export const hasSucceeded = (ref: Ref, object: unknown): boolean =>
  isJob(ref)
    ? trueCondition(object, 'Complete') !== undefined
    : valueAt(object, 'status', 'phase') === 'Succeeded';

/** The health of an object that must run to its end. It counts also while the object is being deleted. */
export function completionOf(api: Api, ref: Ref, object: { metadata: object }): Health {
  const isBuiltIn = isJob(ref) || isPod(ref);
  if (isBuiltIn && hasSucceeded(ref, object)) return READY;
  const health = watchedHealth(api, ref, {
    ...object,
    metadata: { ...object.metadata, deletionTimestamp: undefined },
  });
  if (health.is === 'failed') return isPod(ref) && mayStillSucceed(object) ? waitingFor(health.why) : health;
  const declared = valueAt(object, 'metadata', 'annotations', READY_WHEN) !== undefined;
  return health.is === 'ready' && isBuiltIn && !declared ? waitingFor('it has not finished') : health;
}

const isPod = ({ group, kind }: Ref): boolean => group === '' && kind === 'Pod';

/** Helm and Argo CD go by a hook Pod's phase, so a container that crashes gets its next try. */
function mayStillSucceed(pod: unknown): boolean {
  const failedWhen = textAt(pod, 'metadata', 'annotations', FAILED_WHEN)?.trim();
  if (failedWhen && evaluateWhen(failedWhen, pod).holds) return false;
  return valueAt(pod, 'spec', 'restartPolicy') === 'OnFailure' && !hasEnded(pod) && isCrashLooping(pod);
}
