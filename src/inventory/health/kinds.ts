import { textAt, valueAt } from '../../manifest/object.js';
import { failedWith, NOT_OBSERVED, READY, waitingFor, type Health } from './health.js';
import { isCrashLooping, podTrouble } from './pods.js';
import { conditionOf, creationFailure, isOutdated, objectsAt, trueCondition, withReason } from './status.js';

const count = (object: unknown, field: string): number => Number(valueAt(object, 'status', field) ?? 0);
const replicas = (object: unknown): number => Number(valueAt(object, 'spec', 'replicas') ?? 1);
const rolls = (object: unknown): boolean => valueAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete';

function tooFew(object: unknown, field: string, goal: number, what: string): string | undefined {
  return count(object, field) < goal ? `${count(object, field)} of ${goal} ${what}` : undefined;
}

function tooMany(object: unknown): string | undefined {
  const extra = count(object, 'replicas') - replicas(object);
  return extra > 0 ? `${extra} old replica${extra > 1 ? 's' : ''} still running` : undefined;
}

/** A workload is ready unless its counts show a shortfall. */
function byCounts(object: unknown, shortfall: string | undefined): Health {
  if (!shortfall) return READY;
  const refusal = trueCondition(object, 'ReplicaFailure');
  return waitingFor(refusal ? `${shortfall}; ${creationFailure(refusal)}` : shortfall);
}

function byCondition(object: unknown, type: string): Health {
  return trueCondition(object, type)
    ? READY
    : waitingFor(withReason(`not ${type}`, conditionOf(object, type)));
}

function deployment(object: unknown): Health {
  const shortfall =
    tooFew(object, 'updatedReplicas', replicas(object), 'replicas updated') ??
    tooFew(object, 'availableReplicas', replicas(object), 'replicas available');
  const health = byCounts(object, shortfall ?? tooMany(object));
  const progress = conditionOf(object, 'Progressing');
  if (progress?.reason !== 'ProgressDeadlineExceeded') return health;
  // After a rollback the controller keeps the failed rollout's condition until that rollout's pods are gone.
  if (!shortfall && templateWrittenSince(object, progress.lastUpdateTime)) return health;
  return failedWith(withReason('', progress) + (health.is === 'ready' ? '' : ` (${health.why})`));
}

const templateWrittenSince = (object: unknown, time: string | undefined): boolean =>
  objectsAt(object, 'metadata', 'managedFields').some(
    (fields) =>
      valueAt(fields, 'fieldsV1', 'f:spec', 'f:template') &&
      Date.parse(textAt(fields, 'time') ?? '') >= Date.parse(time ?? ''),
  );

function statefulSet(object: unknown): Health {
  const partition = Number(valueAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0);
  const available = valueAt(object, 'spec', 'minReadySeconds') ? replicas(object) : 0;
  const shortfall =
    tooFew(object, 'updatedReplicas', rolls(object) ? replicas(object) - partition : 0, 'replicas updated') ??
    tooFew(object, 'readyReplicas', replicas(object), 'replicas ready') ??
    tooFew(object, 'availableReplicas', available, 'replicas available');
  return byCounts(object, shortfall ?? tooMany(object));
}

function daemonSet(object: unknown): Health {
  const nodes = count(object, 'desiredNumberScheduled');
  const outdated = tooFew(object, 'updatedNumberScheduled', rolls(object) ? nodes : 0, 'pods updated');
  return byCounts(object, outdated ?? tooFew(object, 'numberAvailable', nodes, 'pods available'));
}

const replicaSet = (object: unknown): Health =>
  byCounts(
    object,
    tooFew(object, 'availableReplicas', replicas(object), 'replicas available') ?? tooMany(object),
  );

function job(object: unknown): Health {
  const failure = trueCondition(object, 'Failed') ?? trueCondition(object, 'FailureTarget');
  if (failure) return failedWith(withReason('the Job failed', failure));
  if (valueAt(object, 'spec', 'suspend') === true || trueCondition(object, 'Complete')) return READY;
  const paused = valueAt(object, 'spec', 'parallelism') === 0;
  return waitingFor(paused ? 'not Complete, and spec.parallelism is 0' : 'not Complete');
}

function pod(object: unknown): Health {
  const phase = textAt(object, 'status', 'phase');
  if (phase === 'Succeeded') return READY;
  const trouble = podTrouble(object);
  if (phase === 'Failed') return failedWith(trouble ? `the Pod failed: ${trouble}` : 'the Pod failed');
  if (isOutdated(object, trueCondition(object, 'Ready')?.observedGeneration)) return waitingFor(NOT_OBSERVED);
  if (!trouble || trueCondition(object, 'Ready')) return byCondition(object, 'Ready');
  return isCrashLooping(object) ? failedWith(trouble) : waitingFor(trouble);
}

function claim(object: unknown): Health {
  const phase = textAt(object, 'status', 'phase');
  if (phase === 'Lost') return failedWith('it has lost its volume');
  return phase === 'Bound' ? READY : waitingFor('not bound');
}

function service(object: unknown): Health {
  const addresses = objectsAt(object, 'status', 'loadBalancer', 'ingress');
  const balanced = valueAt(object, 'spec', 'type') === 'LoadBalancer';
  return balanced && addresses.length === 0 ? waitingFor('no load balancer address') : READY;
}

function crd(object: unknown): Health {
  const names = conditionOf(object, 'NamesAccepted');
  if (names?.status === 'False') return failedWith(withReason('its names are not accepted', names));
  return byCondition(object, 'Established');
}

/** The conditions of kstatus, then `Ready` or `Available`. Undefined if it has none of them. */
export function byStandardConditions(object: unknown): Health | undefined {
  const [stalled, reconciling] = [trueCondition(object, 'Stalled'), trueCondition(object, 'Reconciling')];
  if (stalled && !isOutdated(object, stalled.observedGeneration))
    return failedWith(withReason('Stalled', stalled));
  if (reconciling) return waitingFor(withReason('Reconciling', reconciling));
  const type = ['Ready', 'Available'].find((name) => conditionOf(object, name));
  const deciding = type ? conditionOf(object, type) : stalled;
  if (isOutdated(object, deciding?.observedGeneration)) return waitingFor(NOT_OBSERVED);
  return type ? byCondition(object, type) : undefined;
}

const RULES: Record<string, (object: unknown) => Health> = {
  'apps/Deployment': deployment,
  'apps/StatefulSet': statefulSet,
  'apps/DaemonSet': daemonSet,
  'apps/ReplicaSet': replicaSet,
  '/ReplicationController': replicaSet,
  'batch/Job': job,
  '/Pod': pod,
  '/PersistentVolumeClaim': claim,
  '/Service': service,
  'apiextensions.k8s.io/CustomResourceDefinition': crd,
};

/** A built-in object's health by the rule for its kind, from a status that is up to date. */
export const healthByKind = (group: string, kind: string, object: unknown): Health =>
  (RULES[`${group}/${kind}`] ?? byStandardConditions)(object) ?? READY;
