import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startGitServer } from './support/git-server.js';
import { configMap, customKind, deployment, eventually, ownPlane, secret } from './support/index.js';
import { startProxy, succeed, toYaml } from './support/index.js';
import { startKubelet } from './support/kubelet.js';
import { bundle, eventsAbout, inline, installOperator, ledgerFor } from './support/operator.js';
import { reaches, startOperator, tenant, tinyObjects } from './support/operator.js';

const plane = await ownPlane();
const { admin } = plane;
const git = await startGitServer();
const proxy = await startProxy(await installOperator(plane));
const start = () => startOperator(proxy, ['--log-level', 'debug']);
let operator = await start();
afterAll(() => operator.kill().then(proxy.close).then(git.close));

const CHART = { 'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0' };
const showing = (value: string) => ({
  'templates/shown.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shown}\ndata:\n  value: {{ ${value} | quote }}`,
});
const shows = (ns, value) =>
  eventually(async () => expect((await admin.get(configMap('shown', ns)))?.data.value).toBe(value));

async function chartBundle(ns, files, helm = {}, spec = {}) {
  const repository = await git.repository(ns, { ...CHART, ...files });
  const source = { git: { url: repository.url } };
  return {
    repository,
    web: await admin.create(bundle('web', ns, source, { render: { helm }, interval: '1h', ...spec })),
  };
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

test('Bundles on one repository fetch a commit once, none at rest, and show it as their revision', async () => {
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
  expect((await succeed(plane.kubectl(['get', 'bundles', '-n', ns]))).stdout).toMatch(
    new RegExp(`REVISION[^]*a.yaml +True +Applied +main@${commit}`),
  );
  for (const one of bundles) await admin.delete(one);
});

test('an oversized Bundle is refused by its count, fetched once, and recovers with its source', async () => {
  const ns = await tenant(plane);
  const repository = await git.repository(ns, { 'all.yaml': tinyObjects(40_000) });
  const before = git.fetches;
  const web = await admin.create(bundle('web', ns, { git: { url: repository.url } }, { interval: '1s' }));
  await reaches(admin, web, 'RenderFailed', /^more than 30000 objects/);
  await operator.stepsPass(ns, 2);
  expect(git.fetches - before).toBe(1);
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
