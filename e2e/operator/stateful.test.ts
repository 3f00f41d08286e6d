// examples/webapp: a database, a migration, an own status, and a backup before deletion.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, onTestFinished, test } from 'vitest';
import { webApp } from '../../examples/webapp/webapp.js';
import { connect } from '../../src/index.js';
import { createReconciler } from '../../src/operator/index.js';
import {
  admin,
  deployment,
  eventually,
  ledgerOf,
  object,
  plane,
  root,
  service,
  testProxy,
} from '../support/index.js';
import { startKubelet } from '../support/kubelet.js';
import { testProgram } from '../support/operator-library.js';
import { reaches, readyOf } from '../support/operator.js';

await admin.create(load(readFileSync(join(root, 'examples/webapp/crd.yaml'), 'utf8')));

const conditionOf = (owner, wanted) => owner.status.conditions.find(({ type }) => type === wanted);

async function openSite() {
  const [ledgerNamespace, ns] = [await admin.namespace('ledgers'), await admin.namespace()];
  const kubelet = await startKubelet(plane, { namespace: ns });
  const backup = { status: 200, calls: 0, url: '' };
  const server = createServer((request, response) => {
    backup.calls++;
    if (backup.status === 0) request.socket.destroy();
    else response.writeHead(backup.status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  backup.url = `http://127.0.0.1:${server.address().port}`;
  onTestFinished(async () => (server.close().closeAllConnections(), kubelet.stop()));
  const kinds = [
    ['v1', 'Secret'],
    ['v1', 'Service'],
    ['apps/v1', 'StatefulSet'],
    ['batch/v1', 'Job'],
    ['apps/v1', 'Deployment'],
  ];
  return {
    ...{ ledgerNamespace, ns, kubelet, backup },
    create: (name, image = 'app:1') =>
      admin.create(object('example.com/v1', 'WebApp', name, ns, { spec: { image } })),
    run: (access, file) =>
      testProgram(access, `import './examples/webapp/${file}';`, [ledgerNamespace, backup.url]),
    members: async () =>
      (await Promise.all(kinds.map(([version, kind]) => admin.list(version, kind, ns))))
        .flat()
        // The Secret is kept, and then loses its mark.
        .filter(
          ({ kind, metadata }) => kind !== 'Secret' || metadata.annotations['kube-inventory.dev/owner'],
        ),
    appPod: () => eventually(async () => (await admin.list('v1', 'Pod', ns, 'app=shop'))[0] ?? false),
  };
}

test('Ready follows the pods, a failed migration leaves the old version, and a backup precedes deletion', async () => {
  const site = await openSite();
  const proxy = await testProxy();
  await site.run(proxy, 'operator.ts');
  const owner = await site.create('shop', 'app:hang');
  await reaches(admin, owner, 'Progressing', /Job \S+shop-migrate/);
  await eventually(() => site.kubelet.order().includes('shop-migrate'));
  expect(await admin.get(deployment('shop', site.ns))).toBeUndefined();
  await site.kubelet.play(site.kubelet.started.at(-1).pod, 'ok');
  await reaches(admin, owner, 'Progressing', /^Deployment/);
  await site.kubelet.play(await site.appPod(), 'ok');
  const ready = await reaches(admin, owner, 'Applied');
  expect(site.kubelet.order().slice(0, 2)).toEqual(['shop-db-0', 'shop-migrate']);
  expect(ready.status.url).toBe(`http://shop.${site.ns}.svc`);
  expect(conditionOf(ready, 'Migrated')).toMatchObject({ status: 'True', reason: 'Done' });
  const [{ body }] = proxy
    .seen({ write: true, path: /shop\/status$/ })
    .filter(({ body }) => body.includes('Migrated'));
  expect(JSON.parse(body).status).toMatchObject({
    url: ready.status.url,
    conditions: [{ type: 'Migrated' }, { type: 'Ready' }],
  });

  proxy.reset();
  // The running operator goes on renewing its Lease through the other proxy.
  const apart = await testProxy();
  const resync = createReconciler(connect(apart.kubeConfig), webApp(site.ledgerNamespace, site.backup.url));
  expect((await resync(owner)).conditions).toEqual([readyOf(ready)]);
  expect(apart.writes()).toEqual([]);

  await site.kubelet.play(await site.appPod(), 'crash');
  await eventually(async () => readyOf(await admin.get(owner)).status !== 'True');
  await site.kubelet.play(await site.appPod(), 'ok');
  await reaches(admin, owner, 'Applied');
  expect(
    proxy.writes().filter(({ path }) => /\/(deployments|statefulsets|jobs|services|secrets)\//.test(path)),
  ).toEqual([]);

  const database = site.kubelet.started[0].pod;
  await site.kubelet.play(database, 'hang');
  await reaches(admin, owner, 'Progressing', /shop-db/);
  await admin.patch(owner, { spec: { image: 'app:fail' } });
  const gated = await reaches(admin, owner, 'Progressing', /shop-db/);
  expect(conditionOf(gated, 'Migrated')).toMatchObject({ status: 'False', reason: 'Pending' });
  await site.kubelet.play(database, 'ok');
  const failed = await reaches(admin, owner, 'Unhealthy', /shop-migrate/);
  expect(conditionOf(failed, 'Migrated')).toMatchObject({ status: 'False', reason: 'Failed' });
  const app = await admin.get(deployment('shop', site.ns));
  expect([app.spec.template.spec.containers[0].image, app.status.availableReplicas]).toEqual(['app:hang', 1]);

  site.backup.status = 0;
  await admin.delete(owner);
  await reaches(admin, owner, 'DeleteFailed', /finalize failed: fetch failed.*skip-hooks/);
  expect(await site.members()).toHaveLength(6);
  site.backup.status = 200;
  await admin.gone(owner);
  expect(await site.members()).toEqual([]);
});

test('the password survives an owner that lost its finalizer, and one that was deleted', async () => {
  const site = await openSite();
  const reconcile = createReconciler(
    connect(plane.kubeConfig),
    webApp(site.ledgerNamespace, site.backup.url),
  );
  const password = async () => (await admin.get(object('v1', 'Secret', 'shop-db', site.ns))).data;
  const first = await site.create('shop');
  await reconcile(first);
  const before = await password();
  await admin.patch(first, { metadata: { finalizers: null } });
  await admin.delete(first);

  const second = await site.create('shop');
  expect([(await reconcile(second)).error, await password()]).toEqual([undefined, before]);
  await admin.delete(second);
  await eventually(async () => !(await reconcile(second)).requeueAfterMs);
  const third = await reconcile(await site.create('shop'));
  expect([third.error, third.warnings, await password()]).toEqual([undefined, [], before]);
});

test("under client-node's informer, drift is repaired and a delayed deletion finishes", async () => {
  const site = await openSite();
  const owner = await site.create('shop');
  await site.run(plane, 'informer.ts');
  await reaches(admin, owner, 'Applied');
  const front = service('shop', site.ns);
  await admin.delete(front);
  await eventually(async () => (await admin.get(front)) !== undefined);

  await admin.patch(front, { metadata: { finalizers: ['example.com/slow'] } });
  await admin.delete(owner);
  await reaches(admin, owner, 'Deleting', /example.com\/slow/);
  await admin.patch(front, { metadata: { finalizers: null } });
  await admin.gone(owner);
  expect([await site.members(), site.backup.calls]).toEqual([[], 1]);
});

test('an operator that is killed at any write of a deletion deletes no member before the backup, and leaks none', async () => {
  const site = await openSite();
  const operatorVia = (access) =>
    createReconciler(connect(access.kubeConfig), {
      ...webApp(site.ledgerNamespace, site.backup.url),
      lockTtlMs: 600_000,
    });
  const healthy = operatorVia(plane);
  const proxy = await testProxy();

  for (let nth = 1, killed = true; killed; nth++) {
    const owner = await site.create(`shop-${nth}`);
    const { inventory } = await eventually(async () => {
      const outcome = await healthy(owner);
      return outcome.conditions[0].reason === 'Applied' && outcome;
    });
    const ledger = ledgerOf(inventory.name, inventory.namespace);
    await admin.delete(owner);

    // The nth write arrives, and no request after it.
    proxy.reset();
    const die = () => proxy.rule({ respond: { status: 403 } });
    const kill = proxy.rule({ match: { write: true }, nth, after: die, fault: 'lose-reply' });
    const doomed = operatorVia(proxy);
    Object.assign(site.backup, { status: 503, calls: 0 });
    await doomed(owner);
    expect(await site.members()).toHaveLength(6);
    site.backup.status = 200;
    await eventually(async () => kill.hits > 0 || !(await doomed(owner)).requeueAfterMs);
    killed = kill.hits > 0;

    const begun = (await site.members()).length < 6;
    const calls = site.backup.calls;
    // Stands for the ten minutes in which the lock would expire.
    const lock = (await admin.get(ledger))?.data.lock;
    if (lock)
      await admin.patch(ledger, { data: { lock: JSON.stringify({ ...JSON.parse(lock), ttlMs: 1 }) } });
    await eventually(async () => !(await healthy(owner)).requeueAfterMs);
    expect([await site.members(), await admin.get(ledger), await admin.get(owner)]).toEqual([
      [],
      undefined,
      undefined,
    ]);
    expect(site.backup.calls, `backups after write ${nth}`).toSatisfy((all) =>
      begun ? all === calls : all >= 2,
    );
    if (!killed) expect(nth).toBeGreaterThan(8);
  }
}, 300_000);
