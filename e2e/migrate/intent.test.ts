// Each row of the table in docs/guides/migrate.md: adopt, retire, apply and delete.
import { loadAll } from 'js-yaml';
import { beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { startKubelet } from '../support/kubelet.js';
import { fluxProgram } from '../support/tools.js';
import { outcomes } from './legacy/checks.js';
import { helmIn } from './legacy/helm.js';
import { listedAs, markedBy, recordCrds, tools } from './legacy/records.js';
import {
  admin,
  configMap,
  eventually,
  inventory,
  job,
  ledgerOf,
  manifestFile,
  object,
  plane,
  serviceAccount,
  startProxy,
  succeed,
  testProxy,
  type Json,
} from '../support/index.js';

const cluster = connect(plane.kubeConfig);
const FLUX = 'kustomize.toolkit.fluxcd.io/';
const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
type Tool = keyof typeof tools;

beforeAll(async () => {
  const { stdout } = await succeed(
    plane.run(fluxProgram(), ['install', '--export', '--components=kustomize-controller']),
  );
  const real = (loadAll(stdout) as Json[]).filter((each) => each?.kind === 'CustomResourceDefinition');
  const built = recordCrds.filter(({ spec }) => spec.names.kind !== 'Kustomization');
  expect(real.map(({ spec }) => spec.names.kind)).toEqual(['Kustomization']);
  // `ignore` came with Flux 2.9.
  const { spec } = real[0].spec.versions[0].schema.openAPIV3Schema.properties;
  spec.properties.ignore ??= { 'x-kubernetes-preserve-unknown-fields': true };
  for (const crd of [...real, ...built]) if (!(await admin.get(crd))) await admin.create(crd);
}, 300_000);

const note = (key: string, value: string) => ({ annotations: { [key]: value } });
const filled = (name: string, ns: string, key: string, metadata: Json = {}) =>
  configMap(name, ns, { data: { key }, metadata });
const valueOf = async (name: string, ns: string) => (await admin.get(configMap(name, ns)))?.data.key;

/** The tool's members `dropped` and `stays`, and its record with `settings` merged in. */
async function install(name: Tool, { marker = {}, settings = {} }: Json) {
  const ns = await admin.namespace();
  const tool = tools[name];
  const members = ['dropped', 'stays'].map((each) => markedBy(tool, ns, filled(each, ns, 'live')));
  for (const { metadata } of members)
    for (const field of Object.keys(marker)) metadata[field] = { ...metadata[field], ...marker[field] };
  for (const member of members) await admin.apply(member, tool.manager);
  const record = tool.record(ns, members.map(listedAs));
  await admin.create(record);
  if (name === 'flux') await admin.patch(record, { status: record.status }, 'status');
  await admin.patch(record, typeof settings === 'function' ? settings(record) : settings);
  return { ns, record };
}

/** What was done to the members by manifests that have no marker, and what was said before the first write. */
async function migrate(ns: string, from: string) {
  const proxy = await startProxy(plane);
  const watched = connect(proxy.kubeConfig).inventory({ namespace: ns, name: 'web' });
  let said = '';
  const onEvent = (event: Json) => {
    if (event.type === 'warning' && proxy.writes().length === 0) said += `${event.message}\n`;
  };
  const { retirement } = await watched.adopt({ from }, { retire: true, onEvent }).finally(proxy.close);
  expect(retirement?.done).toBe(true);

  const web = cluster.inventory({ namespace: ns, name: 'web' });
  await web.apply([filled('dropped', ns, 'first'), filled('stays', ns, 'first')]);
  await web.apply([filled('stays', ns, 'second')]);
  const done = [
    ...((await valueOf('stays', ns)) === 'live' ? [] : ['update']),
    ...((await valueOf('dropped', ns)) ? [] : ['prune']),
  ];
  await web.delete();
  if (!(await valueOf('stays', ns))) done.push('delete');
  return { done: done.join(' '), said };
}

const ALL = 'update prune delete';

test.concurrent.each<[Tool, string, string, string]>([
  ['flux', `${FLUX}ssa`, 'Merge', ALL],
  ['flux', `${FLUX}prune`, 'disabled', 'update'],
  ['flux', `${FLUX}ssa`, 'IfNotPresent', 'prune delete'],
  ['flux', `${FLUX}ssa`, 'Ignore', ''],
  ['flux', `${FLUX}reconcile`, 'disabled', ''],
  ['argocd', SYNC_OPTIONS, 'Validate=false, Prune=false', 'update delete'],
  ['argocd', SYNC_OPTIONS, 'Prune=confirm', 'update delete'],
  ['argocd', SYNC_OPTIONS, 'Delete=false', 'update prune'],
  ['argocd', SYNC_OPTIONS, 'Delete=confirm', 'update prune'],
  ['kapp', 'kapp.k14s.io/delete-strategy', 'orphan', 'update'],
  ['kapp', 'kapp.k14s.io/update-strategy', 'skip', 'prune delete'],
  ['kapp', 'kapp.k14s.io/noop', '', ''],
  ['kapp', 'kapp.k14s.io/exists', '', ''],
  ['cli-utils', 'cli-utils.sigs.k8s.io/on-remove', 'keep', 'update'],
  ['kpt', 'client.lifecycle.config.k8s.io/deletion', 'detach', 'update'],
  ['kpt', 'client.lifecycle.config.k8s.io/mutation', 'ignore', 'prune delete'],
  ['cli-utils', 'action.timoni.sh/prune', 'disabled', 'update'],
  ['cli-utils', 'action.timoni.sh/one-off', 'enabled', 'prune delete'],
])('from %s, an object with %s: %j allows only %j', async (tool, key, value, allowed) => {
  const { ns } = await install(tool, { marker: note(key, value) });
  const { done, said } = await migrate(ns, `${tool}:old`);
  expect(done).toBe(allowed);
  expect(said.includes(key)).toBe(!allowed.includes('update'));
});

test("Flux's markers count as labels too", async () => {
  const { ns } = await install('flux', { marker: { labels: { [`${FLUX}prune`]: 'disabled' } } });
  expect((await migrate(ns, 'flux:old')).done).toBe('update');
});

const syncPolicy = (policy: Json) => ({ spec: { syncPolicy: policy } });
const syncOptions = (...options: string[]) => syncPolicy({ syncOptions: options });
const finalizer = (name: string) => `${name}-finalizer.argocd.argoproj.io`;
const leftItsSource = ({ status }: Json) => ({
  status: { resources: [{ ...status.resources[0], requiresPruning: true }, status.resources[1]] },
});
const ignoreDifferences = [{ kind: 'ConfigMap', jsonPointers: ['/data/key'] }];

test.concurrent.each<[Tool, string, Json, string]>([
  ['flux', 'prune: false', { spec: { prune: false } }, 'update'],
  ['flux', 'prune: false', { spec: { prune: false, deletionPolicy: 'Delete' } }, 'update delete'],
  ['flux', 'deletionPolicy: Orphan', { spec: { deletionPolicy: 'Orphan' } }, 'update prune'],
  ['flux', '/data/key of any kind', { spec: { ignore: [{ paths: ['/data/key'] }] } }, ALL],
  ['flux', 'suspend: true', { spec: { suspend: true } }, ALL],
  ['argocd', 'Prune=false', syncOptions('Prune=false'), 'update delete'],
  ['argocd', 'Delete=false', syncOptions('Delete=false'), 'update prune'],
  ['argocd', 'Delete=confirm', syncOptions('Prune=confirm', 'Delete=confirm'), 'update'],
  ['argocd', 'automated.prune: false', syncPolicy({ automated: { prune: false } }), 'update delete'],
  ['argocd', 'requiresPruning', leftItsSource, 'update delete'],
  ['argocd', 'no automated.prune', syncPolicy(null), ALL],
  ['argocd', 'no resources-finalizer', { metadata: { finalizers: [] } }, ALL],
  ['argocd', 'PrunePropagationPolicy=orphan', syncOptions('PrunePropagationPolicy=orphan'), ALL],
  ['argocd', '/data/key of ConfigMap', { spec: { ignoreDifferences } }, ALL],
  ['argocd', 'skip-reconcile', { metadata: note('argocd.argoproj.io/skip-reconcile', 'true') }, ALL],
  ['argocd', 'PostDelete', { metadata: { finalizers: ['resources', 'post-delete'].map(finalizer) } }, ALL],
  ['eunomia', 'resourceDeletionMode: Retain', { spec: { resourceDeletionMode: 'Retain' } }, 'update prune'],
  ['eunomia', 'resourceDeletionMode: None', { spec: { resourceDeletionMode: 'None' } }, 'update'],
  [
    'eunomia',
    'resourceHandlingMode: Replace',
    { spec: { resourceHandlingMode: 'Replace' } },
    'update delete',
  ],
  ['eunomia', 'resourceHandlingMode: Create', { spec: { resourceHandlingMode: 'Create' } }, 'delete'],
  ['eunomia', 'resourceHandlingMode: None', { spec: { resourceHandlingMode: 'None' } }, ''],
])('from %s, %j is named before the first write (%#)', async (tool, words, settings, allowed) => {
  const { ns } = await install(tool, { settings });
  expect(await migrate(ns, `${tool}:old`)).toEqual({ done: allowed, said: expect.stringContaining(words) });
});

test.concurrent.each(Object.keys(tools) as Tool[])(
  'a record of %s that forbids nothing adds nothing',
  async (tool) => {
    const { ns } = await install(tool, {});
    expect(await migrate(ns, `${tool}:old`)).toEqual({ done: ALL, said: '' });
  },
);

test("a kapp config's rebase rules are named", async () => {
  const { ns } = await install('kapp', { marker: { labels: { 'kapp.k14s.io/config': '' } } });
  expect(await migrate(ns, 'kapp:old')).toEqual({ done: ALL, said: expect.stringContaining('rebaseRules') });
});

test.concurrent.each([
  ['Prune=true', ALL],
  ['Delete=false', 'update'],
])("an object's own %s is weighed against its Application's Prune=false", async (own, allowed) => {
  const settings = syncOptions('Prune=false');
  const { ns } = await install('argocd', { marker: note(SYNC_OPTIONS, own), settings });
  expect((await migrate(ns, 'argocd:old')).done).toBe(allowed);
});

test('a setting reaches members that were adopted by name before', async () => {
  const { ns } = await install('flux', { settings: { spec: { prune: false } } });
  await cluster.inventory({ namespace: ns, name: 'web' }).adopt({ names: ['cm/dropped', 'cm/stays'] });
  expect((await migrate(ns, 'flux:old')).done).toBe('update');
});

test('a setting that comes during the adoption stops the retirement', async () => {
  const { ns, record } = await install('flux', {});
  const proxy = await testProxy();
  proxy.rule({
    match: { write: true },
    nth: 1,
    before: () => admin.patch(record, { spec: { prune: false } }),
  });
  const web = connect(proxy.kubeConfig).inventory({ namespace: ns, name: 'web' });
  await expect(web.adopt({ from: 'flux:old' }, { retire: true })).rejects.toThrow('have changed');
  expect((await migrate(ns, 'flux:old')).done).toBe('update');
});

test('after a kill at any write, no member lacks what its record forbade', async () => {
  for (let nth = 1, killed = true; killed; nth++) {
    const { ns } = await install('flux', { settings: { spec: { prune: false } } });
    const proxy = await testProxy();
    proxy.rule({ match: { write: true }, nth, after: () => running.kill(), fault: 'lose-reply' });
    const flags = ['--from', 'flux:old', '--retire', '--lock-ttl', '1s'];
    const running = proxy.inventory(['adopt', 'web', '-n', ns, ...flags]);
    killed = (await running).signal !== null;
    await cluster.inventory({ namespace: ns, name: 'web' }).delete();
    expect([await valueOf('dropped', ns), await valueOf('stays', ns)]).toEqual(['live', 'live']);
  }
});

test('a token that was filled in since IfNotPresent is no drift, and only the manifest can ask to replace it', async () => {
  const marker = note(`${FLUX}ssa`, 'IfNotPresent');
  const { ns } = await install('flux', { marker });
  await admin.patch(configMap('stays', ns), { data: { key: 'token' } });
  const web = cluster.inventory({ namespace: ns, name: 'web' });
  await web.adopt({ from: 'flux:old' }, { retire: true });
  const manifests = [filled('stays', ns, 'placeholder', marker), filled('new', ns, 'placeholder', marker)];

  const { changes } = await web.apply(manifests);
  await admin.patch(configMap('new', ns), { data: { key: 'token' } });
  await web.apply(manifests, { full: true });

  expect(changes.find(({ name }) => name === 'stays')?.message).toContain('ssa: IfNotPresent');
  expect([await valueOf('stays', ns), await valueOf('new', ns)]).toEqual(['token', 'token']);
  await succeed(inventory(['diff', 'web', '-n', ns, '-f', manifestFile(manifests)]));
  await succeed(inventory(['list', 'web', '-n', ns, '--check']));
  await web.apply([
    filled('stays', ns, 'a', note('kube-inventory.dev/create-only', 'false')),
    filled('new', ns, 'b'),
  ]);
  expect([await valueOf('stays', ns), await valueOf('new', ns)]).toEqual(['a', 'b']);
});

test('a marker that only the manifest has is honoured by apply --adopt and by the delete', async () => {
  const { ns } = await install('flux', {});
  const web = cluster.inventory({ namespace: ns, name: 'web' });
  await web.apply([filled('stays', ns, 'placeholder', note(`${FLUX}ssa`, 'Ignore'))], { adopt: true });
  await web.delete();
  expect(await valueOf('stays', ns)).toBe('live');
});

test('a keep marker that our manifests have had goes when they drop it', async () => {
  const marker = note(`${FLUX}prune`, 'disabled');
  const { ns } = await install('flux', { marker });
  const web = cluster.inventory({ namespace: ns, name: 'web' });
  await web.adopt({ from: 'flux:old' }, { retire: true });
  await web.apply([filled('stays', ns, 'first', marker)]);
  await web.apply([filled('stays', ns, 'first')]);
  expect(outcomes(await web.delete())).toEqual({ 'ConfigMap/stays': 'deleted' });
});

test("an object whose manifest has Argo CD's hook Skip is neither updated nor pruned", async () => {
  const { ns } = await install('argocd', {});
  const web = cluster.inventory({ namespace: ns, name: 'web' });
  await web.adopt({ from: 'argocd:old' }, { retire: true });
  await web.apply([
    filled('stays', ns, 'first'),
    filled('dropped', ns, 'first', note('argocd.argoproj.io/hook', 'Skip')),
  ]);
  expect(await valueOf('dropped', ns)).toBe('live');
  await web.delete();
  expect(await valueOf('dropped', ns)).toBeUndefined();
});

describe.concurrent.each([3, 4] as const)('Helm %i', (major) => {
  const POLICY = 'helm.sh/resource-policy';
  const hook = (events: string) => ({ metadata: note('helm.sh/hook', events) });

  async function release(metadata: Json, ...hooks: Json[]) {
    const ns = await admin.namespace();
    const members = ['dropped', 'stays'].map((name) => filled(name, '', 'live', metadata));
    await succeed(helmIn(plane, major, ns).upgrade([...members, ...hooks]));
    return ns;
  }

  test('resource-policy keeps an object, and on delete also if only the stored manifest has it', async () => {
    expect((await migrate(await release(note(POLICY, 'keep')), 'helm:shop')).done).toBe('update');
    const ns = await release(note(POLICY, 'keep'));
    for (const name of ['dropped', 'stays'])
      await admin.patch(configMap(name, ns), { metadata: { annotations: { [POLICY]: null } } });
    expect((await migrate(ns, 'helm:shop')).done).toBe('update prune');
  });

  test.each([false, true])(
    'delete hooks run after --retire (with an apply that has none: %s)',
    async (applies) => {
      const ns = await release(
        {},
        serviceAccount('backup', '', hook('pre-install,pre-delete')),
        job('backup', '', hook('pre-delete')),
        configMap('farewell', '', hook('post-delete')),
        configMap('upgraded', '', hook('pre-upgrade')),
      );
      const home = await admin.namespace();
      const web = cluster.inventory({ namespace: home, name: 'web' });
      const adopt = ['adopt', 'web', '-n', home, '--from', `helm:${ns}/shop`, '--retire'];
      expect((await succeed(inventory([...adopt, '--dry-run']))).stderr).toContain(`Job ${ns}/backup`);
      expect(await admin.list('v1', 'Secret', home)).toEqual([]);
      await succeed(inventory(adopt));
      if (applies) await web.apply(await web.export());

      const deleting = web.delete();
      await eventually(async () => !!(await admin.get(job('backup', ns))));
      expect(await valueOf('stays', ns)).toBe('live');
      const kubelet = await startKubelet(plane, { namespace: ns });
      const { changes } = await deleting.finally(() => kubelet.stop());

      expect(new Set(changes.flatMap(({ name, hook }) => (hook ? `${hook} ${name}` : [])))).toEqual(
        new Set(['pre-delete backup', 'post-delete farewell']),
      );
      expect(await valueOf('stays', ns)).toBeUndefined();
      expect([await admin.get(ledgerOf('web', home)), await admin.list('v1', 'Secret', home)]).toEqual([
        undefined,
        [],
      ]);
    },
  );

  test('a delete hook that a delete would refuse is named', async () => {
    const annotations = { 'helm.sh/hook': 'pre-delete', 'kube-inventory.dev/wave': 'last' };
    const ns = await release({}, configMap('odd', '', { metadata: { annotations } }));
    expect(await migrate(ns, 'helm:shop')).toEqual({
      done: ALL,
      said: expect.stringMatching(/not carried over.*odd/s),
    });
  });

  test("an apply's own delete hooks replace the release's, which never take a stranger's object", async () => {
    const ns = await release({}, configMap('old', '', hook('pre-delete')));
    await admin.create(object('v1', 'ConfigMap', 'old', ns));
    const web = cluster.inventory({ namespace: ns, name: 'web' });
    await web.adopt({ from: 'helm:shop' }, { retire: true });
    await expect(web.delete()).rejects.toThrow('a delete hook needs its name');
    await web.apply([filled('stays', ns, 'first'), configMap('new', '', hook('pre-delete'))]);
    expect(Object.keys(outcomes(await web.delete())).sort()).toEqual(['ConfigMap/new', 'ConfigMap/stays']);
  });
});
