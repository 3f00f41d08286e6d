// A chart by each of the three routes, beside the real Helm. CHARTS names a folder with podinfo and grafana, to run those too.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { helmHome, startChartServer } from '../support/chart-server.js';
import {
  configMap,
  eventually,
  object,
  ownPlane,
  root,
  scratch,
  scratchFile,
  secret,
  startProxy,
  succeed,
  type Json,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { bundle, eventsAbout, installOperator, reaches, startOperator, tenant } from '../support/operator.js';
import { buildProgram } from '../support/program.js';
import { hookJob, shop } from './charts.js';

const plane = await ownPlane();
const { admin } = plane;
const [server, proxy, bundleProxy] = await Promise.all([
  startChartServer(),
  startProxy(plane),
  installOperator(plane).then(startProxy),
]);
const operator = await startOperator(bundleProxy, ['--log-level', 'debug']);
const scripts = new Map<string, () => 'ok' | 'fail'>();
const kubelet = await startKubelet(plane, { script: (pod) => scripts.get(pod.metadata.namespace)?.() });
afterAll(() =>
  operator.kill().then(kubelet.stop).then(server.close).then(proxy.close).then(bundleProxy.close),
);
await succeed(plane.kubectl(['apply', '-f', join(root, 'examples/helm/crd.yaml')]));
const example = readFileSync(join(root, 'examples/helm/operator.js'), 'utf8');
const program = await buildProgram(example);

const helm = (ns: string, ...args: string[]) =>
  succeed(plane.run('helm', [...args, '-n', ns], { env: helmHome() }));
const valuesFile = (values: object) => scratchFile('values.yaml', JSON.stringify(values));
const app = (ns: string, spec: object) => object('charts.example.com/v1', 'App', 'web', ns, { spec });
const hooksRun = (ns: string) =>
  kubelet.started.flatMap(({ name, pod }) =>
    pod.metadata.namespace === ns && pod.spec.restartPolicy !== 'Always' ? name : [],
  );

async function startExample(chart: string) {
  const args = [program, ledgers, chart];
  const running = proxy.run(process.execPath, args);
  onTestFinished(() => void running.kill());
  await eventually(() => running.output.stderr.includes('leading'));
  return { kill: running.kill, output: running.output };
}
const ledgers = await admin.namespace('ledgers');

async function chartBundle(ns: string, name: string, helm: object, spec: object = {}) {
  await admin.apply(secret('login', ns, { stringData: server.secret }));
  const chart = { repository: server.repositories.oci, name, secretName: 'login' };
  return admin.apply(bundle('web', ns, { chart }, { render: { helm }, ...spec }));
}

const KINDS = [
  'v1 Secret',
  'v1 ConfigMap',
  'v1 Service',
  'v1 ServiceAccount',
  'apps/v1 Deployment',
  'batch/v1 Job',
  'rbac.authorization.k8s.io/v1 ClusterRole',
  'rbac.authorization.k8s.io/v1 ClusterRoleBinding',
];
const NOT_THE_CHARTS = /^(default|deployer|login|kube-root-ca.crt|(sh.helm|inventory|chart-key)\..*)$/;
const isRandom = (key: string) => /password$|^checksum\/secret$|^clusterIPs?$/.test(key);

/** What a release has in the cluster, without random values and the marks of either tool, and its passwords. */
async function releaseIn(ns: string) {
  const lists = await Promise.all(
    KINDS.map((kind) => admin.list(...(kind.split(' ') as [string, string]), ns)),
  );
  const own = lists
    .flat()
    .filter(
      ({ metadata }) =>
        !NOT_THE_CHARTS.test(metadata.name) && (metadata.namespace || metadata.name.startsWith('web-')),
    );
  const isMark = (key: string) =>
    /^(kube-inventory.dev|meta.helm.sh|deployment.kubernetes.io)\/|managed-by$/.test(key);
  const unmarked = (map: object = {}) => Object.entries(map).filter(([key]) => !isMark(key));
  const objects = own.map(({ metadata: { name, labels, annotations }, status, ...fields }: Json) => [
    name,
    unmarked(labels),
    unmarked(annotations),
    fields,
  ]);
  const passwords = own.flatMap(({ data = {} }) =>
    Object.keys(data)
      .filter(isRandom)
      .map((key) => data[key]),
  );
  const text = JSON.stringify(objects, (key, value) => (isRandom(key) ? 'random' : value));
  return { objects: JSON.parse(text.replaceAll(ns, 'NAMESPACE')), passwords };
}

interface Route {
  apply(values: object): Promise<unknown>;
  /** Renders again, in a process that has no memory of the last time if that is quick to arrange. */
  repeat?(values: object): Promise<unknown>;
  remove(): Promise<unknown>;
}

const removing = (owner: Json) => () => admin.delete(owner).then(() => admin.gone(owner));
const ROUTES: Record<string, (ns: string, chart: string, name: string) => Promise<Route>> = {
  async helm(ns, chart) {
    return {
      apply: (values) => helm(ns, 'upgrade', '--install', 'web', chart, '-f', valuesFile(values)),
      remove: () => helm(ns, 'uninstall', 'web'),
    };
  },
  async command(ns, chart) {
    const apply = (values: object) =>
      succeed(proxy.inventory(['apply', 'web', '-n', ns, '--chart', chart, '--values', valuesFile(values)]));
    return { apply, repeat: apply, remove: () => succeed(proxy.inventory(['delete', 'web', '-n', ns])) };
  },
  async operator(ns, chart) {
    let running = await startExample(chart);
    return {
      apply: async (values) => reaches(admin, await admin.apply(app(ns, values)), 'Applied'),
      async repeat() {
        await running.kill('SIGTERM');
        proxy.reset();
        running = await startExample(chart);
        await eventually(() => running.output.stderr.includes('"reason":"Applied"'));
      },
      remove: () => removing(app(ns, {}))().then(() => running.kill('SIGTERM')),
    };
  },
  async bundle(ns, _, name) {
    return {
      apply: async (values) =>
        reaches(admin, await chartBundle(ns, name, { values, lookup: true }, { interval: '1s' }), 'Applied'),
      repeat: () => operator.stepsPass(ns, 2),
      remove: removing(bundle('web', ns, {})),
    };
  },
};

const events = ['preInstall', 'postInstall', 'preUpgrade', 'postUpgrade', 'preDelete', 'postDelete'];
const hooks = Object.fromEntries(events.map((event) => [event, { job: { enabled: true } }]));
const { CHARTS } = process.env;
const ours = scratch(shop());
await server.publish(ours);
const cases = [
  { name: 'shop', chart: ours, install: {}, upgrade: { tag: '2' }, passwords: 1, hooks: 4 },
  ...(CHARTS
    ? [
        {
          name: 'podinfo',
          chart: resolve(CHARTS, 'podinfo'),
          install: { hooks },
          upgrade: { hooks, redis: { enabled: true } },
          passwords: 0,
          hooks: 6,
        },
        {
          name: 'grafana',
          chart: resolve(CHARTS, 'grafana'),
          install: {},
          upgrade: { replicas: 2 },
          passwords: 1,
          hooks: 0,
        },
      ]
    : []),
];

test.each(cases)(
  '$name has the same objects and hooks by each route as under Helm, stays still, and keeps its password',
  { timeout: 400_000 },
  async ({ name, chart, install, upgrade, passwords, hooks }) => {
    if (chart !== ours) await server.publish(chart);
    const stories: Record<string, Json> = {};
    // In turn, since a chart's cluster-scoped objects have the release's name.
    for (const [routeName, start] of Object.entries(ROUTES)) {
      const ns = await tenant(plane, () => [{}]);
      const route = await start(ns, chart, name);
      await route.apply(install);
      const installed = await releaseIn(ns);

      await operatorsIdle(routeName, ns);
      for (const one of [proxy, bundleProxy]) one.reset();
      await route.repeat?.(install);
      const writes = [...proxy.writes(), ...bundleProxy.writes()].map(({ path }) => path);
      expect([routeName, writes.filter((path) => !path.includes('/leases'))]).toEqual([routeName, []]);

      await route.apply(upgrade);
      const upgraded = await releaseIn(ns);
      expect([routeName, upgraded.passwords]).toEqual([routeName, installed.passwords]);
      expect(upgraded.passwords).toHaveLength(passwords);
      await route.remove();
      await eventually(async () => expect((await releaseIn(ns)).objects).toEqual([]));
      stories[routeName] = { installed: installed.objects, upgraded: upgraded.objects, hooks: hooksRun(ns) };
    }
    expect(stories.helm.hooks).toHaveLength(hooks);
    expect(stories.helm.upgraded).not.toEqual(stories.helm.installed);
    expect(stories).toEqual({
      helm: stories.helm,
      command: stories.helm,
      operator: stories.helm,
      bundle: stories.helm,
    });
  },
);

/** An operator posts its Event after it has written the status. */
async function operatorsIdle(routeName: string, ns: string) {
  if (routeName !== 'operator' && routeName !== 'bundle') return;
  await eventually(async () =>
    (await admin.list('v1', 'Event', ns)).some(({ reason }) => reason === 'Applied'),
  );
}

test('the example operator is under 25 lines', () => expect(example.split('\n').length).toBeLessThan(25));

test('an owner whose uninstall hook fails stays and says why, and goes once that is mended', async () => {
  const ns = await admin.namespace();
  let mended = false;
  const failing = scratch(shop({ 'templates/hooks.yaml': hookJob('backup', 'pre-delete') }));
  scripts.set(ns, () => (mended ? 'ok' : 'fail'));
  const running = await startExample(failing);
  const web = await reaches(admin, await admin.create(app(ns, {})), 'Applied');
  await admin.delete(web);
  await reaches(admin, web, 'DeleteFailed', /backup/);
  expect(await admin.get(configMap('webhook', ns))).toBeDefined();

  mended = true;
  await admin.gone(web);
  expect(await admin.get(configMap('webhook', ns))).toBeUndefined();
  await running.kill('SIGTERM');
});

test('a release moves from Helm to a Bundle by the documented steps, with a warning until the last', async () => {
  const ns = await tenant(plane);
  await helm(ns, 'install', 'web', ours, '--set', 'tag=7');
  const before = await releaseIn(ns);

  const { stdout } = await helm(ns, 'get', 'values', 'web', '-o', 'yaml');
  await admin.create(secret('values', ns, { stringData: { 'values.yaml': stdout } }));
  const options = { lookup: true, valuesFrom: [{ kind: 'Secret', name: 'values' }] };
  const web = await reaches(
    admin,
    await chartBundle(ns, 'shop', options, { adopt: true, interval: '1s' }),
    'Applied',
  );
  expect((await releaseIn(ns)).passwords).toEqual(before.passwords);
  expect((await admin.get(configMap('webhook', ns))).data).toEqual({ failurePolicy: 'Fail', tag: '7' });

  const warnings = async () =>
    (await eventsAbout(admin, web)).filter(({ reason }) => reason === 'HelmReleaseRemains');
  const { message } = await eventually(async () => (await warnings())[0] ?? false);
  await succeed(plane.kubectl(/kubectl (.*)/.exec(message)![1].split(' ')));
  expect((await helm(ns, 'list', '-o', 'json')).json).toEqual([]);
  await operator.stepsPass(ns, 2);
  const said = await warnings();
  await operator.stepsPass(ns, 2);
  expect([await warnings(), hooksRun(ns)]).toEqual([said, ['pre-install', 'smoke', 'pre-upgrade']]);
  await removing(web)();
});

test('a Bundle with lookup off warns that an upgrade replaces its passwords', async () => {
  const ns = await tenant(plane);
  const web = await reaches(admin, await chartBundle(ns, 'shop', {}), 'Applied');
  await reaches(admin, await chartBundle(ns, 'shop', { values: { tag: '2' } }), 'Applied');
  await eventually(async () =>
    expect(await eventsAbout(admin, web)).toContainEqual(
      expect.objectContaining({ type: 'Warning', message: expect.stringContaining('lookup: true') }),
    ),
  );
  await removing(web)();
});
