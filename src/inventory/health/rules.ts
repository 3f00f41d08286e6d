import { isJsonObject, valueAt } from '../../manifest/object.js';
import type { Identity } from '../../manifest/identity.js';

export type Health = { is: 'ready' } | { is: 'waiting' | 'failed'; why: string };

interface Condition {
  status?: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
}

export function conditionOf(object: unknown, type: string): Condition | undefined {
  const conditions = [valueAt(object, 'status', 'conditions')].flat().filter(isJsonObject);
  return conditions.find((condition) => condition.type === type);
}

const READY: Health = { is: 'ready' };
const waiting = (why: string): Health => ({ is: 'waiting', why });
const explain = ({ reason, message }: Condition, fallback: string): string =>
  [reason, message].filter(Boolean).join(': ') || fallback;

function count(object: unknown, part: 'spec' | 'status', field: string, fallback: number = 0): number {
  return Number(valueAt(object, part, field) ?? fallback);
}

/** Waits on the first count that has not reached its goal. */
function counts(object: unknown, goal: number, fields: Record<string, string>): Health {
  for (const [field, word] of Object.entries(fields)) {
    const have = count(object, 'status', field);
    if (have < goal) return waiting(`${have} of ${goal} ${word}`);
  }
  return READY;
}

function holds(object: unknown, type: string): Health {
  const condition = conditionOf(object, type) ?? {};
  return condition.status === 'True'
    ? READY
    : waiting(`not ${type}${explain(condition, '') && ': '}${explain(condition, '')}`);
}

const replicas = (object: unknown): number => count(object, 'spec', 'replicas', 1);
const replicaSet = (object: unknown): Health =>
  counts(object, replicas(object), { availableReplicas: 'replicas available' });
const rolls = (object: unknown): boolean => valueAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete';

const RULES: Record<string, (object: unknown) => Health> = {
  'apps/Deployment'(object) {
    const progress = conditionOf(object, 'Progressing');
    if (progress?.reason === 'ProgressDeadlineExceeded') return { is: 'failed', why: explain(progress, '') };
    const updated = counts(object, replicas(object), {
      updatedReplicas: 'replicas updated',
      availableReplicas: 'replicas available',
    });
    const old = count(object, 'status', 'replicas') - count(object, 'status', 'updatedReplicas');
    return updated.is === 'ready' && old > 0 ? waiting(`${old} old replicas still running`) : updated;
  },
  'apps/StatefulSet'(object) {
    const partition = Number(valueAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0);
    const updated = counts(object, rolls(object) ? replicas(object) - partition : 0, {
      updatedReplicas: 'replicas updated',
    });
    return updated.is === 'ready'
      ? counts(object, replicas(object), { readyReplicas: 'replicas ready' })
      : updated;
  },
  'apps/DaemonSet': (object) =>
    counts(object, count(object, 'status', 'desiredNumberScheduled'), {
      ...(rolls(object) && { updatedNumberScheduled: 'pods updated' }),
      numberAvailable: 'pods available',
    }),
  'apps/ReplicaSet': replicaSet,
  '/ReplicationController': replicaSet,
  'batch/Job'(object) {
    const failure = ['Failed', 'FailureTarget']
      .map((type) => conditionOf(object, type))
      .find((one) => one?.status === 'True');
    if (failure) return { is: 'failed', why: `the Job failed: ${explain(failure, 'no reason given')}` };
    return valueAt(object, 'spec', 'suspend') === true ? READY : holds(object, 'Complete');
  },
  '/Pod'(object) {
    const phase = valueAt(object, 'status', 'phase');
    if (phase === 'Failed') return { is: 'failed', why: 'the Pod failed' };
    return phase === 'Succeeded' ? READY : holds(object, 'Ready');
  },
  '/PersistentVolumeClaim': (object) =>
    valueAt(object, 'status', 'phase') === 'Bound' ? READY : waiting('not bound'),
  '/Service': (object) =>
    valueAt(object, 'spec', 'type') === 'LoadBalancer' &&
    !valueAt(object, 'status', 'loadBalancer', 'ingress')
      ? waiting('no load balancer address')
      : READY,
  'apiextensions.k8s.io/CustomResourceDefinition': (object) => holds(object, 'Established'),
};

function byConditions(object: unknown): Health {
  const generation = Number(valueAt(object, 'metadata', 'generation') ?? 0);
  const [stalled, reconciling] = [conditionOf(object, 'Stalled'), conditionOf(object, 'Reconciling')];
  const type = ['Ready', 'Available'].find((name) => conditionOf(object, name));
  const stale = (condition: Condition | undefined): boolean =>
    (condition?.observedGeneration ?? generation) < generation;
  if (stalled?.status === 'True' && !stale(stalled))
    return { is: 'failed', why: explain(stalled, 'stalled') };
  if (reconciling?.status === 'True') return waiting(explain(reconciling, 'reconciling'));
  if (!type) return READY;
  return stale(conditionOf(object, type)) ? waiting(UNSEEN) : holds(object, type);
}

const UNSEEN = 'its controller has not seen this generation';

export function healthOf({ group, kind }: Pick<Identity, 'group' | 'kind'>, object: unknown): Health {
  const generation = Number(valueAt(object, 'metadata', 'generation') ?? 0);
  // The workloads always report it. A custom resource may never.
  if (
    count(object, 'status', 'observedGeneration', group === 'apps' ? 0 : generation) < generation &&
    kind !== 'Pod'
  ) {
    return waiting(UNSEEN);
  }
  return (RULES[`${group}/${kind}`] ?? byConditions)(object);
}
