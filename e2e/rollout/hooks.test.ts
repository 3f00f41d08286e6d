import { expect } from 'vitest';
import { fingerprintOf } from '../../src/inventory/member/fingerprint.js';
import { digest } from '../../src/manifest/digest.js';
import {
  admin,
  configMap,
  eventually,
  ledgerOf,
  namespaceObject,
  object,
  secret,
  serviceAccount,
  unique,
} from '../support/index.js';
import { messageFor, outcomes, unfinished } from '../safety/site.js';
import { imageOf, liveOf, namesSent, noted, server, settings, task, test } from './app.js';

const hook = (name: string, events: string, tag = '1', notes = {}, spec = {}) =>
  task(name, tag, { 'helm.sh/hook': events, ...notes }, spec);
const POLICY = 'helm.sh/hook-delete-policy';
const jobsIn = async (ns: string) =>
  (await admin.list('batch/v1', 'Job', ns)).map(({ metadata }) => metadata.name);
const hooksSecret = (ns: string) => admin.get(secret('inventory.web', ns));

test('tests, rollback hooks and delete hooks are not created by an apply', async ({ site }) => {
  const never = ['test', 'test-success', 'pre-rollback,post-rollback'].map((events, at) =>
    hook(`never-${at}`, events),
  );
  const skip = task('skip', '1', { 'argocd.argoproj.io/hook': 'Skip' });
  const { code, json } = await site.command(
    ['apply', 'web'],
    [settings('a'), hook('uninstall', 'pre-delete'), skip, ...never],
  );
  expect([code, outcomes(json)]).toEqual([0, { a: 'created' }]);
  expect(json.skipped.map(({ name, reason }) => `${name} ${reason}`)).toEqual([
    'never-0 hook',
    'never-1 hook',
    'never-2 hook',
    'skip hook',
  ]);
  expect(await jobsIn(site.ns)).toEqual([]);
});

test('hooks run around a rollout, and not around an unchanged apply or a repair', async ({
  site,
  kubelet,
}) => {
  const hooks = ['pre-install', 'post-install', 'pre-upgrade', 'post-upgrade'].map((event) =>
    hook(event, event),
  );
  const { changes } = await site.web.apply([settings('a'), ...hooks]);
  expect(kubelet.order()).toEqual(['pre-install', 'post-install']);
  expect(changes.map(({ name }) => name)).toEqual(['pre-install', 'a', 'post-install']);
  expect(namesSent(site.proxy, 'PATCH')).toEqual(['pre-install', 'a', 'post-install']);

  site.proxy.reset();
  await site.web.apply([settings('a'), ...hooks]);
  expect(site.proxy.writes()).toEqual([]);
  await admin.delete(configMap('a', site.ns));
  await site.web.apply([settings('a'), ...hooks]);
  await admin.patch(configMap('a', site.ns), { data: { key: 'by hand' } });
  await site.web.apply([settings('a'), ...hooks]);
  expect(kubelet.started).toHaveLength(2);

  for (const value of ['2', '3']) await site.web.apply([settings('a', value), ...hooks]);
  expect(kubelet.order().slice(2)).toEqual(['pre-upgrade', 'post-upgrade', 'pre-upgrade', 'post-upgrade']);
  expect(await site.listed()).toEqual(['a', 'post-install', 'post-upgrade', 'pre-install', 'pre-upgrade']);
  await site.web.apply([settings('a', '3')]);
  expect(await jobsIn(site.ns)).toEqual([]);
});

test('a failed hook stops the rollout, shows in list, and is tried again without the hooks before it', async ({
  site,
  kubelet,
}) => {
  await site.web.apply([server('api'), settings('old')]);
  const next = (tag: string) => [
    server('api', '2'),
    hook('a-backup', 'pre-upgrade'),
    hook('b-migrate', 'pre-upgrade', tag),
  ];
  const ran = () => kubelet.order().filter((name) => !name.startsWith('api'));
  for (let attempt = 0; attempt < 2; attempt++) {
    const result = await unfinished(site.web.apply(next('fail')));
    expect(outcomes(result)).toMatchObject({
      'b-migrate': 'failed not-ready',
      api: 'failed blocked',
      old: 'held apply-failed',
    });
  }
  expect(ran()).toEqual(['a-backup', 'b-migrate', 'b-migrate']);
  expect(await imageOf(server('api'), site.ns)).toBe('1');
  expect((await site.web.list()).entries.find(({ name }) => name === 'b-migrate')).toMatchObject({
    hook: 'pre-upgrade',
    error: expect.stringMatching(/exit/),
  });

  expect(outcomes(await site.web.apply(next('2')))).toMatchObject({
    'b-migrate': 'created',
    api: 'updated',
    old: 'deleted',
  });
});

test('an install that failed is still an install when it is mended', async ({ site, kubelet }) => {
  const objects = (tag: string) => [
    settings('a'),
    hook('init', 'pre-install'),
    hook('seed', 'post-install', tag),
    hook('migrate', 'pre-upgrade'),
  ];
  await unfinished(site.web.apply(objects('fail')));
  await site.web.apply(objects('2'));
  expect(kubelet.order()).toEqual(['init', 'seed', 'seed']);
});

test('delete policies are honoured, and what a hook needs lasts until the last of its event has run', async ({
  site,
  kubelet,
}) => {
  const account = noted(serviceAccount('a-account'), {
    'helm.sh/hook': 'pre-install,post-install',
    [POLICY]: 'before-hook-creation,hook-succeeded',
  });
  const needy = (name: string, event: string) => {
    const one = hook(name, event, '1', { [POLICY]: 'hook-succeeded' });
    one.spec.template.spec.serviceAccountName = 'a-account';
    return one;
  };
  const objects = [settings('a'), account, needy('before', 'pre-install'), needy('after', 'post-install')];
  await site.web.apply(objects);
  expect([kubelet.order(), await jobsIn(site.ns), await site.listed()]).toEqual([
    ['before', 'after'],
    [],
    ['a'],
  ]);
  expect(await liveOf(account, site.ns)).toBeUndefined();
  site.proxy.reset();
  await site.web.apply(objects);
  expect(site.proxy.writes()).toEqual([]);

  await unfinished(
    site.web.apply([...objects, hook('broken', 'pre-upgrade', 'fail', { [POLICY]: 'hook-failed' })]),
  );
  expect(await jobsIn(site.ns)).toEqual([]);
  expect((await site.web.list()).entries.find(({ name }) => name === 'broken')?.error).toMatch(/exit/);
});

test('a hook with a TTL of 0 runs once', async ({ site, kubelet }) => {
  const objects = [
    settings('a'),
    hook('brief', 'pre-install,pre-upgrade', '1', {}, { ttlSecondsAfterFinished: 0 }),
  ];
  for (let run = 0; run < 3; run++) await site.web.apply(objects);
  expect(kubelet.order()).toEqual(['brief']);
});

test('a hook whose image alone changes runs again, and a hook may be named like a member', async ({
  site,
  kubelet,
}) => {
  const early = settings('config', 'for the hook', {
    'helm.sh/hook': 'pre-install,pre-upgrade',
    'helm.sh/hook-weight': -1,
    [POLICY]: 'hook-succeeded',
  });
  const objects = (tag: string) => [
    settings('config', 'final'),
    early,
    hook('migrate', 'pre-install,pre-upgrade', tag),
  ];
  const seen: string[] = [];
  site.proxy.rule({
    match: { method: 'PATCH', path: '/jobs/' },
    before: async () => seen.push((await liveOf(early, site.ns)).data.key),
  });
  for (const tag of ['1', '2']) {
    await site.web.apply(objects(tag));
    expect((await liveOf(early, site.ns)).data.key).toBe('final');
  }
  expect([kubelet.order(), seen]).toEqual([
    ['migrate', 'migrate'],
    ['for the hook', 'for the hook'],
  ]);
  site.proxy.reset();
  await site.web.apply(objects('2'));
  expect(site.proxy.writes()).toEqual([]);
});

test("Argo CD's hooks run in every rollout, Sync in its wave", async ({ site, kubelet }) => {
  const argo = (name: string, phase: string, wave = 0) =>
    task(name, '1', { 'argocd.argoproj.io/hook': phase, 'argocd.argoproj.io/sync-wave': wave });
  const hooks = [
    argo('post', 'PostSync'),
    argo('sync', 'Sync', 1),
    argo('pre-late', 'PreSync', 2),
    argo('pre-soon', 'PreSync', 1),
    argo('fail', 'SyncFail'),
  ];
  for (const value of ['1', '2']) {
    site.proxy.reset();
    await site.web.apply([settings('last', value, { wave: 2 }), settings('first', value), ...hooks]);
    expect(namesSent(site.proxy, 'PATCH')).toEqual(['pre-soon', 'pre-late', 'first', 'sync', 'last', 'post']);
  }
  expect(kubelet.started).toHaveLength(8);
});

test('with wait, post hooks follow readiness, and pruning follows them', async ({ site, kubelet }) => {
  await site.web.apply([settings('old')]);
  const running = site.web.apply([server('api', 'hang'), hook('notify', 'post-upgrade')], { wait: true });
  await eventually(() => kubelet.started.length > 0);
  expect(await jobsIn(site.ns)).toEqual([]);
  let ranBeforePrune: string[] = [];
  site.proxy.rule({
    match: { method: 'DELETE', path: '/old' },
    before: () => (ranBeforePrune = kubelet.order()),
  });
  await kubelet.play(kubelet.started[0].pod, 'ok');
  await running;
  expect(ranBeforePrune).toContain('notify');
});

test('a Pod runs to its end, and a first hook gets the Namespace that it needs', async ({
  site,
  kubelet,
}) => {
  const pod = noted(object('v1', 'Pod', 'probe', '', { spec: task('x').spec.template.spec }), {
    hook: 'pre-install',
  });
  await eventually(async () => !!(await admin.get(serviceAccount('default', site.ns))));
  const team = unique('team');
  await site.web.apply([
    settings('a'),
    namespaceObject(team),
    noted(configMap('early', team), { hook: 'pre-install' }),
    pod,
  ]);
  expect(namesSent(site.proxy, 'PATCH')).toEqual([team, 'early', 'probe', 'a']);
  expect([kubelet.order(), (await liveOf(pod, site.ns)).status.phase]).toEqual([['probe'], 'Succeeded']);
});

test('install hooks never run after an adoption', async ({ site, kubelet }) => {
  await admin.create(configMap('a', site.ns));
  await site.web.apply([settings('a'), hook('init', 'pre-install'), hook('migrate', 'pre-upgrade')], {
    adopt: true,
  });
  expect(kubelet.order()).toEqual(['migrate']);
});

test("a stranger's object with the name of a later hook is refused before any write", async ({ site }) => {
  await admin.create(configMap('taken', site.ns));
  await expect(
    site.web.apply([settings('a'), settings('taken', '1', { hook: 'post-install' })]),
  ).rejects.toThrow('is not a member');
  expect(site.proxy.writes()).toEqual([]);
});

test('delete hooks run with no manifests, a failed one stops the delete, and nothing is left', async ({
  site,
  kubelet,
}) => {
  const password = noted(secret('a-login'), { hook: 'pre-delete,post-delete' });
  const objects = (tag: string) => [
    settings('a'),
    password,
    hook('backup', 'pre-delete', tag),
    hook('sweep', 'post-delete'),
  ];
  await site.web.apply(objects('fail'));
  expect(JSON.stringify(await admin.get(ledgerOf('web', site.ns)))).not.toMatch(
    /correct-horse|Y29ycmVjdC1ob3JzZQ/,
  );
  expect((await site.web.delete({ dryRun: true })).changes.map(({ name, hook }) => hook ?? name)).toEqual([
    'pre-delete',
    'pre-delete',
    'a',
    'post-delete',
    'post-delete',
  ]);

  const stopped = await unfinished(site.web.delete());
  expect(outcomes(stopped)).toMatchObject({ backup: 'failed not-ready', a: 'failed blocked' });
  expect(messageFor(stopped, 'backup')).toMatch(/exit/);

  await site.web.apply(objects('2'));
  site.proxy.reset();
  await site.web.delete();
  expect(kubelet.order()).toEqual(['backup', 'backup', 'sweep']);
  const sent = site.proxy.writes().map(({ method, path }) => `${method} ${path.split('/').at(-1)}`);
  expect(sent.filter((line) => /PATCH (backup|sweep)|DELETE a$/.test(line))).toEqual([
    'PATCH backup',
    'DELETE a',
    'PATCH sweep',
  ]);
  expect([await jobsIn(site.ns), await admin.list('v1', 'Secret', site.ns), await site.listed()]).toEqual([
    [],
    [],
    undefined,
  ]);
});

test('--no-hooks leaves them all out, and the Secret goes with the last delete hook or the ledger', async ({
  site,
}) => {
  const objects = [settings('a'), hook('init', 'pre-install'), hook('backup', 'pre-delete')];
  const { code, json } = await site.command(['apply', 'web', '--no-hooks'], objects);
  expect([code, json.skipped.length, await hooksSecret(site.ns)]).toEqual([0, 2, undefined]);

  for (const end of [
    () => site.web.apply([settings('a')]),
    () => site.command(['delete', 'web', '--no-hooks']),
  ]) {
    await site.web.apply(objects);
    expect(await hooksSecret(site.ns)).toBeDefined();
    await end();
    expect(await hooksSecret(site.ns)).toBeUndefined();
  }
  await site.web.apply([settings('a'), objects[2]]);
  await site.web.release('all');
  expect([await jobsIn(site.ns), await hooksSecret(site.ns)]).toEqual([[], undefined]);
});

test('a delete hook whose namespace is gone is skipped with a warning', async ({ site }) => {
  const backup = hook('backup', 'pre-delete');
  await site.web.apply([
    settings('a'),
    { ...backup, metadata: { ...backup.metadata, namespace: unique('gone') } },
  ]);
  const { code, stderr } = await site.command(['delete', 'web']);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/warning: .*backup.* skipped: its namespace/)]);
});

test('a ledger whose hooks are ordinary members runs no hook for the same manifests, and keeps their objects', async ({
  site,
  kubelet,
}) => {
  const objects = [
    server('api', '1', { wave: 1 }),
    hook('migrate', 'pre-install,pre-upgrade'),
    hook('smoke', 'test'),
    hook('uninstall', 'pre-delete'),
  ];
  await appliedAsMembers(site, objects);
  await eventually(() => kubelet.started.length === 4);
  const uids = () => Promise.all(objects.map(async (one) => (await liveOf(one, site.ns)).metadata.uid));
  const before = await uids();

  site.proxy.reset();
  await site.web.apply(objects);
  expect([namesSent(site.proxy, 'PATCH'), namesSent(site.proxy, 'DELETE'), await uids()]).toEqual([
    [],
    [],
    before,
  ]);
  await site.web.apply([...objects, settings('new')]);
  expect(kubelet.order().slice(4)).toEqual(['migrate']);
  await site.web.delete();
  expect([kubelet.order().slice(5), await jobsIn(site.ns)]).toEqual([['uninstall'], []]);
});

/** What a release that knew no hooks left behind: each object with its marks, and a ledger with no rollout. */
async function appliedAsMembers({ ns }, objects) {
  const entries: object[] = [];
  for (const one of objects) {
    const manifest = { ...one, metadata: { ...one.metadata, namespace: ns } };
    const [group, version] = one.apiVersion.split('/');
    const ref = {
      group,
      version,
      kind: one.kind,
      plural: `${one.kind.toLowerCase()}s`,
      namespace: ns,
      name: one.metadata.name,
    };
    const marks = { owner: `${ns}/web:${group}/${one.kind}/${ns}/${ref.name}`, digest: digest(manifest) };
    const { metadata } = await admin.apply(noted(manifest, marks), 'kube-inventory');
    entries.push({ ...ref, uid: metadata.uid, fingerprint: fingerprintOf(metadata) });
  }
  const data = { format: '1', entries: entries.map((entry) => JSON.stringify(entry)).join('\n') };
  await admin.create(
    configMap('inventory.web', ns, { metadata: { labels: { 'kube-inventory.dev/ledger': 'true' } }, data }),
  );
}

test('from one hook to the next the members are not read again, and after the last they are', async ({
  site,
  kubelet: _,
}) => {
  const members = (key: string) =>
    Array.from({ length: 40 }, (_, at) => settings(`m-${at}`, at === 0 ? key : '1'));
  const hooks = Array.from({ length: 20 }, (_, at) =>
    hook(`h-${at}`, at < 10 ? 'pre-upgrade' : 'post-upgrade'),
  );
  await site.web.apply(members('1'));
  site.proxy.reset();
  // As a hook does that deletes a member to have it made anew.
  site.proxy.rule({
    match: { write: true, path: '/jobs/h-5' },
    nth: 1,
    before: () => admin.delete(configMap('m-7', site.ns)),
  });
  const result = await site.web.apply([...members('2'), ...hooks]);
  expect(outcomes(result)).toMatchObject({ 'm-0': 'updated', 'm-7': 'created missing', 'h-19': 'created' });
  expect(site.proxy.seen({ method: 'GET', path: /\/configmaps$/ }).length).toBeLessThanOrEqual(5);
});
