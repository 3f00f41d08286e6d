import { delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { chartFiles, helmHome, startChartServer } from '../support/chart-server.js';
import {
  admin,
  configMap,
  customKind,
  deployment,
  eventually,
  helmProgram,
  ledgerOf,
  plane,
} from '../support/index.js';
import {
  restrictedAccount,
  run,
  scratch,
  scratchFile,
  secret,
  succeed,
  testProxy,
  toYaml,
  unique,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { hookJob, RANDOM_POD, shop } from './charts.js';

async function setUp(files = shop(), { env = {}, access = plane } = {}) {
  const ns = await admin.namespace();
  const kubelet = await startKubelet(plane, { namespace: ns });
  onTestFinished(kubelet.stop);
  const chart = scratch(files);
  const command = (verb: string, ...args: string[]) =>
    access.inventory([verb, 'web', '-n', ns, '--chart', chart, ...args], { env });
  const data = async (ref) => (await admin.get(ref)).data;
  return {
    ns,
    chart,
    kubelet,
    command,
    apply: (...args: string[]) => succeed(command('apply', ...args)),
    webhook: () => data(configMap('webhook', ns)),
    password: async () => (await data(secret('web', ns))).password,
  };
}

test.each([3, 4] as const)(
  'under Helm %i, a chart with random values is quiet until an input changes, and then is an upgrade',
  async (major) => {
    const proxy = await testProxy();
    const env = { PATH: dirname(helmProgram(major)) + delimiter + process.env.PATH };
    const { ns, kubelet, command, apply, webhook, password } = await setUp(shop(RANDOM_POD), {
      env,
      access: proxy,
    });
    await apply();
    const first = await password();

    proxy.reset();
    expect((await apply()).stderr).not.toMatch(/warning/);
    const quiet = await command('diff');
    expect([quiet.code, quiet.stdout]).toEqual([0, expect.stringMatching(/^\S+ 3 unchanged/)]);
    expect(proxy.writes()).toEqual([]);
    expect([await webhook(), kubelet.order()]).toEqual([
      { failurePolicy: 'Ignore', tag: '1' },
      ['pre-install', 'smoke'],
    ]);

    const { code, stdout } = await command('diff', '--set', 'tag=2');
    expect([code, stdout]).toEqual([1, expect.stringMatching(/\+ +failurePolicy: Fail/)]);
    await apply('--set', 'tag=2');
    await apply('--set', 'tag=2');
    expect([await webhook(), await password()]).toEqual([{ failurePolicy: 'Fail', tag: '2' }, first]);
    expect((await admin.get(deployment('api', ns))).metadata.generation).toBe(2);

    await succeed(plane.inventory(['delete', 'web', '-n', ns]));
    expect(kubelet.order()).toEqual(['pre-install', 'smoke', 'pre-upgrade', 'pre-delete']);
    await eventually(async () => expect(await admin.list('v1', 'Secret', ns)).toEqual([]));
  },
);

test('--set overrides --values, a later file an earlier one, and the release has the name that it is given', async () => {
  const shown =
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata: {{ toJson .Values }}';
  const { ns, chart } = await setUp(chartFiles('app', '1.0.0', { 'templates/a.yaml': shown }));
  const file = scratchFile('one, two.yaml', '\uFEFFa: file\r\nb: file\r\nc: file\r\n');
  const args = [
    '--values',
    file,
    '--values',
    '-',
    '--set',
    'c=set',
    '--set-string',
    'd=1',
    '--release-name',
    'other',
  ];
  await succeed(
    plane.inventory(['apply', 'web', '-n', ns, '--chart', chart, ...args], { stdin: 'b: stdin\nc: stdin' }),
  );
  expect((await admin.get(configMap('other', ns))).data).toEqual({ a: 'file', b: 'stdin', c: 'set', d: '1' });
});

test("the ledger lets nobody test a guess at a value, and no message shows a Secret's", async () => {
  const quoting = (name: string, annotation: string) =>
    toYaml([deployment(name)]).replace(/^ {4}metadata:/m, `$&\n      annotations: { ${annotation} }`);
  const { ns, command, apply } = await setUp(
    shop({
      'templates/hooks.yaml': hookJob('test'),
      'templates/api.yaml': toYaml([deployment('api')]).replace(
        'name: main',
        'name: {{ .Values.container | default "main" }}',
      ),
      'templates/sum.yaml': quoting('sum', 'checksum/secret: {{ sha256sum .Values.password }}'),
      'templates/plain.yaml': quoting('plain', 'password: {{ .Values.password }}'),
    }),
  );
  /** The hashes in a new ledger. */
  const hashes = async (password: string) => {
    await succeed(plane.inventory(['delete', 'web', '-n', ns]));
    const { stdout } = await apply('--set', `password=${password}`, '-o', 'json');
    const ledger = JSON.stringify((await admin.get(ledgerOf('web', ns))).data);
    expect(ledger + stdout).not.toMatch(new RegExp(`${password}|${btoa(password)}`));
    return ledger.match(/[-\w]{12,}/g)!;
  };
  const [other, first, again] = [
    await hashes('Another_One'),
    await hashes('To_Withhold'),
    await hashes('To_Withhold'),
  ];
  expect(first.filter((hash) => again.includes(hash) && !other.includes(hash))).toEqual([]);

  const refused = await command('apply', '--set', 'password=To_Withhold,container=To_Withhold');
  expect([refused.code, refused.stdout + refused.stderr]).toEqual([
    1,
    expect.stringContaining('Invalid value: "***"'),
  ]);
  expect(JSON.stringify([refused, await admin.get(ledgerOf('web', ns))])).not.toContain('To_Withhold');
});

test('a preview and a refused apply store no key, and a lost key is named', async () => {
  const { ns, command, apply } = await setUp(shop({ 'templates/hooks.yaml': '' }));
  const stranger = await admin.create(configMap('webhook', ns));
  expect([
    (await command('diff', '--adopt')).code,
    (await command('apply', '--adopt', '--dry-run')).code,
    (await command('apply')).code,
  ]).toEqual([1, 0, 2]);
  expect(await admin.list('v1', 'Secret', ns)).toEqual([]);

  await admin.delete(stranger);
  await apply();
  await admin.delete(secret('chart-key.web', ns));
  expect((await apply()).stderr).toMatch(/chart-key.web is missing/);
  expect((await apply()).stderr).not.toMatch(/warning/);
});

test('an install that is killed while a hook runs goes on with that hook', async () => {
  const { ns, kubelet, command, apply } = await setUp(
    shop({ ...RANDOM_POD, 'templates/hooks.yaml': hookJob('migrate', 'pre-install', 'hang') }),
  );
  const killed = command('apply', '--lock-ttl', '1s');
  await eventually(
    async () => kubelet.started.length > 0 && (await admin.get(secret('chart-key.web', ns))) !== undefined,
  );
  await killed.kill();
  await kubelet.play(kubelet.started[0].pod, 'ok');
  await apply();
  expect(kubelet.order()).toEqual(['migrate']);
});

test('a CRD that a chart and its subchart bring is installed with its instances, and a second release shares them', async () => {
  const { crd, instance } = customKind();
  const files = shop({
    'crds/widget.yaml': toYaml([crd]),
    'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0',
    'charts/sub/crds/widget.yaml': toYaml([crd]),
    'templates/widget.yaml': toYaml([instance('one')]),
  });
  const { ns, kubelet, chart, apply } = await setUp(files);
  const other = unique('new');
  await succeed(
    plane.inventory(['apply', 'web', '-n', other, '--chart', chart, '--create-namespace', '--no-hooks']),
  );
  await apply();
  expect(kubelet.order()).toEqual(['pre-install', 'smoke']);
  await succeed(plane.inventory(['delete', 'web', '-n', other]));
  expect(await admin.get(instance('one', ns))).toBeDefined();
  await succeed(plane.inventory(['delete', 'web', '-n', ns]));
  await admin.gone(crd);
});

test("a chart comes from a repository or a registry with the caller's own logins, and so do its dependencies", async () => {
  const login = { username: 'deploy', password: 'hunter2' };
  const server = await startChartServer({ login });
  onTestFinished(server.close);
  for (const version of ['1.0.0', '1.1.0', '2.0.0']) {
    await server.publish(
      chartFiles('db', version, { 'templates/a.yaml': toYaml([configMap(`db-${version}`)]) }),
    );
  }
  const ns = await admin.namespace();
  const env = { ...helmHome(), SSL_CERT_FILE: server.caFile };
  const apply = (...args: string[]) =>
    plane.inventory(['apply', 'web', '-n', ns, '--dry-run', '-o', 'name', '--chart', ...args], { env });
  const { https, oci } = server.repositories;
  expect(await apply('db', '--repo', https)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('401'),
  });

  const credentials = ['--username', login.username, '--password', login.password];
  await succeed(run('helm', ['repo', 'add', 'ours', https, ...credentials], { env }));
  await succeed(run('helm', ['registry', 'login', server.host, ...credentials], { env }));
  const parent = scratch({
    'Chart.yaml': `apiVersion: v2\nname: web\nversion: 1.0.0\ndependencies: [{name: db, version: 1.0.x, repository: "${oci}"}]`,
  });
  const applied = [
    ['db', '--repo', https, '--chart-version', '1.x'],
    ['ours/db'],
    [`${oci}/db`, '--chart-version', '1.x'],
    [parent],
  ];
  const printed = await Promise.all(applied.map(async (args) => (await succeed(apply(...args))).stdout));
  expect(printed.map((text) => /db-(\S+)/.exec(text)?.[1])).toEqual(['1.1.0', '2.0.0', '1.1.0', '1.0.0']);
});

test('a release moves from Helm to the command by the documented steps, and keeps its password', async () => {
  const { crd } = customKind();
  const { ns, chart, kubelet, apply, webhook, password } = await setUp(
    shop({ 'crds/widget.yaml': toYaml([crd]) }),
  );
  const helm = (...args: string[]) => succeed(plane.run('helm', [...args, '-n', ns], { env: helmHome() }));
  await helm('install', 'web', chart, '--set', 'tag=7');
  const before = await password();

  const values = scratchFile('values.yaml', (await helm('get', 'values', 'web', '-o', 'yaml')).stdout);
  await succeed(plane.inventory(['adopt', 'web', '-n', ns, '--from', 'helm:web', '--retire']));
  expect((await apply('--values', values, '--adopt')).stderr).not.toMatch(/warning/);
  await apply('--values', values);
  expect([await password(), await webhook()]).toEqual([before, { failurePolicy: 'Fail', tag: '7' }]);
  expect(kubelet.order()).toEqual(['pre-install', 'smoke', 'pre-upgrade']);
});

test("adopt --chart takes the chart's objects, and warns while Helm has a record of them", async () => {
  const { ns, chart, command, apply, password } = await setUp();
  await succeed(plane.run('helm', ['install', 'web', chart, '-n', ns, '--no-hooks'], { env: helmHome() }));
  const before = await password();
  const adopted = await succeed(command('adopt', '--take-over', '-o', 'name'));
  expect(adopted.stdout).toMatch(/secret\/web/);
  expect((await apply()).stderr).toMatch(/"helm uninstall" would delete the members/);
  expect(await password()).toBe(before);
});

test("lookup reads with the caller's rights, and a read-only diff names what it may not read", async () => {
  const { ns, chart, apply } = await setUp(shop({ 'templates/hooks.yaml': '' }));
  await apply();
  const viewer = await restrictedAccount(plane, ns, [
    { namespace: ns, resources: ['configmaps'], verbs: ['get', 'list'] },
  ]);
  const as = (...args: string[]) => viewer.inventory([...args, 'web', '-n', ns, '--chart', chart]);
  expect(await as('apply')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/lookup failed: .*forbidden/),
  });
  const { code, stderr } = await as('diff', '--read-only');
  expect([code === 2, stderr]).toEqual([false, expect.stringMatching(/lookup finds nothing: .*forbidden/)]);
});

const off = scratch(chartFiles('off', '1.0.0', { 'templates/test.yaml': hookJob('test') }));
const strict = scratch(shop({ 'values.schema.json': '{"required":["host"]}' }));

test.each([
  [['--chart', off], /empty|no objects/],
  [['--chart', strict], /host/],
  [['--chart', './absent'], /the chart .\/absent does not exist/],
  [['--chart', dirname(scratchFile('a.yaml', ''))], /needs a Chart.yaml/],
  [['--chart', off, '--values', join(off, 'absent.yaml')], /absent.yaml: /],
  [['--chart', off, '--values', scratchFile('bad.yaml', 'a: [')], /bad.yaml/],
  [['--chart', off, '--chart-version', '1.x'], /no versions to choose from/],
  [['--chart', off, '-f', 'values.yaml'], /use --values/],
  [['-f', 'a.yaml', '--set', 'a=b'], /--set needs --chart/],
])('bad input is refused, and nothing is written: %#', async (args, message) => {
  const proxy = await testProxy();
  const refused = await proxy.inventory(['apply', 'web', '-n', 'default', ...args], { env: helmHome() });
  expect([refused.code, refused.stderr, proxy.writes()]).toEqual([2, expect.stringMatching(message), []]);
});

test('a renamed inventory asks for its release, and keeps its random values', async () => {
  const { ns, chart, apply, kubelet } = await setUp(shop(RANDOM_POD));
  await apply();
  await succeed(plane.inventory(['adopt', 'store', '-n', ns, '--from', 'inventory:web', '--retire']));
  const renamed = (...args: string[]) =>
    plane.inventory(['apply', 'store', '-n', ns, '--chart', chart, ...args]);
  const refused = await renamed();
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining('pass --release-name web')]);
  const { json, stderr } = await succeed(renamed('--release-name', 'web', '-o', 'json'));
  expect(json.changes.filter(({ action }) => action !== 'unchanged')).toEqual([]);
  expect([stderr, kubelet.order()]).toEqual([
    expect.not.stringContaining('warning'),
    ['pre-install', 'smoke'],
  ]);
});

test('an inventory that adopted a Helm release of another name asks for that name', async () => {
  const { ns, chart, command, apply } = await setUp();
  await succeed(plane.run('helm', ['install', 'old', chart, '-n', ns, '--no-hooks'], { env: helmHome() }));
  await succeed(plane.inventory(['adopt', 'web', '-n', ns, '--from', 'helm:old', '--retire']));
  const uid = await admin.uid(secret('old', ns));
  for (let round = 0; round < 2; round++) {
    const refused = await command('apply');
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining('pass --release-name old')]);
    await apply('--release-name', 'old');
  }
  expect(await admin.uid(secret('old', ns))).toBe(uid);
});

test('a diff shows neither the old nor the new value of a Secret that another object quotes', async () => {
  const { command, apply } = await setUp(
    chartFiles('app', '1.0.0', {
      'values.yaml': 'token: ""',
      'templates/a.yaml': toYaml([
        secret('login', '', { stringData: { token: 'x{{ .Values.token }}' } }),
        configMap('settings', '', { data: { url: 'db://x{{ .Values.token }}@host' } }),
      ]),
    }),
  );
  await apply('--set', 'token=hunter1');
  for (const args of [['--set', 'token=hunter2'], [], ['-o', 'json']]) {
    const { code, stdout, stderr } = await command('diff', ...args);
    expect([code, stdout]).toEqual([1, expect.stringContaining('db://')]);
    expect(stdout + stderr).not.toContain('hunter');
  }
});

test("helm's --version is refused, and does not pass for an apply", async () => {
  const { code, stderr } = await (await setUp()).command('apply', '--version', '1.0.0');
  expect([code, stderr]).toEqual([2, expect.stringContaining('--chart-version')]);
});
