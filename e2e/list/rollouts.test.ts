import { afterAll, expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import {
  admin,
  configMap,
  deployment,
  eventually,
  inventory,
  job,
  manifestFile,
  plane,
  serviceAccount,
  succeed,
  type Json,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { TERMINATION_MESSAGE } from '../support/pod-status.js';

const cleanups: (() => unknown)[] = [];
afterAll(() => Promise.all(cleanups.map((cleanup) => cleanup())));

async function site() {
  const namespace = await admin.namespace();
  cleanups.push((await startKubelet(plane, { namespace })).stop);
  const web = (verb: string, ...flags: string[]) => inventory([verb, 'web', '-n', namespace, ...flags]);
  const apply = (objects: Json[], ...flags: string[]) => web('apply', '-f', manifestFile(objects), ...flags);
  const entries = async () => {
    const { json } = await succeed(web('list', '-o', 'json'));
    return Object.fromEntries(json.entries.map((entry) => [entry.name, entry]));
  };
  return { namespace, web, apply, entries };
}

const annotated = (annotations: Record<string, string>) => ({ metadata: { annotations } });

function task(name: string, tag: string, annotations = {}, spec = {}) {
  const made = job(name, '', { ...annotated(annotations), spec: { backoffLimit: 0, ...spec } });
  made.spec.template.spec.containers[0].image = `example.invalid/app:${tag}`;
  return made;
}

test.concurrent('list names the failed Job that closes a gate, and what waits behind it', async () => {
  const { namespace, web, apply, entries } = await site();
  const after = annotated({ 'kube-inventory.dev/depends-on': 'job/migrate' });
  const late = configMap('late', '', annotated({ 'kube-inventory.dev/wave': '1' }));
  await succeed(apply([deployment('api')]));
  const objects = [task('migrate', 'fail'), deployment('api', '', { ...after, spec: { replicas: 1 } }), late];

  const { stdout: diff } = await web('diff', '-f', manifestFile(objects));
  expect(diff).toContain(`Deployment ${namespace}/api updated (after Job ${namespace}/migrate)`);
  expect(diff).toContain(`ConfigMap ${namespace}/late created (wave 1)`);
  expect((await apply(objects)).code).toBe(1);

  const waits = expect.stringContaining(`waits for Job ${namespace}/migrate`);
  expect(await entries()).toMatchObject({
    migrate: { health: 'failed', healthMessage: expect.stringContaining(TERMINATION_MESSAGE) },
    api: {
      state: 'present',
      health: 'ready',
      outdated: true,
      dependsOn: [`Job ${namespace}/migrate`],
      message: waits,
    },
    late: {
      state: 'pending',
      health: 'waiting',
      wave: 1,
      message: expect.stringMatching(/not created yet: it waits for/),
    },
  });
  const { stdout } = await web('list');
  expect(stdout).toMatch(/READY +WAVE[^]*late +pending +waiting +1 /);
  expect(stdout.split(TERMINATION_MESSAGE)).toHaveLength(2);
});

test.concurrent(
  'a failed hook is named with its cause, also once it is deleted, and a spent one is not listed',
  async () => {
    const { namespace, web, apply, entries } = await site();
    const policy = {
      'helm.sh/hook': 'pre-install',
      'helm.sh/hook-delete-policy': 'hook-failed,hook-succeeded',
    };
    expect((await apply([task('prepare', 'fail', policy), configMap('settings')])).code).toBe(1);
    await admin.gone(job('prepare', namespace));

    const healthMessage = expect.stringContaining(TERMINATION_MESSAGE);
    expect((await entries()).prepare).toMatchObject({ hook: 'pre-install', health: 'failed', healthMessage });
    const { stdout } = await web('list');
    expect(stdout).toMatch(
      /HOOK[^]*^Job \S+prepare \(pre-install hook\): .*exit code 1.*\n {2}Next: fix the cause/m,
    );

    await succeed(apply([task('prepare', '1', policy), configMap('settings')]));
    expect(Object.keys(await entries())).toEqual(['settings']);
    await succeed(web('list', '--check'));
  },
);

test.concurrent('a Job that its TTL removed after it completed is ready, and passes --check', async () => {
  const { namespace, web, apply, entries } = await site();
  await succeed(apply([task('seed', '1', {}, { ttlSecondsAfterFinished: 0 })], '--wait'));
  await eventually(async () => (await admin.list('batch/v1', 'Job', namespace)).length === 0);

  expect((await entries()).seed).toMatchObject({ state: 'completed', health: 'ready' });
  expect((await succeed(web('list', '--check'))).stdout).not.toContain('Next:');
});

test.concurrent('list learns how a Job ended although no run saw it before its TTL removed it', async () => {
  const { namespace, apply, entries } = await site();
  const ttl = { ttlSecondsAfterFinished: 0 };
  await succeed(apply([task('good', '1', {}, ttl), task('bad', 'fail', {}, ttl)]));
  await eventually(async () => (await admin.list('batch/v1', 'Job', namespace)).length === 0);

  expect(await entries()).toMatchObject({
    good: { state: 'completed', health: 'ready' },
    bad: { state: 'missing', health: 'failed', message: expect.stringContaining('BackoffLimitExceeded') },
  });
});

test.concurrent("an operator's run that stands at a gate is waiting, not failed", async () => {
  const { namespace } = await site();
  const late = configMap('late', namespace, annotated({ 'kube-inventory.dev/wave': '1' }));
  const slow = task('slow', 'hang');
  slow.metadata.namespace = namespace;
  const reconcile = createReconciler(connect(plane.kubeConfig), {
    ledgerNamespace: namespace,
    render: async () => [slow, late],
  });
  await reconcile(await admin.create(serviceAccount('tenant', namespace)));

  const { stdout } = await succeed(inventory(['list', '--owner', 'sa/tenant', '-n', namespace]));
  expect(stdout).toContain(`it is not created yet: it waits for Job ${namespace}/slow in wave 0`);
  expect(stdout).toMatch(/Last run: apply waiting .*slow/);
  expect(stdout).not.toContain('failed');
});

test.concurrent('--history gives the runs that wrote, the latest first', async () => {
  const { web, apply } = await site();
  await succeed(apply([configMap('a'), configMap('b')], '--revision', '3f2a'));
  await succeed(apply([configMap('c')]));
  await succeed(apply([configMap('c')]));

  const run = { at: expect.any(String), verb: 'apply', ok: true, user: 'admin' };
  expect((await succeed(web('list', '--history', '-o', 'json'))).json).toEqual({
    history: [
      { ...run, counts: { created: 1, deleted: 2 } },
      { ...run, revision: '3f2a', counts: { created: 2 } },
    ],
  });
  expect((await web('list', '--history')).stdout).toMatch(/apply +ok +admin +3f2a +2 created\n$/);
});
