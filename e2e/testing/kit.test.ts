// kube-inventory/testing, as a user's test process meets it.
import { execFileSync } from 'node:child_process';
import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.js';
import { connectionOf } from '../../src/cluster/connection.js';
import { builtInKinds } from '../../src/kube/built-in-kinds.js';
import { findServerPrograms } from '../../src/testing/programs.js';
import { eventually, plane, run, scratch, scratchFile } from '../support/index.js';
import { buildProgram } from '../support/program.js';

const program = await buildProgram(`
  import { startControlPlane } from 'kube-inventory/testing';
  const { cluster, hasControllerManager } = await startControlPlane();
  const inventory = cluster.inventory({ namespace: 'default', name: 'a' });
  const { ok } = await inventory.apply([{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }]);
  console.log(JSON.stringify({ ok, hasControllerManager }));
  setInterval(() => {}, 1000);
`);

/** A PATH with what the shell needs, and none of the servers. */
function bareFolder() {
  const folder = scratch();
  for (const name of ['sleep', 'rm'])
    symlinkSync(
      execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim(),
      join(folder, name),
    );
  return folder;
}

test('with no programs, the error says how to get them', async () => {
  const { code, stderr } = await run(process.execPath, [program], { env: { PATH: bareFolder() } });
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/Cannot find etcd and kube-apiserver.*conda-forge/),
  ]);
});

test("with envtest's programs it warns, stays on loopback, ignores the user's kubeconfig, and ends with a killed test", async () => {
  const [assets, temporary, { etcd, apiServer }] = [scratch(), scratch(), findServerPrograms()];
  symlinkSync(etcd, join(assets, 'etcd'));
  symlinkSync(apiServer, join(assets, 'kube-apiserver'));
  const KUBECONFIG = scratchFile('kubeconfig', 'this: [does not parse');
  const env = { PATH: bareFolder(), KUBEBUILDER_ASSETS: assets, TMPDIR: temporary, KUBECONFIG };
  const running = run(process.execPath, [program], { env });
  onTestFinished(async () => void (await running.kill()));
  await eventually(() => running.output.stdout !== '' || running.child.exitCode !== null, {
    timeoutMs: 170_000,
  });
  expect(running.output.stderr).toMatch(/no controller manager.*nothing is garbage-collected/);
  expect(JSON.parse(running.output.stdout)).toEqual({ ok: true, hasControllerManager: false });

  const processes = () =>
    execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.includes(temporary));
  const servers = processes().filter((line) => line.startsWith(assets));
  expect(servers).toHaveLength(2);
  const hosts = servers.join(' ').match(/(?<=:\/\/|-address=)[^:\s]+/g);
  expect(new Set(hosts)).toEqual(new Set(['127.0.0.1']));

  await running.kill('SIGKILL');
  await eventually(() => expect([processes(), readdirSync(temporary)]).toEqual([[], []]));
});

test('the table of built-in kinds agrees with the server', async () => {
  const { client, discovery } = connectionOf(connect(plane.kubeConfig));
  const catalog = await discovery.refresh(client);
  const facts = ({ kind, plural, namespaced, aliases }) => [kind, plural, namespaced, new Set(aliases)];
  // An older server lacks a few.
  const served = builtInKinds().filter(({ group, kind }) => catalog.find(group, kind));
  expect(served.length).toBeGreaterThan(45);
  expect(served.map(facts)).toEqual(served.map(({ group, kind }) => facts(catalog.find(group, kind))));
});
