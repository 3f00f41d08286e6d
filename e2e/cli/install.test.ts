import { appendFileSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import { admin, configMap, manifestFile, plane, root, run, scratch, succeed } from '../support/index.js';
import { copyOfProject, tarball } from '../support/package.js';

const program = `
import { readFileSync } from 'node:fs';
import { KubeConfig } from '@kubernetes/client-node';
import { connect, parseManifests } from 'kube-inventory';

const [namespace, file] = process.argv.slice(2);
const kubeConfig = new KubeConfig();
kubeConfig.loadFromDefault();
const inventory = connect(kubeConfig).inventory({ namespace, name: 'web' });
const result = await inventory.apply(parseManifests(readFileSync(file, 'utf8')));
console.log(JSON.stringify(result));
`;

const typed = `
import { KubeConfig, V1ConfigMap } from '@kubernetes/client-node';
import { connect } from 'kube-inventory';
import { createReconciler, runController } from 'kube-inventory/operator';

const cluster = connect(new KubeConfig());
const inventory = cluster.inventory({ namespace: 'shop', name: 'web' });
await inventory.apply([{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data: {} }]);
await inventory.apply([new V1ConfigMap()]);
// @ts-expect-error
await inventory.delete({ prune: true });
const reconcile = createReconciler(cluster, { ledgerNamespace: 'shop', render: async () => [] });
await reconcile({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'a', uid: 'b' }, spec: {} });
await runController(cluster, { apiVersion: 'v1', kind: 'Namespace', reconcile });
`;

const imports = `
import { connect } from 'kube-inventory';
import { createReconciler } from 'kube-inventory/operator';
// @ts-expect-error
createReconciler(connect(), {});
`;

// An unref'd timer fires only if something else holds the process. The exit code then says so.
const failIfHeld = `setTimeout(() => process.exit(9), 3000).unref();`;

const printImports = `
import { writeSync } from 'node:fs';
export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));
`;

async function gitUrl() {
  const cwd = copyOfProject();
  const commit = '-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -m copy';
  for (const line of ['init', 'add .', commit]) await succeed(run('git', line.split(' '), { cwd }));
  return `git+${pathToFileURL(cwd)}`;
}

describe.each([
  ['npm pack', tarball],
  ['a git URL', gitUrl],
])('installed into an empty folder from %s', (_, source) => {
  const cwd = scratch({ 'package.json': '{}' });
  const node = (text: string, ...args: string[]) => {
    writeFileSync(join(cwd, 'main.mjs'), text);
    return succeed(plane.run(process.execPath, ['main.mjs', ...args], { cwd }));
  };

  beforeAll(async () => {
    const flags = ['--prefer-offline', '--no-audit', '--no-fund'];
    await succeed(run('npm', ['install', ...flags, await source()], { cwd }));
  }, 900_000);

  test('the command applies, also as a kubectl plugin', async () => {
    const namespace = await admin.namespace();
    const env = { PATH: `${join(cwd, 'node_modules/.bin')}:${process.env.PATH}` };
    const file = manifestFile([configMap('settings')]);
    await succeed(plane.run('inventory', ['apply', 'web', '-n', namespace, '-f', file], { env }));

    const { json } = await plane.kubectl(['inventory', 'list', 'web', '-n', namespace, '-o', 'json'], {
      env,
    });
    const { uid } = (await admin.get(configMap('settings', namespace))).metadata;
    expect(json.entries).toMatchObject([{ name: 'settings', uid, state: 'present' }]);
  });

  test('a ten-line program applies with the library, and exits by itself', async () => {
    const namespace = await admin.namespace();
    const { json } = await node(program + failIfHeld, namespace, manifestFile([configMap('settings')]));
    const { uid } = (await admin.get(configMap('settings', namespace))).metadata;
    expect(json).toMatchObject({ ok: true, changes: [{ action: 'created', name: 'settings', uid }] });
  });

  test('its types take object literals and models, and refuse a wrong option', async () => {
    writeFileSync(join(cwd, 'typed.mts'), typed);
    const flags = '--noEmit --strict --skipLibCheck --module nodenext --target es2022'.split(' ');
    await succeed(run(join(root, 'node_modules/.bin/tsc'), [...flags, 'typed.mts'], { cwd }));
  });

  test.each([
    ['node10', 'commonjs'],
    ['node16', 'node16'],
    ['bundler', 'esnext'],
  ])('both entry points have types under moduleResolution %s', async (resolution, module) => {
    const file = resolution === 'node16' ? 'imports.mts' : 'imports.ts';
    writeFileSync(join(cwd, file), imports);
    const flags = `--noEmit --strict --skipLibCheck --target es2022 --module ${module} --moduleResolution ${resolution}`;
    await succeed(run(join(root, 'node_modules/.bin/tsc'), [...flags.split(' '), file], { cwd }));
  });

  test('connect() with no argument finds the cluster, and the program exits by itself', async () => {
    const { json } = await node(`
      import { connect } from 'kube-inventory';
      console.log(JSON.stringify(await connect().list({ namespace: '${await admin.namespace()}' })));
      ${failIfHeld}
    `);
    expect(json).toEqual({ inventories: [] });
  });

  test('the bundle comes with the licences of the packages in it', () => {
    const notices = readFileSync(
      join(cwd, 'node_modules/kube-inventory/dist/bin/THIRD-PARTY-LICENSES.txt'),
      'utf8',
    );
    for (const name of ['@kubernetes/client-node', 'commander', 'js-yaml', 'jsonpath-plus', 'pino']) {
      expect(notices).toMatch(RegExp(`^${name} \\d.*\\n\\n.*\\S`, 'm'));
    }
  });

  test('importing the library loads neither the command, the Bundle operator nor client-node', async () => {
    writeFileSync(join(cwd, 'hooks.mjs'), printImports);
    const { stdout } = await node(`
      import { register } from 'node:module';
      register('./hooks.mjs', import.meta.url);
      await import('kube-inventory');
    `);
    expect(stdout).toContain('/kube-inventory/dist/ledger/');
    expect(stdout).not.toMatch(/\/kube-inventory\/dist\/(bin|cli|bundle)\/|@kubernetes\/client-node/);
  });

  test("importing the operator's API loads neither the test kit, pino nor prom-client", async () => {
    writeFileSync(join(cwd, 'hooks.mjs'), printImports);
    const { stdout } = await node(`
      import { register } from 'node:module';
      register('./hooks.mjs', import.meta.url);
      await import('kube-inventory');
      await import('kube-inventory/operator');
    `);
    expect(stdout).toContain('/kube-inventory/dist/operator/process/run-operator.js');
    expect(stdout).not.toMatch(/\/dist\/testing\/|\/node_modules\/(pino|prom-client)\//);
  });
});

test('the build fails on a warning', async () => {
  const cwd = copyOfProject();
  symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'));
  appendFileSync(join(cwd, 'src/cli/main.ts'), 'console.log({ twice: 1, twice: 2 });');
  const { code, stderr } = await run(process.execPath, ['scripts/build.js', '--command-only'], { cwd });
  expect(stderr).toContain('The build has warnings');
  expect(code).toBe(1);
});
