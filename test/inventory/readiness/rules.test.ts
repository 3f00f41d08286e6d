import { expect, test } from 'vitest';
import { healthAnnotationProblems, objectHealth } from '../../../src/inventory/health/rules.js';

const is = (type, status, more = {}) => ({ conditions: [{ type, status, ...more }] });
const seen = { observedGeneration: 2 };
const two = { replicas: 2 };

test.each([
  ['apps/Deployment', two, {}, 'waiting'],
  ['apps/Deployment', { replicas: 0 }, seen, 'ready'],
  ['apps/Deployment', two, { ...seen, replicas: 2, updatedReplicas: 2, availableReplicas: 1 }, 'waiting'],
  ['apps/Deployment', two, { ...seen, replicas: 3, updatedReplicas: 2, availableReplicas: 2 }, 'waiting'],
  ['apps/Deployment', two, { ...seen, replicas: 2, updatedReplicas: 2, availableReplicas: 2 }, 'ready'],
  [
    'apps/Deployment',
    two,
    { ...seen, ...is('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }) },
    'failed',
  ],
  [
    'apps/Deployment',
    two,
    { observedGeneration: 1, ...is('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }) },
    'waiting',
  ],
  ['apps/StatefulSet', two, { ...seen, updatedReplicas: 1, readyReplicas: 2 }, 'waiting'],
  [
    'apps/StatefulSet',
    { ...two, updateStrategy: { rollingUpdate: { partition: 1 } } },
    { ...seen, updatedReplicas: 1, readyReplicas: 2 },
    'ready',
  ],
  [
    'apps/DaemonSet',
    {},
    { ...seen, desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberAvailable: 2 },
    'waiting',
  ],
  ['batch/Job', {}, {}, 'waiting'],
  ['batch/Job', {}, is('Complete', 'True'), 'ready'],
  ['batch/Job', {}, is('FailureTarget', 'True'), 'failed'],
  ['/Pod', {}, { phase: 'Pending' }, 'waiting'],
  ['/PersistentVolumeClaim', {}, { phase: 'Bound' }, 'ready'],
  ['/Service', { type: 'LoadBalancer' }, { loadBalancer: {} }, 'waiting'],
  ['example.com/Widget', {}, undefined, 'ready'],
  ['example.com/Widget', {}, is('Ready', 'False'), 'waiting'],
  ['example.com/Widget', {}, is('Ready', 'True', { observedGeneration: 1 }), 'waiting'],
  ['example.com/Widget', {}, is('Ready', 'True', seen), 'ready'],
  ['example.com/Widget', {}, is('Stalled', 'True'), 'failed'],
])('%s with spec %j and status %j is %s', (type, spec, status, expected) => {
  const [group, kind] = type.split('/');
  expect(objectHealth({ group, kind }, { metadata: { generation: 2 }, spec, status }).is).toBe(expected);
});

const judge = (type, { spec = {}, status, ...metadata }) => {
  const [group, kind] = type.split('/');
  const health = objectHealth({ group, kind }, { metadata: { generation: 2, ...metadata }, spec, status });
  return [health.is, health.why].filter(Boolean).join(': ');
};
const container = (fields, list = 'containerStatuses') => ({ [list]: [{ name: 'main', ...fields }] });
const oom = { terminated: { exitCode: 137, reason: 'OOMKilled' } };
const backOff = { waiting: { reason: 'CrashLoopBackOff', message: 'back-off 40s restarting' } };
const crashLoop = 'container main is in CrashLoopBackOff, and last ended with exit code 137 (OOMKilled)';
const up = { ...seen, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
const onDelete = { updateStrategy: { type: 'OnDelete' } };

test.each([
  [
    '/ConfigMap',
    { deletionTimestamp: 'now', finalizers: ['a/b'] },
    'waiting: terminating, held by the finalizer a/b',
  ],
  ['apps/Deployment', { deletionTimestamp: 'now', spec: two, status: up }, 'waiting: terminating'],
  ['apps/Deployment', { spec: { replicas: 1 }, status: up }, 'waiting: 1 old replica still running'],
  ['apps/StatefulSet', { spec: { replicas: 1 }, status: up }, 'waiting: 1 old replica still running'],
  ['apps/ReplicaSet', { spec: { replicas: 0 }, status: up }, 'waiting: 2 old replicas still running'],
  [
    'apps/StatefulSet',
    { spec: { ...two, minReadySeconds: 9 }, status: { ...up, availableReplicas: 1 } },
    'waiting: 1 of 2 replicas available',
  ],
  ['apps/DaemonSet', { status: {} }, 'waiting: its controller has not seen this generation'],
  ['/Pod', { status: { phase: 'Succeeded' } }, 'ready'],
  [
    '/Pod',
    { status: { phase: 'Failed', ...container({ state: oom }) } },
    'failed: the Pod failed: container main ended with exit code 137 (OOMKilled)',
  ],
  [
    '/Pod',
    { status: { phase: 'Failed', reason: 'Evicted', message: 'low on memory' } },
    'failed: the Pod failed: Evicted: low on memory',
  ],
  ['/Pod', { status: container({ state: backOff, lastState: oom }) }, `failed: ${crashLoop}`],
  [
    '/Pod',
    { status: container({ state: backOff, lastState: oom }, 'initContainerStatuses') },
    `failed: ${crashLoop}`,
  ],
  [
    '/Pod',
    { status: container({ state: { waiting: { reason: 'ContainerCreating' } } }) },
    'waiting: not Ready',
  ],
  [
    '/Pod',
    { status: is('PodScheduled', 'False', { reason: 'Unschedulable' }) },
    'waiting: not scheduled: Unschedulable',
  ],
  ['/PersistentVolumeClaim', { status: { phase: 'Lost' } }, 'failed: it has lost its volume'],
  [
    '/Service',
    { spec: { type: 'LoadBalancer' }, status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } },
    'ready',
  ],
  [
    'policy/PodDisruptionBudget',
    { status: { observedGeneration: 1 } },
    'waiting: its controller has not seen this generation',
  ],
  ['batch/CronJob', { spec: { suspend: true }, status: {} }, 'ready'],
  [
    'apiextensions.k8s.io/CustomResourceDefinition',
    { status: is('NamesAccepted', 'False', { reason: 'KindConflict' }) },
    'failed: its names are not accepted: KindConflict',
  ],
  ['example.com/Widget', { status: is('Reconciling', 'True') }, 'waiting: Reconciling'],
  [
    'example.com/Widget',
    { status: is('Stalled', 'True', { observedGeneration: 1 }) },
    'waiting: its controller has not seen this generation',
  ],
  ['example.com/Widget', { status: { conditions: 'odd', observedGeneration: '7f9c' } }, 'ready'],
])('%s %j is %s', (type, object, expected) => expect(judge(type, object)).toBe(expected));

test.each([
  ['apps/Deployment', { ...two, paused: true }, up, 'ready'],
  [
    'apps/Deployment',
    { ...two, paused: true },
    seen,
    'waiting: spec.paused is true: 0 of 2 replicas updated',
  ],
  ['apps/StatefulSet', { ...two, ...onDelete }, { ...up, updatedReplicas: 0 }, 'ready'],
  ['apps/StatefulSet', { replicas: 0 }, seen, 'ready'],
  ['apps/DaemonSet', onDelete, { ...seen, desiredNumberScheduled: 3, numberAvailable: 3 }, 'ready'],
  ['batch/Job', { suspend: true }, {}, 'ready'],
  ['batch/Job', { parallelism: 0 }, {}, 'waiting: not Complete, and spec.parallelism is 0'],
  ['example.com/Widget', { suspend: true }, is('Ready', 'False'), 'waiting: spec.suspend is true: not Ready'],
])('what the manifest asks for is ready or is named: %s with %j', (type, spec, status, expected) => {
  expect(judge(type, { spec, status })).toBe(expected);
});

test('a missed deadline does not count against the rollback that follows it', () => {
  const missed = { reason: 'ProgressDeadlineExceeded', lastUpdateTime: '2030-01-01T10:00:00Z' };
  const appliedAt = (time) =>
    judge('apps/Deployment', {
      managedFields: [{ time, fieldsV1: { 'f:spec': { 'f:template': {} } } }],
      spec: two,
      status: { ...up, replicas: 3, ...is('Progressing', 'False', missed) },
    });
  expect(appliedAt('2030-01-01T09:50:00Z')).toMatch(/^failed: ProgressDeadlineExceeded/);
  expect(appliedAt('2030-01-01T10:05:00Z')).toBe('waiting: 1 old replica still running');
});

const when = (ready, failed?) => ({
  ...(ready !== undefined && { 'kube-inventory.dev/ready-when': ready }),
  ...(failed !== undefined && { 'kube-inventory.dev/failed-when': failed }),
});

test.each([
  [when('condition=Synced'), undefined, /^waiting: .*no Synced condition/],
  [when('condition=Synced'), is('Synced', 'False', { message: 'no quota' }), /^waiting: .*no quota/],
  [when('condition=synced'), is('Synced', 'True'), /^ready/],
  [when('condition=Synced'), is('Synced', 'True', { observedGeneration: 1 }), /^waiting/],
  [when('condition=Synced'), is('Stalled', 'True'), /^failed/],
  [when('condition=Degraded=False'), is('Degraded', 'False'), /^ready/],
  [when('condition=Degraded=False'), {}, /^waiting/],
  [when('/status/phase=Running'), { phase: 'Running', ...is('Ready', 'False') }, /^ready/],
  [when('/status/phase=Running'), { phase: 'Running', observedGeneration: 1 }, /^waiting/],
  [when('/status/phase=Running'), { phase: 'Creating' }, /^waiting: .*\/status\/phase is Creating/],
  [when('/status/a~1b/1/up=true'), { 'a/b': [{}, { up: true }] }, /^ready/],
  [when('/status/size=3'), { size: 3 }, /^ready/],
  [when('exists'), { observedGeneration: 1, ...is('Stalled', 'True') }, /^ready/],
  [when('exists', '/status/phase=Error'), { phase: 'Error' }, /^failed: .*Error/],
  [when('condition=Ready', 'condition=Ready'), is('Ready', 'True'), /^failed/],
  [when(undefined, '/status/phase=Error'), { phase: 'Error', observedGeneration: 1 }, /^waiting/],
  [when(undefined, '/status/phase=Error'), is('Ready', 'True'), /^ready/],
  [when('soon'), {}, /^failed: annotation .*ready-when/],
])('with the annotations %j, the status %j matches %s', (annotations, status, expected) => {
  expect(healthAnnotationProblems(annotations)).toHaveLength(
    Object.values(annotations)[0] === 'soon' ? 1 : 0,
  );
  expect(judge('example.com/Widget', { annotations, status })).toMatch(expected);
});

test.each([
  '',
  'Ready',
  'condition=',
  'condition=Ready=yes',
  'condition=A,condition=B',
  '/status/phase',
  '/status/phase=',
  '/status/phase==Up',
  'status/phase=Up',
  '/a//b=1',
  '/a~b=1',
])('the expression %j is refused, with the forms that there are', (text) => {
  const problem = (name) => expect.stringMatching(RegExp(`${name}.*condition=Synced`));
  expect(healthAnnotationProblems(when(text, text))).toEqual([problem('ready-when'), problem('failed-when')]);
});

test('failed-when cannot be "exists"', () => {
  expect(healthAnnotationProblems(when('exists', 'exists'))).toEqual([
    expect.stringContaining('failed-when'),
  ]);
});

test('the health of a Secret shows neither its value nor the one that it waits for', () => {
  const secret = { metadata: { annotations: when('/data/key=d2FudGVk') }, data: { key: 'aHVzaA==' } };
  expect(objectHealth({ group: '', kind: 'Secret' }, secret)).toEqual({
    is: 'waiting',
    why: 'ready-when is not met',
  });
});

test('a changed Pod waits for its kubelet, where the kubelet reports a generation', () => {
  const pod = (status) => judge('/Pod', { status: { phase: 'Running', ...is('Ready', 'True'), ...status } });
  expect(pod({ observedGeneration: 1 })).toMatch(/^waiting/);
  expect(pod({ ...seen, ...is('Ready', 'True', { observedGeneration: 1 }) })).toMatch(/^waiting/);
  expect([pod(seen), pod({}), pod({ phase: 'Succeeded', observedGeneration: 1 })]).toEqual(
    Array(3).fill('ready'),
  );
});
