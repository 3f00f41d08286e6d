import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import {
  admin,
  commandPath,
  configMap,
  deployment,
  inventory,
  manifestFile,
  object,
  plane,
  succeed,
} from '../support/index.js';

const ESC = '\x1b';
const command = `"${process.execPath}" "${commandPath}"`;
const many = (count: number) => Array.from({ length: count }, (_, index) => configMap(`map-${index}`));

async function applier() {
  const namespace = await admin.namespace();
  const args = (objects: object[], verb = 'apply') => [
    verb,
    'web',
    '-n',
    namespace,
    '-f',
    manifestFile(objects),
  ];
  return { namespace, args };
}

/** Runs a shell line with a terminal for its output. util-linux and BSD spell that differently. */
function onTerminal(line: string, env = {}) {
  const args =
    process.platform === 'linux' ? ['-qec', line, '/dev/null'] : ['-q', '/dev/null', 'sh', '-c', line];
  // script waits for every child that it has, so it must not inherit the one that tethers it.
  return plane.run('sh', ['-c', 'script "$@"; exit', 'sh', ...args], {
    env: { TERM: 'xterm', NO_COLOR: undefined, FORCE_COLOR: undefined, ...env },
  });
}

test('a table lists what changed, in line, and the summary counts the rest', async () => {
  const { namespace, args } = await applier();
  await succeed(inventory(args([configMap('same'), configMap('old')])));
  const next = args([configMap('same'), deployment('api')]);

  const { stdout, stderr } = await succeed(inventory(next, { env: { FORCE_COLOR: undefined, CI: 'true' } }));

  expect(stdout).toBe(`KIND         NAMESPACE       NAME   ACTION
Deployment   ${namespace}   api    created
ConfigMap    ${namespace}   old    deleted

${namespace}/web: 1 created, 1 deleted, 1 unchanged
`);
  expect(stderr).toContain(`${namespace}/web: 2 planned\n`);
  expect(stderr).not.toContain(ESC);
  expect((await inventory(next)).stdout).toBe(`${namespace}/web: 2 unchanged\n`);
  const uid = await admin.uid(configMap('same', namespace));
  expect((await inventory([...next, '-o', 'wide'])).stdout).toMatch(RegExp(`same +unchanged +v1 +${uid}`));
});

test('JSON and YAML say the same, and flags may come before the command', async () => {
  const { args } = await applier();
  const apply = args([configMap('a'), deployment('api')]);
  await succeed(inventory(apply));
  const { json } = await inventory(['-o=json', ...apply.slice(2), ...apply.slice(0, 2)]);
  expect(json).toMatchObject({ ok: true, changes: [{ action: 'unchanged' }, { action: 'unchanged' }] });
  expect(load((await inventory([...apply, '-o', 'yaml'])).stdout)).toEqual(json);
  expect((await inventory([...apply, '-o', 'name'])).stdout).toBe('configmap/a\ndeployment.apps/api\n');
});

test('a failed object gives exit 1, with the result on stdout and the cause on stderr', async () => {
  const { namespace, args } = await applier();
  const apply = args([configMap('good'), deployment('bad', '', { spec: { replicas: -1 } })]);
  const { code, json, stderr } = await inventory([...apply, '-o', 'json']);
  expect(code).toBe(1);
  expect(json).toMatchObject({ ok: false, changes: [{ action: 'created' }, { action: 'failed' }] });
  expect(stderr).toMatch(RegExp(`error: Deployment ${namespace}/bad: .*spec.replicas`));
  expect((await inventory(apply)).stdout).toMatch(/bad +failed +rejected +.*spec.replicas/);
});

test('diff exits with 0 for the same, 1 for different and 2 for an error', async () => {
  const { namespace, args } = await applier();
  const withText = (text: string) => configMap('a', '', { data: { text } });
  await succeed(inventory(args([withText('one\ntwo\n')])));

  const different = await inventory(args([withText('one\nthree\n')], 'diff'));
  expect(different.code).toBe(1);
  expect(different.stdout).toContain(`ConfigMap ${namespace}/a updated\n--- live/${namespace}/ConfigMap/a\n`);
  expect(different.stdout).toContain('\n     one\n-    two\n+    three\n');
  expect((await inventory(args([withText('one\ntwo\n')], 'diff'))).code).toBe(0);
  expect((await inventory(args([deployment('bad', '', { spec: { replicas: -1 } })], 'diff'))).code).toBe(2);
});

test('a diff for one more argument and one more variable is three lines, and two fields', async () => {
  const { args } = await applier();
  const api = (flags: string[], names: string[]) => {
    const made = deployment('api');
    const env = names.map((name) => ({ name, value: name.toLowerCase() }));
    Object.assign(made.spec.template.spec.containers[0], { args: flags, env });
    return [made];
  };
  await succeed(inventory(args(api(['--a', '--b', '--c'], ['A', 'B', 'C']))));
  const diff = args(api(['--new', '--a', '--b', '--c'], ['NEW', 'A', 'B', 'C']), 'diff');

  const { stdout } = await inventory(diff);
  const changed = stdout.match(/^[-+] .*/gm).map((line) => line.replace(/ +/, ' '));
  expect(changed).toEqual(['+ - "--new"', '+ - name: NEW', '+ value: new']);
  expect(stdout).toMatch(/^@@ .* @@ spec.template.spec.containers\[main\].args$/m);
  expect((await inventory([...diff, '-o', 'json'])).json.changes[0].fields).toEqual([
    { path: '/spec/template/spec/containers/0/args/0', after: '--new' },
    { path: '/spec/template/spec/containers/0/env/0', after: { name: 'NEW', value: 'new' } },
  ]);
});

test('deleting an inventory that does not exist is done, with a notice', async () => {
  const { code, stdout, stderr } = await inventory(['delete', 'web', '-n', await admin.namespace()]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
  expect(stderr).toMatch(/^notice: .*web.*\n$/);
});

test('a terminal gets colour and one progress line, which is erased before the result', async () => {
  const { args } = await applier();
  const { stdout } = await succeed(onTerminal(`${command} ${args(many(3)).join(' ')}`));
  const [progress, result] = stdout.split(`\r${ESC}[KKIND`);
  expect(progress).toContain('/web 0/3');
  expect(progress).not.toContain('\n');
  expect(result).toContain(`${ESC}[32mcreated`);
});

test('NO_COLOR takes the colour from a terminal, and a dumb one gets no escape at all', async () => {
  const line = async () => `${command} ${(await applier()).args(many(1)).join(' ')}`;
  const colourless = await succeed(onTerminal(await line(), { NO_COLOR: '1' }));
  expect(colourless.stdout.replaceAll(`${ESC}[K`, '')).not.toContain(ESC);
  expect((await succeed(onTerminal(await line(), { TERM: 'dumb' }))).stdout).not.toContain(ESC);
});

test('a reader that has left does not stop the run, and a slow one gets every byte', async () => {
  const { namespace, args } = await applier();
  const running = inventory(args(many(500)));
  running.child.stdout.destroy();
  running.child.stderr.destroy();
  expect((await running).code).toBe(0);

  const slow = await plane.run('sh', ['-c', `${command} list web -n ${namespace} -o json | (sleep 2; cat)`]);
  expect(slow.stdout.length).toBeGreaterThan(2 ** 16);
  expect(slow.json.entries.filter(({ state }) => state === 'present')).toHaveLength(500);
  expect(slow.json.lock).toBeUndefined();
});

test.runIf(process.platform === 'linux')('output that cannot be written is an error', async () => {
  const { code, stderr } = await plane.run('sh', ['-c', `${command} list -o json > /dev/full`]);
  expect(code).toBe(1);
  expect(stderr).toContain('error: cannot write the output: no space left on device');
});

test('control characters in a name, a file or an argument never reach the terminal', async () => {
  const { namespace, args } = await applier();
  const name = `a${ESC}[2J\x9b\u202eb`;
  const role = object('rbac.authorization.k8s.io/v1', 'Role', name);
  const apply = args([role, configMap(name)]);
  const runs = [await inventory(args([object('v1', name, 'x')])), await inventory([name])];
  for (const format of ['table', 'wide', 'json', 'yaml', 'name']) {
    runs.push(await inventory([...apply, '-o', format]));
    runs.push(await inventory(['list', 'web', '-n', namespace, '-o', format]));
  }
  for (const { stdout, stderr } of runs) {
    expect(stdout + stderr).toContain('a\\u001b[2J\\u009b\\u202eb');
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/\p{Cc}|\u202e/u);
  }
});
