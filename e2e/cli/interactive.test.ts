import { once } from 'node:events';
import { expect, test } from 'vitest';
import { spawnTethered } from '../../src/testing/tether.js';
import { shellWord } from '../../src/messages/shell.js';
import {
  admin,
  commandPath,
  configMap,
  eventually,
  inventory,
  job,
  ledgerOf,
  manifestFile,
  namespaceObject,
  object,
  plane,
  succeed,
  testProxy,
  unique,
  type Access,
  type Json,
} from '../support/index.js';

const claim = (name: string) =>
  object('v1', 'PersistentVolumeClaim', name, '', {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });
const server = plane.kubeConfig.getCurrentCluster()!.server;
const context = plane.kubeConfig.getCurrentContext();

async function site(objects: Json[]) {
  const namespace = await admin.namespace();
  const command = (verb: string, ...flags: string[]) => [verb, 'web', '-n', namespace, ...flags];
  const apply = (given: Json[], ...flags: string[]) => command('apply', '-f', manifestFile(given), ...flags);
  await succeed(inventory(apply(objects)));
  const exists = async (name: string) => (await admin.get(configMap(name, namespace))) !== undefined;
  return { namespace, command, apply, exists };
}

/** Starts the command on a terminal, and resolves once it asks. */
async function asking(args: string[], { kubeconfig }: Access = plane) {
  const line = `exec ${[process.execPath, commandPath, ...args, '-i'].map(shellWord).join(' ')}`;
  const flags =
    process.platform === 'linux' ? ['-qec', line, '/dev/null'] : ['-q', '/dev/null', 'sh', '-c', line];
  // script waits for every child that it has, so it must not inherit the one that tethers it.
  const child = spawnTethered('sh', ['-c', 'script "$@"; exit', 'sh', ...flags], {
    env: { ...process.env, KUBECONFIG: kubeconfig, TERM: 'xterm', NO_COLOR: '1' },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  let screen = '';
  child.stdout!.setEncoding('utf8').on('data', (text) => (screen += text));
  const closed = once(child, 'close');
  await eventually(() => expect(screen).toContain('(y/N)'));
  const type = async (keys: string) => {
    child.stdin!.write(keys);
    return { code: (await closed)[0], screen };
  };
  return { shown: screen, type };
}

test('it shows the cluster and the plan, marks lost data, and writes nothing before a yes', async () => {
  const space = namespaceObject(unique('reports'));
  const { namespace, apply, exists } = await site([configMap('old'), claim('data'), space]);
  const proxy = await testProxy();

  const { shown, type } = await asking(apply([configMap('new')]), proxy);

  expect(shown).toContain(`context ${proxy.kubeConfig.getCurrentContext()}, server ${proxy.url}\r\n`);
  expect(shown).toMatch(/new +created +- *\r/);
  expect(shown).toMatch(/old +deleted +- *\r/);
  expect(shown).toMatch(/data +deleted +loses data/);
  expect(shown).toMatch(/reports-\S+ +deleted +loses data/);
  expect(proxy.writes()).toEqual([]);
  expect((await type('y\n')).code).toBe(0);
  expect([await exists('old'), await exists('new')]).toEqual([false, true]);
  expect(await admin.list('v1', 'PersistentVolumeClaim', namespace)).toEqual([]);
});

test.each([
  ['a no', 'n\n'],
  ['an empty answer', '\n'],
  ['Ctrl-C', '\x03'],
  ['Ctrl-D', '\x04'],
])('%s exits 1, and nothing is written', async (_, keys) => {
  const { command } = await site([configMap('a')]);
  const proxy = await testProxy();
  const { code, screen } = await (await asking(command('delete'), proxy)).type(keys);
  expect([code, proxy.writes()]).toEqual([1, []]);
  expect(screen).toContain('nothing was written');
});

test.each(['apply', 'delete'])('%s leaves alone what another run adds while it asks', async (verb) => {
  const { namespace, command, apply, exists } = await site([configMap('a'), configMap('old')]);
  const { shown, type } = await asking(verb === 'apply' ? apply([configMap('a')]) : command('delete'));
  await succeed(
    inventory(
      apply(
        ['a', 'old', 'added'].map((name) => configMap(name)),
        '--timeout',
        '20s',
      ),
    ),
  );
  const ledger = await admin.get(ledgerOf('web', namespace));

  const { code, screen } = await type('y\n');

  expect(shown).not.toContain('added');
  expect([code, await exists('added')]).toEqual([1, true]);
  expect(screen).toMatch(/the plan has changed.*added would be deleted/);
  expect(await admin.get(ledgerOf('web', namespace))).toEqual(ledger);
});

test('it goes on after another run that gives it nothing more to delete', async () => {
  const { apply, exists } = await site([configMap('a'), configMap('old'), configMap('older')]);
  const { type } = await asking(apply([configMap('a')]));
  await succeed(inventory(apply([configMap('a'), configMap('old')])));
  expect([(await type('yes\n')).code, await exists('old')]).toEqual([0, false]);
});

test('an update that has turned into a recreate since it was shown is not carried out', async () => {
  const metadata = { annotations: { 'kube-inventory.dev/recreate': 'true' } };
  const settings = (key: string) => [configMap('settings', '', { metadata, data: { key } })];
  const { namespace, apply } = await site(settings('old'));
  const { type } = await asking(apply(settings('new')));
  const frozen = await admin.patch(configMap('settings', namespace), { immutable: true });

  expect(await type('y\n')).toMatchObject({ code: 1, screen: expect.stringContaining('not in the plan') });
  expect(await admin.uid(frozen)).toBe(frozen.metadata.uid);

  const again = await asking(apply(settings('new')));
  expect(again.shown).toContain('recreated');
  expect((await again.type('y\n')).code).toBe(0);
});

test('each command that writes takes its answer from a pipe too, and keeps stdout for the result', async () => {
  const annotations = { 'kube-inventory.dev/hook': 'pre-delete' };
  const kept = configMap('kept', '', { metadata: { annotations: { 'kube-inventory.dev/keep': 'true' } } });
  const objects = [kept, configMap('farewell', '', { metadata: { annotations } })];
  const { namespace, command, apply } = await site(objects);
  expect(await inventory(apply(objects, '-i'))).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining('y/N'),
  });
  await admin.create(configMap('stray', namespace));

  for (const [action, ...args] of [
    ['adopted', ...command('adopt', 'cm/stray')],
    ['released', ...command('release', 'cm/stray')],
    ['recorded', ...command('record', '-f', manifestFile([configMap('stray')]))],
    ['deleted', ...command('delete')],
  ]) {
    const { json, stderr } = await succeed(
      inventory([...args, '--interactive', '-o', 'json'], { stdin: 'y\n' }),
    );
    expect(stderr).toMatch(RegExp(`stray +${action}[^]*\\(y/N\\)`));
    expect(json.changes).toContainEqual(expect.objectContaining({ name: 'stray', action }));
  }
  expect(await admin.get(ledgerOf('web', namespace))).toBeUndefined();
});

test('manifests on stdin are refused, since the answer comes from there', async () => {
  const { code, stderr } = await inventory(['apply', 'web', '-i', '-f', '-'], {
    stdin: JSON.stringify(job('a')),
  });
  expect([code, stderr]).toEqual([2, expect.stringContaining('asks on stdin')]);
});

test('the first progress line names the context and the server, and the next a claim that is deleted', async () => {
  const { namespace, apply } = await site([configMap('a'), claim('data')]);
  const { stderr } = await succeed(inventory(apply([configMap('a')])));
  expect(stderr.split('\n').slice(0, 2)).toEqual([
    `${namespace}/web: context ${context}, server ${server}`,
    expect.stringMatching(/deletes PersistentVolumeClaim \S+data, which loses data/),
  ]);
});
