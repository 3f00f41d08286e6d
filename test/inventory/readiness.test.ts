import { expect, test } from 'vitest';
import { healthOf } from '../../src/inventory/health/rules.js';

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
  expect(healthOf({ group, kind }, { metadata: { generation: 2 }, spec, status }).is).toBe(expected);
});
