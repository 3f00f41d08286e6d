import { afterAll, afterEach, expect, onTestFinished, test } from 'vitest';
import { startGitServer } from '../support/git-server.js';
import { configMap, customKind, deployment, eventually, job, ownPlane, secret } from '../support/index.js';
import { startProxy, succeed, toYaml } from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import {
  bundle,
  eventsAbout,
  inline,
  installOperator,
  ledgerFor,
  OPERATOR_NAMESPACE,
} from '../support/operator.js';
import {
  reaches,
  readyOf,
  refusedToOperator,
  startOperator,
  tenant,
  tinyObjects,
} from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;
const git = await startGitServer();
const proxy = await startProxy(await installOperator(plane));
const start = () => startOperator(proxy, ['--log-level', 'debug']);
let operator = await start();
afterAll(() => operator.kill().then(proxy.close).then(git.close));
afterEach(() => expect(refusedToOperator(proxy)).toEqual([]));

const CHART = { 'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0' };
const showing = (value: string) => ({
  'templates/shown.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shown}\ndata:\n  value: {{ ${value} | quote }}`,
});
const shows = (ns, value) =>
  eventually(async () => expect((await admin.get(configMap('shown', ns)))?.data.value).toBe(value));

async function chartBundle(ns, files, helm = {}, spec = {}) {
  const repository = await git.repository(ns, { ...CHART, ...files });
  const source = { git: { url: repository.url } };
  const backup = bundle('web', ns, source, { render: { helm }, interval: '1h', ...spec });
  return { repository, backup, web: await admin.create(backup) };
}

const hook = (name: string) => `apiVersion: batch/v1
kind: Job
metadata:
  name: ${name}
  annotations: {helm.sh/hook: ${name}, helm.sh/hook-delete-policy: hook-succeeded}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.invalid/app:1}]}}}
`;
const restless = {
  'values.yaml': 'tag: "1"',
  'templates/hooks.yaml': ['pre-install', 'pre-upgrade', 'pre-delete', 'test'].map(hook).join('---\n'),
  'templates/app.yaml': `{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}, annotations: {roll: x{{ randAlphaNum 8 }} }}
    spec: {containers: [{name: main, image: "example.invalid/app:{{ .Values.tag }}"}]}
---
apiVersion: policy/{{ .Capabilities.APIVersions.Has "policy/v1beta1" | ternary "v1beta1" "v1" }}
kind: PodDisruptionBudget
metadata: {name: api}
spec: {minAvailable: 1, selector: {matchLabels: {app: api}}}`,
};

test('a chart with random values, a lookup and hooks stays still, and keeps its password through an upgrade', async () => {
  const ns = await tenant(plane);
  const kubelet = await startKubelet(plane, { namespace: ns });
  onTestFinished(kubelet.stop);
  const hooksRun = () => kubelet.order().filter((name) => !name.startsWith('api-'));
  const { web, repository } = await chartBundle(
    ns,
    restless,
    { lookup: true },
    { interval: '1s', wait: true },
  );
  await reaches(admin, web, 'Applied');
  const { data } = await admin.get(secret('db', ns));
  await operator.stepsPass(ns, 1);

  proxy.reset();
  await operator.stepsPass(ns, 10);
  await operator.stop();
  await admin.create(customKind().crd);
  operator = await start();
  await operator.stepsPass(ns, 3);
  expect(
    proxy
      .writes()
      .map(({ path }) => path)
      .filter((path) => !path.includes('/leases')),
  ).toEqual([]);
  expect([hooksRun(), (await admin.get(deployment('api', ns))).metadata.generation]).toEqual([
    ['pre-install'],
    1,
  ]);

  const commit = await repository.commit({ 'values.yaml': 'tag: "2"' });
  await eventually(async () => (await admin.get(web)).status.revision === `main@${commit}`);
  expect(JSON.stringify((await admin.get(deployment('api', ns))).spec)).toContain('app:2');
  expect((await admin.get(secret('db', ns))).data).toEqual(data);

  await admin.delete(web);
  await admin.gone(web);
  expect(hooksRun()).toEqual(['pre-install', 'pre-upgrade', 'pre-delete']);
});

test('a hook Job with a TTL runs once, however many intervals follow its removal', async () => {
  const ns = await tenant(plane);
  const kubelet = await startKubelet(plane, { namespace: ns });
  onTestFinished(kubelet.stop);
  const expiring = (name, annotations) =>
    job(name, ns, { metadata: { annotations }, spec: { ttlSecondsAfterFinished: 1 } });
  const jobs = [expiring('hook', { 'helm.sh/hook': 'pre-install' }), expiring('plain', {})];
  // A failed render leaves an empty ledger, and the rollout after it is still the install.
  const web = await admin.create(bundle('web', ns, { inline: '' }, { interval: '1s' }));
  await reaches(admin, web, 'RenderFailed');
  await reaches(admin, await admin.patch(web, { spec: { source: inline(...jobs) } }), 'Applied');
  await eventually(() => kubelet.order().length >= 2);
  for (const one of jobs) await admin.gone(one);
  await operator.stepsPass(ns, 5);
  expect(kubelet.order()).toEqual(['hook', 'plain']);
  await admin.delete(web);
});

test('a chart restored from a backup with adopt: true keeps its random values, and runs no hook', async () => {
  const ns = await tenant(plane);
  const kubelet = await startKubelet(plane, { namespace: ns });
  onTestFinished(kubelet.stop);
  const { web: lost, backup } = await chartBundle(ns, restless, {}, { adopt: true, wait: true });
  await reaches(admin, lost, 'Applied');
  const state = async () => [
    (await admin.get(secret('db', ns))).data,
    (await admin.get(deployment('api', ns))).spec,
    kubelet.order(),
  ];
  const before = await state();

  await operator.stop();
  await admin.patch(lost, { metadata: { finalizers: null } });
  await admin.delete(lost);
  operator = await start();
  const restored = await reaches(admin, await admin.create(backup), 'Applied');
  expect(await state()).toEqual(before);
  await admin.delete(restored);
  await admin.gone(restored);
  expect(kubelet.order().at(-1)).toBe('pre-delete');
  const left = await admin.list('v1', 'Secret', OPERATOR_NAMESPACE);
  expect(left.map(({ metadata }) => metadata.name)).toEqual(['kube-inventory-seed']);
});

test("a chart sees the cluster's version, and a CRD as soon as it is installed", async () => {
  const [ns, { group, crd }] = [await tenant(plane), customKind()];
  const { gitVersion } = (await admin.request('GET', '/version')).body;
  const has = (apiVersion) => `(.Capabilities.APIVersions.Has "${apiVersion}")`;
  const value = `list .Capabilities.KubeVersion.Version ${has('policy/v1beta1')} ${has(`${group}/v1/Widget`)}`;
  await chartBundle(ns, showing(value));
  await shows(ns, `[${gitVersion} false false]`);
  await admin.create(crd);
  await shows(ns, `[${gitVersion} false true]`);
});

test("lookup is off by default, reads as the Bundle's account, and is read again when a reconcile is forced", async () => {
  const [ns, other] = [await tenant(plane), await tenant(plane)];
  for (const where of [ns, other]) await admin.create(configMap('settings', where));
  const value = 'lookup "v1" "ConfigMap" .Values.where "settings" | dig "data" "key" "nothing"';
  const { web } = await chartBundle(ns, showing(value), { values: { where: ns } });
  const withHelm = (helm) => admin.patch(web, { spec: { render: { helm } } });
  await shows(ns, 'nothing');
  await withHelm({ lookup: true });
  await shows(ns, 'value');

  await admin.patch(configMap('settings', ns), { data: { key: 'changed' } });
  await succeed(plane.kubectl(['annotate', 'bundle', 'web', '-n', ns, '--overwrite', 'reconcile-at=now']));
  await shows(ns, 'changed');

  await withHelm({ values: { where: other } });
  await reaches(admin, web, 'RenderFailed', new RegExp(`lookup failed: .*forbidden.*${ns}:deployer`));
});

test("valuesFrom is watched, and a Secret's value is in no status, Event, log or ledger", async () => {
  const ns = await tenant(plane);
  const files = {
    ...showing('.Values.shown'),
    'templates/api.yaml': toYaml([deployment('api')]).replace('name: main', 'name: {{ .Values.container }}'),
  };
  const setValues = (text) => admin.apply(secret('values', ns, { stringData: { 'values.yaml': text } }));
  const { web } = await chartBundle(ns, files, { valuesFrom: [{ kind: 'Secret', name: 'values' }] });
  await reaches(admin, web, 'RenderFailed', /Secret .*values does not exist/);
  await setValues('{shown: first, container: main}');
  await shows(ns, 'first');

  await setValues('{shown: first, container: To_Withhold}');
  const refused = await reaches(admin, web, 'ApplyFailed', /Invalid value: "\*\*\*"/);
  await operator.stepsPass(ns, 1);
  const events = await eventsAbout(admin, refused);
  expect(events).toContainEqual(expect.objectContaining({ reason: 'ApplyFailed' }));
  const said = [refused.status, events, operator.output, await admin.get(ledgerFor(refused))];
  expect(JSON.stringify(said)).not.toContain('To_Withhold');
});

test.each([
  ['a refused lookup', '{{ lookup "v1" "Secret" "default" .Values.token }}', /lookup failed: .*\*\*\*/],
  [
    'an object that cannot be read',
    'apiVersion: a/b/c\nkind: A\nmetadata:\n  name: {{ .Values.token }}',
    /\*\*\*/,
  ],
  ['a failed template', '{{ fail (printf "bad token %s" .Values.token) }}', /bad token \*\*\*/],
])("%s does not show a Secret's value", async (_, template, message) => {
  const ns = await tenant(plane);
  await admin.create(secret('values', ns, { stringData: { 'values.yaml': 'token: withheld-token' } }));
  const helm = { lookup: true, valuesFrom: [{ kind: 'Secret', name: 'values' }] };
  const { web } = await chartBundle(ns, { 'templates/a.yaml': template }, helm);
  const failed = await reaches(admin, web, 'RenderFailed', message);
  await eventually(async () => (await eventsAbout(admin, web)).length > 0);
  const said = [failed.status, await eventsAbout(admin, web), operator.output];
  expect(JSON.stringify(said)).not.toContain('withheld-token');
  await admin.delete(web);
});

test("a failed delete hook does not show a Secret's value", async () => {
  const ns = await tenant(plane);
  await admin.create(secret('values', ns, { stringData: { 'values.yaml': 'name: To_Withhold' } }));
  const uninstall = hook('pre-delete').replace('name: main', 'name: "{{ .Values.name }}"');
  const files = { ...showing('"a"'), 'templates/hook.yaml': uninstall };
  const { web } = await chartBundle(ns, files, { valuesFrom: [{ kind: 'Secret', name: 'values' }] });
  await reaches(admin, web, 'Applied');
  await admin.delete(web);
  const failed = await reaches(admin, web, 'DeleteFailed', /Invalid value: "\*\*\*"/);
  await eventually(async () => JSON.stringify(await eventsAbout(admin, web)).includes('DeleteFailed'));
  const said = [
    failed.status,
    await eventsAbout(admin, web),
    operator.output,
    await admin.get(ledgerFor(failed)),
  ];
  expect(JSON.stringify(said)).not.toContain('To_Withhold');
  await admin.patch(web, { metadata: { annotations: { 'kube-inventory.dev/skip-hooks': 'true' } } });
  await admin.gone(web);
});

test('Bundles on one repository fetch a commit once, show it as their revision, and cost no request at rest', async () => {
  const ns = await tenant(plane);
  const paths = ['a', 'b', 'c', 'd', 'e'].map((name) => [`${name}.yaml`, toYaml([configMap(name)])]);
  const repository = await git.repository(ns);
  const commit = await repository.commit(Object.fromEntries(paths));
  const before = git.fetches;
  const bundles = paths.map(([path]) =>
    bundle(path, ns, { git: { url: repository.url, path } }, { interval: '1s' }),
  );
  await Promise.all(bundles.map(async (one) => reaches(admin, await admin.create(one), 'Applied')));
  await operator.stepsPass(ns, 10);
  expect(git.fetches - before).toBe(1);
  // Now and then a step reads the cluster again, so not every stretch is free of requests.
  await eventually(async () => {
    proxy.reset();
    await operator.stepsPass(ns, 10);
    expect(proxy.seen({ path: ns })).toEqual([]);
  });
  expect((await succeed(plane.kubectl(['get', 'bundles', '-n', ns]))).stdout).toMatch(
    new RegExp(`REVISION[^]*a.yaml +True +Applied +main@${commit}`),
  );
  for (const one of bundles) await admin.delete(one);
});

test('an oversized Bundle holds up no repair, is refused by its count, and recovers with its source', async () => {
  const [ns, other] = [await tenant(plane), await tenant(plane)];
  const members = ['a', 'b', 'c', 'd'].map((name) => configMap(name, other));
  await reaches(admin, await admin.create(bundle('neighbour', other, inline(...members))), 'Applied');
  const repository = await git.repository(ns, { 'all.yaml': tinyObjects(95_000) });
  const before = git.fetches;
  const web = await admin.create(bundle('web', ns, { git: { url: repository.url } }, { interval: '1s' }));
  await eventually(() => git.fetches > before);
  for (const member of members) {
    await admin.delete(member);
    await eventually(async () => (await admin.get(member)) !== undefined, { everyMs: 10 });
  }
  expect(readyOf(await admin.get(web))?.reason).not.toBe('RenderFailed');

  await reaches(admin, web, 'RenderFailed', /^more than 30000 objects/);
  await operator.stepsPass(ns, 2);
  expect(git.fetches - before).toBe(1);
  const aboutLease = operator
    .logs()
    .map(({ msg }) => msg)
    .filter((msg) => /^leading|Lease/.test(msg));
  expect(aboutLease.slice(aboutLease.indexOf('leading'))).toEqual(['leading']);
  await repository.commit({ 'all.yaml': tinyObjects(1) });
  await reaches(admin, web, 'Applied');
  await admin.delete(web);
});

test('a large text is parsed in a thread, and its messages still name the line', async () => {
  const ns = await tenant(plane);
  const large = inline(configMap('large', undefined, { data: { key: 'x'.repeat(300_000) } })).inline;
  const web = await reaches(admin, await admin.create(bundle('web', ns, { inline: large })), 'Applied');
  const line = large.split('\n').length + 1;
  const append = (text) => admin.patch(web, { spec: { source: { inline: `${large}---\n${text}` } } });
  await reaches(admin, await append('\tx: ['), 'RenderFailed', /^inline:\d+: not valid YAML/);
  await reaches(
    admin,
    await append(toYaml([configMap('large')])),
    'ApplyFailed',
    new RegExp(`inline:${line}\\b`),
  );
});
