import { afterAll, expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  inventory,
  job,
  namespaceObject,
  object,
  plane,
  restrictedAccount,
  secret,
  startProxy,
  succeed,
  unique,
  type Json,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { TERMINATION_MESSAGE } from '../support/pod-status.js';

const cleanups: (() => unknown)[] = [];
afterAll(() => Promise.all(cleanups.map((cleanup) => cleanup())));

async function site() {
  const namespace = await admin.namespace();
  await eventually(async () =>
    Boolean(await admin.get(object('v1', 'ServiceAccount', 'default', namespace))),
  );
  const kubelet = await startKubelet(plane, { namespace });
  cleanups.push(kubelet.stop);
  const as = (access) => connect(access.kubeConfig).inventory({ namespace, name: 'web' });
  const web = as(plane);
  const entries = async (from = web) =>
    Object.fromEntries((await from.list()).entries.map((entry) => [entry.name, entry]));
  const shows = (expected: object, from = web) =>
    eventually(async () => expect(await entries(from)).toMatchObject(expected), { everyMs: 300 });
  const table = (...flags: string[]) => inventory(['list', 'web', '-n', namespace, ...flags]);
  return { namespace, kubelet, web, as, entries, shows, table };
}

const containers = (tag: string) => [{ name: 'main', image: `example.invalid/app:${tag}` }];
const pod = (name: string, tag: string, spec = {}) =>
  object('v1', 'Pod', name, '', { spec: { containers: containers(tag), ...spec } });

function running(workload: Json, tag: string, podSpec = {}) {
  Object.assign(workload.spec.template.spec, { containers: containers(tag), ...podSpec });
  return workload;
}

const app = (name: string, tag: string, podSpec = {}, spec = {}) =>
  running(deployment(name, '', { spec: { replicas: 1, ...spec } }), tag, podSpec);
const claim = (name: string, storageClassName: string) =>
  object('v1', 'PersistentVolumeClaim', name, '', {
    spec: { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });
const mounting = (claimName: string) => ({
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
});
const is = (health: string, why: RegExp) => ({ health, healthMessage: expect.stringMatching(why) });

async function lateBindingClass() {
  const fields = { provisioner: 'example.com/disk', volumeBindingMode: 'WaitForFirstConsumer' };
  return (await admin.create(object('storage.k8s.io/v1', 'StorageClass', unique('late'), '', fields)))
    .metadata.name;
}

test.concurrent('list follows a stuck workload down to its cause, and --check still passes', async () => {
  const { web, shows, entries, table } = await site();
  const absentAccount = { serviceAccountName: 'absent' };
  const { selector, template } = app('db', 'crash').spec;
  await web.apply([
    app('well', '1'),
    app('pull', 'missing'),
    app('crash', 'crash'),
    app('large', 'unschedulable'),
    app('account', '1', absentAccount),
    app('paused', '1', {}, { paused: true }),
    object('apps/v1', 'StatefulSet', 'db', '', { spec: { selector, template } }),
    running(job('migrate', '', { spec: { backoffLimit: 0 } }), 'fail'),
    running(job('seed'), '1', absentAccount),
    pod('bare', 'crash'),
    configMap('plain'),
  ]);

  await shows({
    well: { state: 'present', health: 'ready' },
    plain: { health: 'ready' },
    pull: is('waiting', /Pod pull-.*ImagePullBackOff.*app:missing/),
    crash: is('waiting', /Pod crash-.*CrashLoopBackOff.*exit code 1/),
    large: is('waiting', /Unschedulable.*Insufficient cpu/),
    account: is('waiting', /serviceaccount "absent" not found/),
    paused: is('waiting', /spec.paused/),
    db: is('waiting', /Pod db-0.*CrashLoopBackOff/),
    migrate: is('failed', RegExp(`BackoffLimitExceeded.*exit code 1 \\(Error\\): ${TERMINATION_MESSAGE}`)),
    seed: is('waiting', /serviceaccount "absent" not found/),
    bare: is('failed', /CrashLoopBackOff/),
  });
  const { stdout } = await succeed(table('--check'));
  expect(stdout).toMatch(/STATE +READY[^]*well +present +ready/);
  expect(stdout).toMatch(/^Job \S+migrate: failed: .*exit code 1.*\n {2}Next: .*delete the Job/m);
  expect(stdout).toContain('11 present; 9 not ready');
  expect((await entries()).well.next).toBeUndefined();
});

test.concurrent(
  'an explanation is about the newest pods, and stays the same while they restart',
  async () => {
    const { web, shows, entries, kubelet } = await site();
    await web.apply([app('api', 'crash')]);
    await shows({ api: is('waiting', /replicas available.*CrashLoopBackOff/) });
    const { healthMessage } = (await entries()).api;
    const [{ pod: crashing }] = kubelet.started;
    const [status] = (await admin.get(crashing)).status.containerStatuses;
    const again = { ...status, restartCount: 9, state: status.lastState };
    await admin.patch(crashing, { status: { containerStatuses: [again] } }, 'status');
    expect((await entries()).api.healthMessage).toBe(healthMessage);

    await web.apply([app('api', 'hang')]);
    await eventually(() => kubelet.started.length === 2);
    const { name, namespace, uid } = kubelet.started[1].pod.metadata;
    const involvedObject = { kind: 'Pod', namespace, name, uid };
    const event = { involvedObject, type: 'Warning', reason: 'Unhealthy', message: 'Readiness probe failed' };
    await admin.create(object('v1', 'Event', 'probe', namespace, event));
    await shows({ api: is('waiting', RegExp(`Pod ${name}: Unhealthy: Readiness probe failed$`)) });
  },
);

test.concurrent(
  'explaining costs three lists a namespace, needs no right, and reads no Secret whole',
  async () => {
    const { namespace, web, as, shows, entries } = await site();
    const apps = Array.from({ length: 15 }, (_, index) => app(`app-${index}`, 'missing'));
    await web.apply([...apps, secret('token'), configMap('settings')]);
    await shows(Object.fromEntries(apps.map(({ metadata }) => [metadata.name, is('waiting', /ImagePull/)])));

    const proxy = await startProxy(plane);
    cleanups.push(proxy.close);
    await entries(as(proxy));
    const reads = proxy.seen({ path: `/namespaces/${namespace}/` });
    const whole = reads.filter(({ headers }) => !headers.accept.includes('PartialObjectMetadata'));
    const names = (requests) => requests.map(({ path }) => path.split('/').at(-1)).sort();
    expect(names(whole)).toEqual(['deployments', 'events', 'inventory.web', 'pods']);
    expect(reads).toHaveLength(whole.length + ['token', 'settings', 'replicasets'].length);

    const narrow = await restrictedAccount(plane, namespace, [
      { namespace, resources: ['configmaps', 'deployments'] },
    ]);
    await shows({ 'app-0': is('waiting', /^0 of 1 replicas available$/) }, as(narrow));
  },
);

test.concurrent('a claim that waits for its first pod is ready, until a pod uses it', async () => {
  const { namespace, web, as, shows } = await site();
  const late = await lateBindingClass();
  await web.apply([
    claim('idle', late),
    claim('used', late),
    claim('classless', 'absent'),
    pod('user', 'hang', mounting('used')),
  ]);

  const expected = {
    idle: { health: 'ready' },
    used: is('waiting', /not bound/),
    classless: is('waiting', /ProvisioningFailed.*"absent" not found/),
  };
  await shows(expected);
  await shows(expected, as(await restrictedAccount(plane, namespace, [{ namespace }])));
});

test.concurrent(
  '--wait ends for a claim that waits for its first pod, also with rights in one namespace',
  async () => {
    const { namespace, web, as } = await site();
    const late = await lateBindingClass();
    const tenant = as(await restrictedAccount(plane, namespace, [{ namespace }]));
    const claims = [claim('first', late), claim('second', late)];
    expect((await web.apply(claims.slice(0, 1), { wait: true })).ok).toBe(true);
    expect((await tenant.apply(claims, { wait: true })).ok).toBe(true);
  },
);

test.concurrent('--wait fails early on a bare Pod that is in a crash loop', async () => {
  const { web } = await site();
  // Far beyond the test's own timeout.
  const waiting = web.apply([pod('bare', 'crash')], { wait: true, timeoutMs: 3_600_000 });
  await expect(waiting).rejects.toThrow(/Pod \S+bare.*CrashLoopBackOff.*exit code 1/);
});

test.concurrent(
  'an object that is being deleted is not ready, whether or not its kind has a status',
  async () => {
    const { namespace, web } = await site();
    const held = { metadata: { finalizers: ['example.com/backup'] } };
    const objects = [configMap('settings', namespace, held), deployment('api', namespace, held)];
    await web.apply(objects, { wait: true });
    for (const one of objects) await admin.delete(one);

    const { result } = await web.wait({ timeoutMs: 5000 }).catch((error) => error);
    const unready = { action: 'failed', message: expect.stringMatching(/being deleted|terminating/) };
    expect(result.changes).toMatchObject([unready, unready]);
  },
);

test.concurrent('ready-when and failed-when decide, also for a kind with no status', async () => {
  const { namespace, web, shows } = await site();
  const { crd, instance } = customKind();
  const when = (ready: string) => ({
    metadata: {
      annotations: {
        'kube-inventory.dev/ready-when': ready,
        'kube-inventory.dev/failed-when': '/status/phase=Error',
      },
    },
  });
  await admin.create(crd);
  await web.apply([
    instance('db', '', when('condition=Synced')),
    configMap('flag', '', when('/data/done=yes')),
  ]);
  await shows({ db: is('waiting', /no Synced condition/), flag: is('waiting', /\/data\/done is not set/) });

  await admin.patch(configMap('flag', namespace), { data: { done: 'yes' } });
  await admin.patch(instance('db', namespace), { status: { phase: 'Error' } }, 'status');
  await shows({ db: is('failed', /failed-when/), flag: { health: 'ready' } });
});

test.concurrent('a terminating claim names the pod that holds it', async () => {
  const { namespace, web, shows, table } = await site();
  await web.apply([claim('data', ''), pod('user', 'hang', { ...mounting('data'), nodeName: 'node-1' })]);
  await admin.delete(object('v1', 'PersistentVolumeClaim', 'data', namespace));
  await shows({ data: { state: 'terminating', ...is('waiting', /pvc-protection; it is used by Pod user/) } });
  expect((await table()).stdout).toMatch(
    /\/data: terminating.*used by Pod user\n {2}Next: remove what holds it/,
  );
});

test.concurrent('a terminating Namespace names the kinds and finalizers that hold it', async () => {
  const { web, shows } = await site();
  const team = namespaceObject(unique('team'));
  const { name } = team.metadata;
  await web.apply([team]);
  await admin.create(configMap('stuck', name, { metadata: { finalizers: ['example.com/backup'] } }));
  await admin.delete(team);
  const message = expect.stringMatching(/configmaps.*example.com\/backup/);
  await shows({ [name]: { state: 'terminating', health: 'waiting', message } });
});

test.concurrent('the rollback of a rollout that missed its deadline is never seen to fail', async () => {
  const { namespace, web, shows } = await site();
  const version = (tag: string) => [app('api', tag, {}, { progressDeadlineSeconds: 2 })];
  await web.apply(version('1'));
  await shows({ api: { health: 'ready' } });
  await web.apply(version('missing'));
  await shows({ api: is('failed', /ProgressDeadlineExceeded.*ImagePullBackOff/) });

  expect((await web.apply(version('1'), { wait: true })).ok).toBe(true);
  expect((await admin.get(deployment('api', namespace))).status.replicas).toBe(1);
});
