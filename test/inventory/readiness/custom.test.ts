import { describe, expect, test } from 'vitest';
import { healthOf, InputError } from '../../../src/index.js';

/** `Type=Status/Reason@generation`, where all but the type may be left out. */
function condition(text) {
  const [, type, status = 'True', reason, generation] = /^(\w+)(?:=(\w+))?(?:\/(\w+))?(?:@(\d))?$/.exec(text);
  return { type, status, reason, observedGeneration: generation && Number(generation) };
}
const has = (text, fields = {}) => ({ conditions: text.split(' ').map(condition), ...fields });

function judge(type, status, spec = {}, metadata = {}) {
  const [group, kind] = type.split('/');
  return healthOf({
    apiVersion: `${group}/v1`,
    kind,
    metadata: { generation: 2, ...metadata },
    spec,
    status,
  });
}
const word = ({ health, assumed }: ReturnType<typeof healthOf>) => (assumed ? 'assumed' : health);
const WIDGET = 'example.com/Widget';

test.each([
  [undefined, 'assumed'],
  [{ url: 'https://example.com', phase: 'Purple' }, 'assumed'],
  [has('Accepted Programmed'), 'ready'],
  [has('Accepted Programmed=Unknown'), 'waiting'],
  [has('Accepted@2 Programmed@1'), 'waiting'],
  [has('Ready Synced=False'), 'waiting'],
  [has('Ready EtcdHealthy=False'), 'waiting'],
  [has('Ready Degraded'), 'waiting'],
  [has('Ready@2 FetchFailed@1'), 'ready'],
  [has('Ready CronJobAvailable=False Active=False', { phase: 'Scaling' }), 'ready'],
  [has('NoErrors DiskUnhealthy=False Degraded=False ReconcileSuccess'), 'ready'],
  [has('OnFailureCleanupSucceeded=Unknown', { state: 'Completed' }), 'ready'],
  [has('DatabaseReady=False'), 'waiting'],
  [has('Completed=False', { state: 'Running' }), 'waiting'],
  [has('Available Progressing/Upgrading'), 'waiting'],
  [has('Available Progressing/NewReplicaSetAvailable'), 'ready'],
  [has('Available Progressing=False/ProgressDeadlineExceeded'), 'failed'],
  [has('InstallFailed'), 'waiting'],
  [has('Failed'), 'failed'],
  [has('Failed@1'), 'waiting'],
  [has('Painted@1'), 'waiting'],
  [has('Ready=False Ready'), 'ready'],
  [has('Ready@2 Ready=False@1'), 'ready'],
  [has('Ready=False', { phase: 'Failed' }), 'failed'],
  [{ conditions: [{ type: 'ready', status: true }] }, 'ready'],
  [{ conditions: [null, 7, { type: 7, status: {}, reason: [] }] }, 'assumed'],
  [{ inner: has('Ready=False') }, 'waiting'],
  [{ ingress: [has('Admitted'), has('Admitted=False')] }, 'waiting'],
  [{ phase: 'Running' }, 'ready'],
  [{ phase: 'Cluster in healthy state' }, 'ready'],
  [{ phase: 'RollingUpdateCompleted' }, 'ready'],
  [{ phase: 'WaitingForAvailable' }, 'waiting'],
  [{ state: 'NOT_READY' }, 'waiting'],
  [{ state: 'FailedRetrying' }, 'waiting'],
  [{ state: 'Degraded' }, 'waiting'],
  [{ status: 'ERROR, no such key' }, 'failed'],
  [{ phase: 'Failed', observedGeneration: 1 }, 'waiting'],
  [{ phase: 'Ready', health: 'red' }, 'waiting'],
  [{ phase: 'Ready', desiredState: 'Deleting' }, 'ready'],
  [{ health: { status: 'Progressing' } }, 'waiting'],
  [{ lastSyncStatus: 'Failed' }, 'waiting'],
  [{ readyToUse: false }, 'waiting'],
  [{ error: { message: 'no quota' } }, 'waiting'],
  [{ replicas: 3, readyReplicas: 2 }, 'waiting'],
])('for a kind that nobody has listed, the status %j is %s', (status, expected) => {
  expect(word(judge(WIDGET, status))).toBe(expected);
});

test('of conditions that are only ever added, the newest counts', () => {
  const at = (text, hour) => ({ ...condition(text), lastTransitionTime: `2030-01-01T0${hour}:00:00Z` });
  const after = (...conditions) => judge(WIDGET, { conditions }).health;
  expect(after(at('Ready', 2), at('Ready=False', 1))).toBe('ready');
  expect(after(at('Error', 1), at('Ready', 2))).toBe('ready');
  expect(after(at('Ready', 1), at('Error', 2))).toBe('waiting');
  expect(after(at('Degraded', 1), at('Ready', 2))).toBe('waiting');
});

test('a failure from before the spec was mended does not end the run', () => {
  const write = (field, hour) => ({ time: `2030-01-01T0${hour}:00:00Z`, fieldsV1: { [field]: {} } });
  const specAt = (hour) =>
    judge(WIDGET, { phase: 'Failed' }, {}, { managedFields: [write('f:spec', hour), write('f:status', 2)] });
  expect([specAt(1).health, specAt(3).health]).toEqual(['failed', 'waiting']);
});

const counts = (updatedReplicas, replicas = 2) => ({ updatedReplicas, replicas, availableReplicas: 2 });
const two = { replicas: 2 };
const parent = (name, text) => ({ parentRef: { name }, ...has(text) });
const toPublic = { parentRefs: [{ name: 'public' }] };
const rolledOut = 'Available Progressing/NewReplicationControllerAvailable';

describe.each<[string, [string, unknown, string, object?][]]>([
  [
    'argoproj.io/Rollout',
    [
      ['new', undefined, 'waiting'],
      ['healthy', { phase: 'Healthy', observedGeneration: '2' }, 'ready'],
      ['changed', { phase: 'Healthy', observedGeneration: '1' }, 'waiting'],
      ['paused', has('Available', { phase: 'Paused' }), 'waiting'],
      ['aborted', has('Available', { phase: 'Degraded', abort: true }), 'failed'],
      ['aborted and mended', { phase: 'Degraded', observedGeneration: '1' }, 'waiting'],
      ['rolling with no phase', has('Available', counts(1)), 'waiting', two],
      ['healthy with no phase', has('Available', counts(2)), 'ready', two],
    ],
  ],
  [
    'argoproj.io/Workflow',
    [
      ['new', undefined, 'waiting'],
      ['running', { phase: 'Running' }, 'waiting'],
      ['done', { phase: 'Succeeded' }, 'ready'],
      ['broken', { phase: 'Error' }, 'failed'],
    ],
  ],
  [
    'tekton.dev/PipelineRun',
    [
      ['new', undefined, 'waiting'],
      ['running', has('Succeeded=Unknown/Running'), 'waiting'],
      ['done', has('Succeeded'), 'ready'],
      ['broken', has('Succeeded=False/Failed'), 'failed'],
    ],
  ],
  [
    'gateway.networking.k8s.io/Gateway',
    [
      ['new', has('Accepted=Unknown/Pending Programmed=Unknown/Pending'), 'waiting'],
      ['only accepted', has('Accepted'), 'waiting'],
      ['healthy', has('Accepted Programmed', { listeners: [has('Accepted Conflicted=False')] }), 'ready'],
      ['refused', has('Accepted=False/InvalidParameters Programmed'), 'waiting'],
      [
        'in conflict on a listener',
        has('Accepted Programmed', { listeners: [has('Conflicted')] }),
        'waiting',
      ],
    ],
  ],
  [
    'gateway.networking.k8s.io/HTTPRoute',
    [
      ['new', undefined, 'waiting', toPublic],
      ['healthy', { parents: [parent('public', 'Accepted@2 ResolvedRefs@2')] }, 'ready', toPublic],
      ['changed', { parents: [parent('public', 'Accepted@1')] }, 'waiting', toPublic],
      [
        'without a backend',
        { parents: [parent('public', 'Accepted ResolvedRefs=False')] },
        'waiting',
        toPublic,
      ],
      [
        'moved',
        { parents: [parent('old', 'Accepted=False@1'), parent('public', 'Accepted@2')] },
        'ready',
        toPublic,
      ],
      ['known only to another parent', { parents: [parent('other', 'Accepted@2')] }, 'waiting', toPublic],
    ],
  ],
  [
    'apps.openshift.io/DeploymentConfig',
    [
      ['new', undefined, 'waiting', two],
      ['rolling', has('Available Progressing/ReplicationControllerUpdated', counts(1, 3)), 'waiting', two],
      ['healthy', has(rolledOut, counts(2)), 'ready', two],
      ['scaled to zero', has('Available=False', { replicas: 0 }), 'ready', { replicas: 0 }],
      ['too slow', has('Available Progressing=False/ProgressDeadlineExceeded'), 'failed', two],
    ],
  ],
  [
    's3.aws.upbound.io/Bucket',
    [
      ['just seen', has('Synced/ReconcileSuccess'), 'waiting'],
      ['being created', has('Synced/ReconcileSuccess Ready=False/Creating'), 'waiting'],
      ['healthy', has('Synced/ReconcileSuccess Ready/Available'), 'ready'],
      ['refused a change', has('Synced=False/ReconcileError Ready/Available'), 'waiting'],
    ],
  ],
  [
    'pkg.crossplane.io/Provider',
    [
      ['only installed', has('Installed'), 'waiting'],
      ['healthy', has('Installed Healthy'), 'ready'],
      ['unhealthy', has('Installed Healthy=False'), 'waiting'],
    ],
  ],
  [
    'kafka.strimzi.io/Kafka',
    [
      ['being created', has('NotReady/Creating'), 'waiting'],
      ['healthy', has('Warning Ready'), 'ready'],
      ['broken', has('NotReady/TimeoutException'), 'waiting'],
    ],
  ],
  [
    'cert-manager.io/Certificate',
    [
      ['being issued', has('Ready=False/DoesNotExist Issuing'), 'waiting'],
      ['healthy', has('Ready'), 'ready'],
      ['refused', has('Ready=False/DoesNotExist Issuing=False/Failed'), 'failed'],
      ['refused, and mended', has('Ready=False@1 Issuing=False/Failed@1'), 'waiting'],
      ['valid, and not renewed', has('Ready Issuing=False/Failed'), 'ready'],
    ],
  ],
  [
    'external-secrets.io/ExternalSecret',
    [
      ['healthy', has('Ready/SecretSynced'), 'ready'],
      ['being retried', has('Ready=False/SecretSyncedError'), 'waiting'],
    ],
  ],
  [
    'bitnami.com/SealedSecret',
    [
      ['new', undefined, 'waiting'],
      ['healthy', has('Synced'), 'ready'],
      ['sealed with another key', has('Synced=False'), 'waiting'],
    ],
  ],
  [
    'helm.toolkit.fluxcd.io/HelmRelease',
    [
      ['new', { observedGeneration: -1 }, 'waiting'],
      ['upgrading', has('Reconciling@2 Ready=Unknown@2'), 'waiting'],
      ['healthy', has('Ready@2 Released@1'), 'ready'],
      ['out of retries', has('Stalled/RetriesExceeded@2 Ready=False@2'), 'failed'],
    ],
  ],
  [
    'source.toolkit.fluxcd.io/HelmRepository',
    [['for OCI, which has no controller', { observedGeneration: -1 }, 'ready', { type: 'oci' }]],
  ],
  [
    'kube-inventory.dev/Bundle',
    [
      ['rolling out', has('Ready=Unknown/Progressing@2'), 'waiting'],
      ['healthy', has('Ready/Applied@2'), 'ready'],
      ['without its source', has('Ready=False/RenderFailed@2'), 'waiting'],
      ['stalled', has('Ready=False@2 Stalled@2'), 'failed'],
    ],
  ],
])('%s', (type, cases) => {
  for (const [state, status, expected, spec] of cases)
    test(`is ${expected} when it is ${state}`, () => expect(word(judge(type, status, spec))).toBe(expected));
});

test.each([
  [has('Accepted=False/NoClass'), 'Accepted is False: NoClass'],
  [{ phase: 'Failed', message: 'no quota' }, 'status.phase is Failed: no quota'],
  [{ listeners: [has('Accepted'), has('Conflicted')] }, 'status.listeners[1]: Conflicted is True'],
  [has('Ready=False'), 'not Ready'],
])('the message for %j names the field that decided, and the way round', (status, cause) => {
  expect(judge(WIDGET, status).message).toBe(`${cause} (a ready-when annotation overrides this)`);
});

test('ready-when outweighs the table and the conventions', () => {
  const annotations = { 'kube-inventory.dev/ready-when': 'condition=Available' };
  for (const type of [WIDGET, 'argoproj.io/Rollout'])
    expect(judge(type, has('Available', { phase: 'Degraded' }), {}, { annotations })).toEqual({
      health: 'ready',
    });
});

test('the conventions leave built-in kinds alone, and none of them is assumed', () => {
  expect(judge('autoscaling/HorizontalPodAutoscaler', has('ScalingFailed'))).toEqual({ health: 'ready' });
  expect(judge('rbac.authorization.k8s.io/Role', undefined)).toEqual({ health: 'ready' });
});

test('an object with no kind is refused', () => expect(() => healthOf({})).toThrow(InputError));
