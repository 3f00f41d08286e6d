import type { Ref } from '../../kube/resource.js';
import { READY_WHEN } from '../../manifest/annotations.js';
import { valueAt } from '../../manifest/object.js';
import { isJob } from '../member/hooks.js';
import { healthOf, type Health } from './rules.js';
import { trueCondition } from './status.js';

export const hasSucceeded = (ref: Ref, object: unknown): boolean =>
  isJob(ref)
    ? trueCondition(object, 'Complete') !== undefined
    : valueAt(object, 'status', 'phase') === 'Succeeded';

/** The health of a Job or Pod that must run to its end. It counts also while the object is being deleted. */
export function completionOf(ref: Ref, object: { metadata: object }): Health {
  if (hasSucceeded(ref, object)) return { is: 'ready' };
  const health = healthOf(ref, { ...object, metadata: { ...object.metadata, deletionTimestamp: undefined } });
  const declared = valueAt(object, 'metadata', 'annotations', READY_WHEN) !== undefined;
  return health.is === 'ready' && !declared ? { is: 'waiting', why: 'it has not finished' } : health;
}
