import { symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MAX_INPUT_BYTES } from '../../src/manifest/parse.js';
import {
  admin,
  commandPath,
  configMap,
  inventory,
  run,
  scratch,
  succeed,
  testProxy,
  toYaml,
} from '../support/index.js';

const yaml = (name: string) => toYaml([configMap(name)]);

test('-f reads files, folders and stdin, and -R the folders inside', async () => {
  const cwd = scratch({
    'app/a.yaml': `\ufeff# saved on Windows\n---\n${yaml('a')}---\n`.replaceAll('\n', '\r\n'),
    'app/b.yml': yaml('b'),
    'app/c.json': JSON.stringify(configMap('c')),
    'app/README.md': 'not: [a manifest',
    'app/inner/d.yaml': yaml('d'),
    'any-name': yaml('e'),
  });
  symlinkSync('..', join(cwd, 'app/inner/loop'));
  const args = ['apply', 'web', '-n', await admin.namespace(), '-f', 'app', '-f', 'any-name', '-f', '-'];
  const names = async (...more: string[]) => {
    const { json } = await succeed(inventory([...args, ...more, '-o', 'json'], { cwd, stdin: yaml('f') }));
    return json.changes.map(({ name }) => name).sort();
  };
  expect(await names()).toEqual([...'abcef']);
  expect(await names('-R')).toEqual([...'abcdef']);
});

const cwd = scratch({
  'good.yaml': yaml('good'),
  'twice.yaml': `\n\n${yaml('good')}immutable: true\n`,
  'syntax.yaml': `${yaml('a')}  bad: [\n`,
  'nameless.yaml': `${yaml('a')}---\napiVersion: v1\nkind: Service\nmetadata: {}\n`,
  'comments.yaml': '# nothing\n',
  'hollow/inner/a.yaml': yaml('a'),
  'huge.yaml': '',
});
truncateSync(join(cwd, 'huge.yaml'), MAX_INPUT_BYTES);
writeFileSync(join(cwd, 'latin1.yaml'), yaml('café'), 'latin1');

test.each([
  ['apply web -f good.yaml -f absent.yaml', /absent.yaml: no such file or directory/],
  ['apply web -f good.yaml -f syntax.yaml', /syntax.yaml:\d+/],
  ['apply web -f nameless.yaml', /nameless.yaml:8: .*Service.*name/],
  ['apply web -f good.yaml -f twice.yaml', /twice.yaml:3.*good.yaml:1|good.yaml:1.*twice.yaml:3/],
  ['apply web -f comments.yaml', /--allow-empty/],
  ['apply web -f good.yaml -f hollow', /hollow: the folder has no .*-R/],
  ['apply web -f latin1.yaml', /latin1.yaml: .*utf-8/],
  ['apply web -f good.yaml -f huge.yaml', /huge.yaml: .*limit of \d+ MiB/],
  ['apply web -f /dev/zero', /zero: .*limit of \d+ MiB/],
  ['apply web -f - -f -', /only once/],
  ['apply Web_1 -f good.yaml', /"Web_1" cannot name an inventory/],
  ['apply web -f good.yaml --namespace=', /"" is not a valid namespace/],
  ['apply web', /--filename/],
  ['apply -f good.yaml', /missing required argument 'name'/],
  ['apply web -f good.yaml twice.yaml', /too many arguments/],
  ['apply web -f good.yaml --dryrun', /Did you mean --dry-run/],
  ['apply web -f good.yaml --timeout 30', /with its unit/],
  ['apply web -f good.yaml -o xml', /table, wide, json, yaml, name/],
  ['aply web', /Did you mean apply/],
  ['adopt web', /exactly one of/],
  ['adopt web cm/a -l a=b', /exactly one of/],
  ['adopt web cm/a --retire', /--retire needs --from/],
  ['release web', /either KIND\/NAME or --all/],
  ['release web cm/a --all', /either KIND\/NAME or --all/],
  ['list web -A', /cannot be used/],
  ['list web --check --ledger-only', /cannot be used/],
])('`%s` is refused with exit 2, and writes nothing', async (line, cause) => {
  const proxy = await testProxy();
  const { code, stdout, stderr } = await proxy.inventory(line.split(' '), { cwd });
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(/^error: /);
  expect({ code, stdout, writes: proxy.writes() }).toEqual({ code: 2, stdout: '', writes: [] });
});

test('an endless pipe is refused at the limit', async () => {
  const { code, stderr } = await run('sh', [
    '-c',
    'yes | "$0" "$1" apply web -f -',
    process.execPath,
    commandPath,
  ]);
  expect(stderr).toMatch(/^error: stdin: .*limit/);
  expect(code).toBe(2);
});

test.each(['', 'apply', 'diff', 'delete', 'list', 'record', 'adopt', 'release', 'owner'])(
  '`inventory %s --help` gives examples, with no kubeconfig',
  async (name) => {
    const { stdout } = await succeed(run(process.execPath, [commandPath, name, '--help'].filter(Boolean)));
    expect(stdout).toMatch(RegExp(`Examples:[^]*inventory ${name}`));
  },
);

test('a long input is parsed while the ledger is read, and a fault at its end still writes nothing', async () => {
  const proxy = await testProxy();
  const stdin = `${Array.from({ length: 30_000 }, (_, n) => yaml(`n${n}`)).join('---\n')}---\na: b: c\n`;
  const args = ['apply', 'web', '-n', await admin.namespace(), '-f', '-'];

  const refused = await proxy.inventory(args, { stdin });
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('not valid YAML') });
  expect(proxy.requests.map(({ path }) => path.split('/').at(-1))).toContain('inventory.web');
  expect(proxy.requests.filter(({ method }) => method !== 'GET')).toEqual([]);

  proxy.close();
  expect(await proxy.inventory(args, { stdin })).toMatchObject({ code: 2, stderr: refused.stderr });
});
