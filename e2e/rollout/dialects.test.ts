// A hook runs as the tool whose annotation it carries would run it, whatever its kind.
import { beforeAll, expect } from 'vitest';
import { messageFor, outcomes, unfinished } from '../safety/site.js';
import { admin, customKind, eventually, object, serviceAccount, type Json } from '../support/index.js';
import {
  argoKind,
  created,
  latch,
  liveOf,
  namesSent,
  noted,
  openLatch,
  server,
  settings,
  standsAtGate,
  task,
  test,
} from './app.js';

const argo = (phase: string, more: Record<string, string | number> = {}) =>
  Object.fromEntries(
    Object.entries({ hook: phase, ...more }).map(([key, value]) => [`argocd.argoproj.io/${key}`, value]),
  );

const workflows = argoKind('Workflow');
const backups = customKind({ kind: 'Backup' });
beforeAll(() => Promise.all([workflows.install(), admin.create(backups.crd)]));

test('within a wave, Argo CD goes by kind and Helm by name', async ({ site, kubelet: _ }) => {
  const migrate = (notes: object) => [task('migrate', '1', notes), noted(serviceAccount('runner'), notes)];
  await site.web.apply([settings('a'), ...migrate(argo('PreSync'))]);
  expect(namesSent(site.proxy, 'PATCH')).toEqual(['runner', 'migrate', 'a']);
  const { changes } = await site.web.apply([settings('a'), ...migrate({ 'helm.sh/hook': 'pre-upgrade' })], {
    dryRun: true,
  });
  expect(changes.map(({ name }) => name)).toEqual(['migrate', 'runner', 'a']);
});

test("Argo CD prefers its wave to Helm's weight, and Helm knows no wave", async ({ site }) => {
  const order = async (notes: object) => {
    const hooks = [
      settings('wave-last', '1', { ...notes, 'argocd.argoproj.io/sync-wave': 2, 'helm.sh/hook-weight': -1 }),
      settings('weight-only', '1', { ...notes, 'helm.sh/hook-weight': 1 }),
      settings('wave-only', '1', { ...notes, 'argocd.argoproj.io/sync-wave': -2 }),
    ];
    const { changes } = await site.web.apply([settings('a'), ...hooks], { dryRun: true });
    return changes.map(({ name }) => name);
  };
  expect(await order(argo('PreSync'))).toEqual(['wave-only', 'weight-only', 'wave-last', 'a']);
  expect(await order({ 'helm.sh/hook': 'pre-install' })).toEqual([
    'wave-last',
    'wave-only',
    'weight-only',
    'a',
  ]);
});

test("Argo CD's hooks of one wave start together, and the next wave waits for all of them", async ({
  site,
}) => {
  const [one, two] = [latch('one', argo('PreSync')), latch('two', argo('PreSync'))];
  const later = settings('later', '1', argo('PreSync', { 'sync-wave': 1 }));
  const running = site.web.apply([settings('a'), one, two, later]);
  await standsAtGate(site);
  await Promise.all([created(one, site.ns), created(two, site.ns)]);
  await openLatch('one', site.ns);
  expect(await liveOf(later, site.ns)).toBeUndefined();
  await openLatch('two', site.ns);
  await running;
  expect(namesSent(site.proxy, 'PATCH')).toEqual(['one', 'two', 'later', 'a']);
});

test("a PostSync hook waits for health without wait, and Helm's post hook does not", async ({ site }) => {
  await site
    .direct('helm')
    .apply([server('unready'), settings('post', '1', { 'helm.sh/hook': 'post-install' })]);
  const smoke = settings('smoke', '1', argo('PostSync'));
  const running = site.web.apply([latch('app'), smoke]);
  await standsAtGate(site);
  expect(await liveOf(smoke, site.ns)).toBeUndefined();
  await openLatch('app', site.ns);
  expect(outcomes(await running)).toEqual({ app: 'created', smoke: 'created' });
});

test('HookSucceeded keeps a PreSync hook until the whole sync has succeeded', async ({ site }) => {
  const runner = noted(serviceAccount('runner'), argo('PreSync', { 'hook-delete-policy': 'HookSucceeded' }));
  const smoke = latch('smoke', argo('PostSync'));
  const running = site.web.apply([settings('a'), runner, smoke]);
  await created(smoke, site.ns);
  expect(await liveOf(runner, site.ns)).toBeDefined();
  await openLatch('smoke', site.ns);
  await running;
  expect(await site.listed()).toEqual(['a', 'smoke']);
  expect(await liveOf(runner, site.ns)).toBeUndefined();

  const invalid = { ...settings('b'), immutable: 'no' };
  await unfinished(site.web.apply([invalid, runner]));
  expect(await liveOf(runner, site.ns)).toBeDefined();
  await site.web.apply([settings('b'), runner]);
  expect(await site.listed()).toEqual(['b']);
});

test("a Helm hook ignores Argo CD's delete policy", async ({ site }) => {
  const notes = { 'helm.sh/hook': 'pre-install', 'argocd.argoproj.io/hook-delete-policy': 'HookSucceeded' };
  await site.web.apply([settings('a'), settings('kept', '1', notes)]);
  expect(await site.listed()).toEqual(['a', 'kept']);
});

test.for([
  ['a Workflow', () => workflows.instance('step'), { phase: 'Succeeded' }, { phase: 'Failed' }],
  [
    'a resource with ready-when',
    () =>
      noted(backups.instance('step'), { 'ready-when': '/status/step=9', 'failed-when': '/status/step=0' }),
    { step: 9 },
    { step: 0 },
  ],
] as const)(
  'as a hook, %s runs to its end in each rollout',
  async ([, build, success, failure], { site }) => {
    const step = noted(build(), argo('PreSync'));
    const value = async () => (await liveOf(settings('a'), site.ns))?.data.key;
    let live: Json;
    const rollOut = async (key: string, status: object) => {
      const before = await value();
      const running = site.web.apply([settings('a', key), step]);
      live = await created(step, site.ns, live);
      await standsAtGate(site);
      expect(await value()).toBe(before);
      await admin.patch(live, { status }, 'status');
      return running;
    };
    await rollOut('1', success);
    expect(outcomes(await unfinished(rollOut('2', failure))).step).toBe('failed not-ready');
    expect(await value()).toBe('1');
    await rollOut('2', success);
    expect(await value()).toBe('2');
    site.proxy.reset();
    await site.web.apply([settings('a', '2'), step]);
    expect(site.proxy.writes()).toEqual([]);
  },
);

test('a pre-delete Workflow ends before a member goes', async ({ site }) => {
  const backup = noted(workflows.instance('backup'), { hook: 'pre-delete' });
  await site.web.apply([settings('a'), backup]);
  const running = site.web.delete();
  const live = await created(backup, site.ns);
  await standsAtGate(site);
  expect(await liveOf(settings('a'), site.ns)).toBeDefined();
  await admin.patch(live, { status: { phase: 'Succeeded' } }, 'status');
  await running;
  expect([await site.listed(), await liveOf(backup, site.ns)]).toEqual([undefined, undefined]);
});

test('Argo CD waits for a hook that is a workload, and we never delete it to run it again', async ({
  site,
}) => {
  const db = (tag: string) => server('db', tag, argo('PreSync'));
  const failure = await unfinished(site.web.apply([settings('a'), db('1')], { timeoutMs: 4000 }));
  expect(messageFor(failure, 'a')).toMatch(/waits for Deployment \S+db/);
  const { metadata } = await liveOf(db('1'), site.ns);
  const idle = db('2');
  idle.spec.replicas = 0;
  await site.web.apply([settings('a'), idle]);
  await site.web.apply([settings('a', '2'), idle]);
  expect((await liveOf(idle, site.ns)).metadata.uid).toBe(metadata.uid);
});

test('a claim with ready-when is waited for as a hook, and is never deleted to run again', async ({
  site,
}) => {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const claim = noted(object('v1', 'PersistentVolumeClaim', 'data', '', { spec }), {
    hook: 'pre-install,pre-upgrade',
    'ready-when': '/metadata/labels/filled=yes',
  });
  const running = site.web.apply([settings('a'), claim]);
  const live = await created(claim, site.ns);
  await standsAtGate(site);
  await admin.patch(live, { metadata: { labels: { filled: 'yes' } } });
  await running;
  await site.web.apply([settings('a', '2'), claim]);
  expect(site.proxy.seen({ method: 'DELETE' })).toEqual([]);
});

test('a hook Pod that is restarted after a crash may still succeed', async ({ site }) => {
  const spec = { restartPolicy: 'OnFailure', containers: [{ name: 'main', image: 'example.invalid/a:1' }] };
  const pod = noted(object('v1', 'Pod', 'flaky', '', { spec }), { 'helm.sh/hook': 'pre-install' });
  const said: string[] = [];
  const onEvent = (event: Json) => said.push(event.message ?? '');
  const running = site.web.apply([settings('a'), pod], { onEvent });
  const live = await created(pod, site.ns);
  const main = { name: 'main', image: 'example.invalid/a:1', imageID: '', ready: false, restartCount: 1 };
  const crashed = { ...main, state: { waiting: { reason: 'CrashLoopBackOff' } } };
  await admin.patch(live, { status: { phase: 'Running', containerStatuses: [crashed] } }, 'status');
  await eventually(() => said.some((message) => message.includes('CrashLoopBackOff')));
  await admin.patch(live, { status: { phase: 'Succeeded' } }, 'status');
  expect((await running).ok).toBe(true);
});

test("Argo CD's Force=true recreates on an immutable change, and Replace=true alone does not", async ({
  site,
}) => {
  const job = (tag: string, options: string, notes = {}) =>
    task('once', tag, { 'argocd.argoproj.io/sync-options': options, ...notes });
  await site.web.apply([job('1', 'Replace=true')]);
  for (const refused of [job('2', 'Replace=true'), job('2', 'Force=true', { recreate: 'false' })])
    expect(outcomes(await unfinished(site.web.apply([refused])))).toEqual({ once: 'failed immutable' });
  expect(outcomes(await site.web.apply([job('2', 'Force=true,Replace=true')]))).toEqual({
    once: 'created recreated',
  });
});
