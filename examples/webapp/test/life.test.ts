// The operator's whole life on a real control plane, as its own ServiceAccount. Each test goes on from the last.
import assert from 'node:assert/strict';
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  KubeConfig,
  KubernetesObjectApi,
  PatchStrategy,
  type KubernetesObject,
} from '@kubernetes/client-node';
import { parseManifests } from 'kube-inventory';
import type { Condition } from 'kube-inventory/operator';
import { startControlPlane, startKubelet } from 'kube-inventory/testing';

const plane = await startControlPlane();
const kubelet = await startKubelet(plane, { namespace: 'shop' });
const kubeConfig = new KubeConfig();
kubeConfig.loadFromFile(plane.kubeconfig);
const api = KubernetesObjectApi.makeApiClient(kubeConfig);

const named = (apiVersion: string, kind: string, name: string) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'shop' },
});
const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
const shop = named('example.com/v1', 'WebApp', 'shop');
const database = named('apps/v1', 'StatefulSet', 'shop-db');
const application = named('apps/v1', 'Deployment', 'shop');

type Live = KubernetesObject & { data?: object; status?: { conditions?: Condition[] } };

const read = (object: typeof namespace) =>
  api.read<Live>(object).catch((error) => (error.code === 404 ? undefined : Promise.reject(error)));
const password = async () => (await read(named('v1', 'Secret', 'shop-db')))?.data;
const run = (image: string) => api.create({ ...shop, spec: { image } });
const setImage = (image: string) =>
  api.patch(
    { ...shop, spec: { image } },
    undefined,
    undefined,
    undefined,
    undefined,
    PatchStrategy.MergePatch,
  );

/** Repeats a check until it passes, for up to a minute. */
async function eventually(check: () => unknown, giveUpAt = Date.now() + 60_000): Promise<void> {
  try {
    await check();
  } catch (error) {
    if (Date.now() > giveUpAt) throw error;
    await sleep(100);
    await eventually(check, giveUpAt);
  }
}

const gone = (object: typeof namespace) =>
  eventually(async () => assert.equal(await read(object), undefined));
const reaches = (reason: string) =>
  eventually(async () => {
    const { metadata, status } = (await read(shop)) ?? {};
    const ready = status?.conditions?.find(({ type }) => type === 'Ready');
    assert.deepEqual(
      [ready?.reason, ready?.observedGeneration],
      [reason, metadata?.generation],
      ready?.message,
    );
  });

/** For each backup, whether the database was still there. */
const backups: boolean[] = [];
const backup = createServer(async (_, response) => {
  backups.push((await read(database)) !== undefined);
  response.end();
});
await once(backup.listen(0, '127.0.0.1'), 'listening');

const replicas: { process: ChildProcess; log: string }[] = [];
async function startReplica(says: RegExp) {
  const { kubeconfig } = await plane.serviceAccount({
    namespace: 'webapp-operator',
    name: 'webapp-operator',
  });
  const backupUrl = `http://127.0.0.1:${(backup.address() as AddressInfo).port}`;
  const child = spawn(process.execPath, ['--import', 'tsx', 'operator.ts', 'webapp-operator', backupUrl], {
    env: { ...process.env, KUBECONFIG: kubeconfig },
  });
  const replica = { process: child, log: '' };
  child.stderr.on('data', (text) => (replica.log += text));
  replicas.push(replica);
  await eventually(() => assert.match(replica.log, says));
  return replica;
}

after(async () => {
  for (const replica of replicas) replica.process.kill('SIGKILL');
  backup.close();
  await kubelet.stop();
  await plane.stop();
});

test('it installs a WebApp in order', async () => {
  const files = ['crd.yaml', 'rbac.yaml', 'deployment.yaml'];
  const manifests = files.flatMap((file) => parseManifests(readFileSync(file, 'utf8')));
  await plane.cluster.inventory({ namespace: 'webapp-operator', name: 'operator' }).apply(manifests);
  await startReplica(/leading/);
  await api.create(namespace);
  await run('app:1');
  await reaches('Applied');
  assert.deepEqual(kubelet.order().slice(0, 2), ['shop-db-0', 'shop-migrate']);
});

test('a standby takes over, and repairs drift', async () => {
  const standby = await startReplica(/waiting for the Lease/);
  replicas[0]?.process.kill('SIGTERM');
  await eventually(() => assert.match(standby.log, /leading/));
  await api.delete(application);
  await eventually(async () => assert.ok(await read(application)));
});

test('an upgrade migrates again, and a migration that fails leaves the old version running', async () => {
  // The stand-in kubelet fails a pod whose image has the tag `fail`.
  await setImage('app:fail');
  await reaches('Unhealthy');
  assert.match(JSON.stringify(await read(application)), /"app:1"/);
  await setImage('app:2');
  await reaches('Applied');
  assert.match(JSON.stringify(await read(application)), /"app:2"/);
});

test('a foreground delete takes a backup first, and a new owner of the same name has the same password', async () => {
  const before = await password();
  assert.ok(before);
  await api.delete(shop, undefined, undefined, undefined, undefined, 'Foreground');
  await gone(shop);
  assert.deepEqual([backups, await read(database), await read(application)], [[true], undefined, undefined]);
  await run('app:2');
  await reaches('Applied');
  assert.deepEqual(await password(), before);
});

test("the owner's namespace can be deleted, and no ledger is left", async () => {
  await api.delete(namespace);
  await gone(namespace);
  const { inventories } = await plane.cluster.list({ namespace: 'webapp-operator' });
  assert.deepEqual(
    inventories.map(({ name }) => name),
    ['operator'],
  );
});

test('it never lacked a right', () => {
  for (const { log } of replicas) assert.doesNotMatch(log, /forbidden: User/);
});
