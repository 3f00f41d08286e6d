import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  inventory,
  job,
  kubectl,
  object,
  plane,
  succeed,
  testProxy,
  type Json,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';

const cluster = connect(plane.kubeConfig);

function running(workload: Json, tag: string, podSpec = {}) {
  const containers = [{ name: 'main', image: `example.invalid/app:${tag}` }];
  Object.assign(workload.spec.template.spec, { containers, ...podSpec });
  return workload;
}
const app = (name: string, tag: string, podSpec = {}) =>
  running(deployment(name, '', { spec: { replicas: 1 } }), tag, podSpec);

test('a workload whose pods cannot run needs attention, and one that is only starting does not', async () => {
  const namespace = await admin.namespace();
  onTestFinished((await startKubelet(plane, { namespace })).stop);
  const workloads = [
    app('crashing', 'crash'),
    app('imageless', 'missing'),
    running(job('job'), 'missing'),
    app('refused', 'ok', { serviceAccountName: 'gone' }),
    { ...app('refused-set', 'ok', { serviceAccountName: 'gone' }), kind: 'StatefulSet' },
    app('starting', 'hang'),
    app('unplaced', 'unschedulable'),
    app('well', 'ok'),
  ];
  await Promise.all(
    workloads.map((one) => cluster.inventory({ namespace, name: one.metadata.name }).apply([one])),
  );
  const starting = await eventually(
    async () => (await admin.list('v1', 'Pod', namespace, 'app=starting'))[0].metadata,
  );
  const involvedObject = { kind: 'Pod', namespace, name: starting.name, uid: starting.uid };
  const probe = { involvedObject, type: 'Warning', reason: 'Unhealthy', message: 'probe failed', count: 9 };
  await admin.create(object('v1', 'Event', 'probe', namespace, probe));

  await eventually(
    async () => {
      const { inventories } = await cluster.list({ namespace, check: true });
      expect(Object.fromEntries(inventories.map(({ name, attention }) => [name, attention?.join()]))).toEqual(
        {
          crashing: expect.stringMatching(/^Deployment \S+ lacks pods: .*CrashLoopBackOff/),
          imageless: expect.stringContaining('ImagePullBackOff'),
          job: expect.stringContaining('ImagePullBackOff'),
          refused: expect.stringContaining('gone'),
          'refused-set': expect.stringContaining('gone'),
          unplaced: expect.stringContaining('not scheduled'),
        },
      );
    },
    { everyMs: 300 },
  );
  const { code, stderr } = await inventory(['list', '-n', namespace, '--check']);
  expect([code, stderr]).toEqual([1, 'error: 6 of 8 inventories need attention\n']);
});

test('the requests of a check follow the kinds, and not the inventories or their namespaces', async () => {
  const namespaces = await Promise.all(Array.from({ length: 24 }, () => admin.namespace()));
  const { crd, instance } = customKind();
  await admin.create(crd);
  await Promise.all(
    namespaces.map((namespace) =>
      cluster.inventory({ namespace, name: 'web' }).apply([instance('a'), app('api', 'hang')]),
    ),
  );
  await admin.delete(instance('a', namespaces[7]));
  const proxy = await testProxy();

  const { inventories } = await connect(proxy.kubeConfig).list({ check: true });

  const ours = inventories.filter(({ namespace }) => namespaces.includes(namespace));
  expect(ours.flatMap(({ attention = [] }) => attention)).toEqual([`Widget ${namespaces[7]}/a is missing`]);
  // Other tests have inventories here too.
  const aboutOurs = proxy.seen(({ path }) => namespaces.some((namespace) => path.includes(namespace)));
  expect(aboutOurs.length).toBeLessThanOrEqual(12);
  expect(proxy.seen({ path: crd.spec.group }).length).toBeLessThanOrEqual(2);
});

test('each inventory has the revision that was last applied', async () => {
  const namespace = await admin.namespace();
  const web = cluster.inventory({ namespace, name: 'web' });
  const revision = async () => (await cluster.list({ namespace })).inventories[0].revision;
  await web.apply([configMap('a'), configMap('b')], { revision: '3f2a' });
  await web.release(['cm/b']);
  expect(await revision()).toBe('3f2a');
  expect((await inventory(['list', '-n', namespace])).stdout).toMatch(/REVISION[^]*web +1 +3f2a/);
  await web.apply([configMap('c')]);
  expect(await revision()).toBeUndefined();
});

test("a deprecated API version is named in the server's words, and fails no check", async () => {
  const namespace = await admin.namespace();
  const { crd, group, instance } = customKind({ versions: ['v1beta1', 'v1'] });
  const warning = 'v1beta1 "Widget" goes in 3.0';
  Object.assign(crd.spec.versions[0], { deprecated: true, deprecationWarning: warning });
  await admin.create(crd);
  const web = cluster.inventory({ namespace, name: 'web' });
  await web.apply([instance('old'), { ...instance('new'), apiVersion: `${group}/v1` }, configMap('plain')]);

  const deprecations = (await web.list()).entries.flatMap(({ name, deprecated }) =>
    deprecated ? [[name, deprecated]] : [],
  );
  expect(deprecations).toEqual([['old', warning]]);
  expect((await cluster.list({ namespace, check: true })).inventories[0].deprecated).toEqual([warning]);
  for (const args of [[], ['web']])
    expect((await succeed(inventory(['list', ...args, '-n', namespace, '--check']))).stdout).toContain(
      warning,
    );
});

test.each([0, 3])('a workload that was scaled to %i says so', async (replicas) => {
  const namespace = await admin.namespace();
  const web = cluster.inventory({ namespace, name: 'web' });
  await web.apply([app('api', 'hang')]);
  await succeed(kubectl(['scale', 'deploy/api', '-n', namespace, `--replicas=${replicas}`]));
  expect((await web.list()).entries).toMatchObject([
    { state: 'drifted', message: expect.stringContaining(`scaled to ${replicas} replicas`) },
  ]);
});
