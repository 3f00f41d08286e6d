import { expect } from 'vitest';
import { InputError } from '../../src/index.js';
import {
  admin,
  configMap,
  customKind,
  eventually,
  namespaceObject,
  object,
  service,
  unique,
} from '../support/index.js';
import {
  messageFor,
  noFinalizer,
  noMarks,
  outcomes,
  settled,
  unfinished,
  withFinalizer,
} from '../safety/site.js';
import {
  imageOf,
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

const shop = (version: string, migration: string = version) => [
  server('api', version, { 'depends-on': 'job/migrate' }),
  task('migrate', migration, { 'depends-on': 'deploy/db', recreate: 'true' }),
  server('db'),
  settings(`settings-${version}`),
];

test('a failed migration leaves the old version running and unpruned, and the fixed one rolls out', async ({
  site,
  kubelet,
}) => {
  await site.web.apply(shop('1'), { wait: true });
  expect(kubelet.order().map((name) => name.split('-')[0])).toEqual(['db', 'migrate', 'api']);

  const result = await unfinished(site.web.apply(shop('2', 'fail')));
  expect(outcomes(result)).toEqual({
    'settings-2': 'created',
    db: 'unchanged',
    migrate: 'failed not-ready',
    api: 'failed blocked',
    'settings-1': 'held apply-failed',
  });
  expect(await imageOf(server('api'), site.ns)).toBe('1');
  const { entries, lastRun } = await site.web.list();
  expect(lastRun?.ok).toBe(false);
  expect(entries.find(({ name }) => name === 'migrate')).toMatchObject({
    health: 'failed',
    healthMessage: expect.stringMatching(/exit/),
  });

  expect(outcomes(await site.web.apply(shop('2')))).toMatchObject({
    migrate: 'created recreated',
    api: 'updated',
    'settings-1': 'deleted',
  });
  site.proxy.reset();
  await site.web.apply(shop('2'));
  expect(site.proxy.writes()).toEqual([]);
  // The ledger and each member. Discovery is cached.
  expect(site.proxy.requests).toHaveLength(5);
});

test.for([
  ['wave', { wave: 1 }],
  ["Argo CD's wave", { 'argocd.argoproj.io/sync-wave': 1 }],
  ['depends-on', { 'depends-on': 'cm/first' }],
  ["kpt's depends-on", { 'config.kubernetes.io/depends-on': '/namespaces/NS/ConfigMap/first' }],
] as const)(
  'an object behind a %s is written once the gate opens, and nobody holds the lock meanwhile',
  async ([, notes], { site }) => {
    const said: string[] = [];
    const second = settings('second', '1', JSON.parse(JSON.stringify(notes).replace('NS', site.ns)));
    const running = site.web.apply([second, latch('first')], {
      onEvent: (event) => void (event.type === 'waiting' && said.push(event.message)),
    });
    await eventually(() => expect(said.join()).toMatch(/first.*\/data\/open/));
    expect([await liveOf(second, site.ns), await site.isLocked()]).toEqual([undefined, false]);
    expect((await site.web.list()).lastRun).toMatchObject({
      ok: false,
      waiting: true,
      message: expect.stringContaining('first'),
    });

    await openLatch('first', site.ns);
    expect(outcomes(await running)).toEqual({ first: 'created', second: 'created' });
    expect((await site.web.list({ history: true })).history).toMatchObject([
      { verb: 'apply', ok: true, user: 'admin', counts: { created: 2 } },
    ]);
  },
);

test('what depends on something ready does not wait for the rest', async ({ site }) => {
  const objects = [
    latch('a'),
    latch('b'),
    settings('after-a', '1', { 'depends-on': 'cm/a' }),
    settings('after-b', '1', { 'depends-on': 'cm/b' }),
  ];
  const running = site.web.apply(objects);
  await standsAtGate(site);
  await openLatch('b', site.ns);
  await eventually(async () => !!(await liveOf(objects[3], site.ns)));
  expect(await liveOf(objects[2], site.ns)).toBeUndefined();
  await openLatch('a', site.ns);
  expect((await running).ok).toBe(true);
});

test('behind a closed gate drift is repaired, and a changed manifest is not applied, even where its object is missing', async ({
  site,
}) => {
  const later = (version: string) => [
    settings('edited', '1', { wave: 1 }),
    settings('deleted', '1', { wave: 1 }),
    noted(service('changed', '', { metadata: { labels: { version } } }), { wave: 1 }),
  ];
  await site.web.apply([settings('first'), ...later('1')]);
  await admin.patch(configMap('edited', site.ns), { data: { key: 'by hand' } });
  await admin.delete(configMap('deleted', site.ns));
  await admin.delete(service('changed', site.ns));

  const broken = settings('first', '2', { 'failed-when': '/data/key=2' });
  expect(outcomes(await unfinished(site.web.apply([broken, ...later('2')])))).toEqual({
    first: 'failed not-ready',
    edited: 'updated drifted',
    deleted: 'created missing',
    changed: 'failed blocked',
  });
  expect(await admin.get(service('changed', site.ns))).toBeUndefined();
});

test('an unchanged apply waits for nothing, although an earlier wave is no longer ready', async ({
  site,
}) => {
  const objects = [latch('first'), settings('second', '1', { wave: 1 })];
  await site.web.apply([objects[0]]);
  await openLatch('first', site.ns);
  await site.web.apply(objects);
  await admin.patch(configMap('first', site.ns), { data: { open: 'no' } });
  site.proxy.reset();
  expect(outcomes(await site.web.apply(objects))).toEqual({ first: 'unchanged', second: 'unchanged' });
  expect(site.proxy.writes()).toEqual([]);
});

test('at its timeout the command fails with what it waited for, and the ledger says so', async ({ site }) => {
  const { code, json, stderr } = await site.command(
    ['apply', 'web', '--timeout=10s'],
    [latch('first'), settings('second', '1', { wave: 1 })],
  );
  expect([code, outcomes(json)]).toEqual([1, { first: 'failed not-ready', second: 'failed blocked' }]);
  expect(stderr).toMatch(/waiting: ConfigMap \S+first/);
  const { lastRun, entries } = await site.web.list();
  expect(lastRun).toEqual({
    verb: 'apply',
    ok: false,
    at: expect.any(String),
    message: expect.stringContaining('first'),
  });
  expect(entries[0].error).toContain('/data/open');
});

test.for([
  [
    /cycle: ConfigMap \S+a → ConfigMap \S+b → ConfigMap \S+a/,
    { 'depends-on': 'cm/b' },
    { 'depends-on': 'configmap/a' },
  ],
  [/cycle: .*wave 1 waits for wave 0/, { 'depends-on': 'cm/b' }, { wave: 1 }],
  [/ConfigMap \S+a: .*names "job\/b"/, { 'depends-on': 'job/b' }, {}],
  [/ConfigMap \S+a: .*wave must be a whole number/, { wave: '1.5' }, {}],
  [/ConfigMap \S+a: .*hook has "pre-instal"/, { hook: 'pre-instal' }, {}],
  [/ConfigMap \S+a: .*ready-when/, { 'ready-when': 'soon' }, {}],
] as const)('%s is refused before any write', async ([message, a, b], { site }) => {
  const error = await site.web.apply([settings('a', '1', a), settings('b', '1', b)]).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
  expect(site.proxy.writes()).toEqual([]);
});

test("under another tool's annotation, a name outside the input is a warning", async ({ site }) => {
  const { code, stderr } = await site.command(
    ['apply', 'web'],
    [settings('a', '1', { 'config.kubernetes.io/depends-on': 'apps/namespaces/x/Deployment/y' })],
  );
  expect([code, stderr]).toEqual([0, expect.stringMatching(/warning: .*Deployment\/y.*not in the input/)]);
});

test('a Namespace goes as early as the first object that needs it, and is deleted after it', async ({
  site,
}) => {
  const team = unique('team');
  await site.web.apply([
    noted(configMap('inside', team), { wave: -1 }),
    namespaceObject(team),
    settings('other'),
  ]);
  expect(namesSent(site.proxy, 'PATCH')).toEqual([team, 'inside', 'other']);
  await site.web.delete();
  expect(namesSent(site.proxy, 'DELETE')).toEqual(['other', 'inside', team]);
});

test.for(['Namespaced', 'Cluster'])(
  'an object whose %s kind a controller defines is applied once that is served',
  async (scope, { site }) => {
    const { crd, instance } = customKind({ scope });
    const rule = instance('rule');
    await expect(site.web.apply([settings('template'), rule])).rejects.toThrow(
      /serves no kind Widget.*depends-on/,
    );

    const objects = [settings('template'), noted(rule, { 'depends-on': 'cm/template' })];
    expect(outcomes(await site.web.diff(objects))).toEqual({ template: 'created', rule: 'created' });
    const running = site.web.apply(objects);
    await standsAtGate(site);
    await admin.create(crd);
    expect(outcomes(await running)).toEqual({ template: 'created', rule: 'created' });
    expect(await site.listed()).toEqual(['rule', 'template']);
  },
);

test('a delete runs the order backwards with no manifests and no annotations, each gone before the next', async ({
  site,
}) => {
  const held = noted(configMap('c', '', withFinalizer), { 'depends-on': 'deploy/b' });
  const zero = noted(
    { ...server('b'), spec: { ...server('b').spec, replicas: 0 } },
    { 'depends-on': 'cm/a' },
  );
  const objects = [
    settings('a'),
    zero,
    held,
    settings('d', '1', { wave: 1 }),
    settings('first', '1', { wave: -3 }),
  ];
  await site.web.apply(objects);
  for (const one of objects) await admin.patch(await liveOf(one, site.ns), noMarks);

  const deleting = site.web.delete();
  await eventually(async () => !!(await liveOf(held, site.ns)).metadata.deletionTimestamp);
  expect(namesSent(site.proxy, 'DELETE')).toEqual(['d', 'c']);
  await admin.patch(configMap('c', site.ns), noFinalizer);
  await deleting;
  expect(namesSent(site.proxy, 'DELETE')).toEqual(['d', 'c', 'b', 'a', 'first']);
});

test('what a member depends on is not touched while that member refuses its DELETE', async ({ site }) => {
  await site.web.apply([settings('base'), settings('top', '1', { 'depends-on': 'cm/base' })]);
  site.proxy.rule({ match: { method: 'DELETE', path: '/top' }, respond: { status: 403 } });
  expect(outcomes(await unfinished(site.web.delete()))).toEqual({
    top: 'failed forbidden',
    base: 'failed blocked',
  });
});

test('a dry run shows the order and the hooks, and writes nothing', async ({ site }) => {
  const objects = [
    task('notify', '1', { hook: 'post-install' }),
    settings('late', '1', { wave: 2 }),
    settings('middle', '1', { 'depends-on': 'cm/early' }),
    settings('early'),
    task('prepare', '1', { hook: 'pre-install' }),
    task('upgrade', '1', { hook: 'pre-upgrade' }),
  ];
  for (const { changes } of [await site.web.apply(objects, { dryRun: true }), await site.web.diff(objects)]) {
    expect(changes.map(({ name, hook, wave, dependsOn }) => [name, hook ?? wave ?? dependsOn])).toEqual([
      ['prepare', 'pre-install'],
      ['early', undefined],
      ['middle', [`ConfigMap ${site.ns}/early`]],
      ['late', 2],
      ['notify', 'post-install'],
    ]);
  }
  expect(site.proxy.writes()).toEqual([]);
});

test('a renamed Service with a fixed nodePort names --prune-first, which gets it through', async ({
  site,
}) => {
  const exposed = (name: string, nodePort?: number) =>
    object('v1', 'Service', name, site.ns, { spec: { type: 'NodePort', ports: [{ port: 80, nodePort }] } });
  await site.web.apply([exposed('old')]);
  const next = exposed('new', (await admin.get(exposed('old'))).spec.ports[0].nodePort);

  const stuck = await site.command(['apply', 'web'], [next]);
  expect(stuck.code).toBe(1);
  expect(messageFor(stuck.json, 'new')).toMatch(/Service \S+old.*--prune-first/);
  const { code, json } = await site.command(['apply', 'web', '--prune-first'], [next]);
  expect([code, outcomes(json)]).toEqual([0, { old: 'deleted', new: 'created' }]);
});

test('ConfigMaps are renamed under a full quota with pruneFirst', async ({ site }) => {
  await site.web.apply([settings('old')]);
  await eventually(async () => !!(await admin.get(configMap('kube-root-ca.crt', site.ns))));
  const quota = await admin.create(
    object('v1', 'ResourceQuota', 'full', site.ns, { spec: { hard: { configmaps: '3' } } }),
  );
  const used = async () => (await admin.get(quota)).status?.used?.configmaps;
  await eventually(async () => (await used()) === '3');

  expect(messageFor(await unfinished(site.web.apply([settings('new')])), 'new')).toMatch(
    /exceeded quota.*ConfigMap \S+old.*pruneFirst: true/,
  );
  expect(outcomes(await settled(site.web.apply([settings('new')], { pruneFirst: true })))).toEqual({
    old: 'deleted',
    new: 'created',
  });
});

test('--max-prune refuses, before any write, a run that would delete more', async ({ site }) => {
  await site.web.apply(['a', 'b', 'c'].map((name) => settings(name)));
  site.proxy.reset();
  const refused = await site.command(['apply', 'web', '--max-prune=1'], [settings('a', '2')]);
  expect([refused.code, refused.stderr]).toEqual([
    2,
    expect.stringMatching(/delete 2 .*limit is 1: .*\/b.*\/c.*--max-prune 2/),
  ]);
  expect(site.proxy.writes()).toEqual([]);
  expect((await site.command(['apply', 'web', '--max-prune=2'], [settings('a')])).code).toBe(0);
});
