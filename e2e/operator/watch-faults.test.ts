import { cpSync, rmSync } from 'node:fs';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { accessTo, configMap, eventually, ownPlane, testProxy, scratch } from '../support/index.js';
import { ownerKind, testController } from '../support/operator-library.js';
import { reaches } from '../support/operator.js';

const plane = await ownPlane();
const { admin } = plane;

/** Owners at rest behind a proxy. `change` does what only a watch can reveal, and `caughtUp` waits for its effect. */
async function atRest(through = async (access) => access) {
  const kind = await ownerKind(admin);
  const proxy = await testProxy(plane);
  const controller = await testController(await through(proxy), kind);
  const owners = {};
  for (const name of ['edited', 'deleted', 'drifted']) {
    owners[name] = await reaches(admin, await kind.create(name), 'Applied');
  }
  await controller.settled();
  const change = async () => {
    await admin.patch(owners.edited, { spec: { size: 2 } });
    await admin.delete(owners.deleted);
    await admin.delete(configMap('drifted', kind.ns));
    await kind.create('new');
  };
  const caughtUp = () =>
    eventually(
      async () => {
        const members = (await admin.list('v1', 'ConfigMap', kind.ns)).filter(({ data }) => data.size);
        const sizes = Object.fromEntries(members.map(({ metadata, data }) => [metadata.name, data.size]));
        expect(sizes).toEqual({ edited: '2', drifted: '1', new: '1' });
      },
      { timeoutMs: 100_000 },
    );
  return { kind, owners, proxy, controller, change, caughtUp };
}

const isOwnerList = ({ path, watch }) => path.endsWith('/widgets') && !watch;

test('a dropped watch goes on from where it was, and needs no list to catch up', async () => {
  const { proxy, change, caughtUp } = await atRest();
  proxy.reset();
  const dropping = proxy.rule({ match: { watch: true }, fault: 'drop' });
  proxy.disconnect();
  await change();
  await eventually(() => dropping.hits >= 4);
  dropping.remove();
  await caughtUp();
  expect(proxy.seen(isOwnerList)).toEqual([]);
});

const expired = { type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired' } };

test.each([
  ['as its status', { status: 410 }],
  ['inside the stream', { status: 200, body: `${JSON.stringify(expired)}\n` }],
])('nothing is missed when a watch gets 410 %s', async (_, respond) => {
  const { proxy, change, caughtUp } = await atRest();
  let changed;
  proxy.reset();
  proxy.rule({ match: { watch: true }, times: 2, before: () => (changed ??= change()), respond });
  proxy.disconnect();
  await caughtUp();
  expect(proxy.seen(isOwnerList)).toHaveLength(1);
});

const line = (event) => ({ status: 200, body: `${JSON.stringify(event)}\n` });

test.each([
  ['an error other than 410', { type: 'ERROR', object: { kind: 'Status', code: 504, reason: 'Timeout' } }],
  ['an older version', { type: 'MODIFIED', object: { metadata: { name: 'old', resourceVersion: '1' } } }],
])('the owners are listed before the next watch after %s in the stream', async (_, event) => {
  const { proxy } = await atRest();
  const ofOwners = ({ path }) => path.endsWith('/widgets');
  proxy.reset();
  proxy.rule({ match: (request) => ofOwners(request) && request.watch, times: 1, respond: line(event) });
  proxy.disconnect();
  await eventually(() => proxy.seen(ofOwners).length >= 2);
  expect(
    proxy
      .seen(ofOwners)
      .slice(0, 2)
      .map(({ watch }) => watch),
  ).toEqual([true, false]);
});

test('a watch that is never answered is replaced', async () => {
  const { proxy, change, caughtUp } = await atRest();
  const silence = proxy.rule({ match: { watch: true }, times: 2, fault: 'hang' });
  proxy.disconnect();
  await eventually(() => silence.hits === 2);
  await change();
  await caughtUp();
});

test('when every open connection dies silently, the controller goes on with new ones', async () => {
  const sockets = [];
  const relay = async ({ url, kubeConfig }) => {
    const server = createServer((near) => {
      const far = connect(new URL(url).port, '127.0.0.1');
      for (const socket of [near, far]) sockets.push(socket.on('error', () => {}));
      near.pipe(far).pipe(near);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void (server.close(), sockets.forEach((socket) => socket.destroy())));
    const cluster = {
      ...kubeConfig.getCurrentCluster(),
      server: `https://127.0.0.1:${server.address().port}`,
    };
    return accessTo(cluster, kubeConfig.getCurrentUser());
  };
  const { controller, change, caughtUp } = await atRest(relay);
  // A busy moment leaves many idle connections behind, and each of them dies too.
  await Promise.all(Array.from({ length: 16 }, () => controller.cluster.list({ namespace: 'default' })));
  for (const socket of sockets) socket.unpipe();
  await change();
  await caughtUp();
});

test('a controller outlives a restart of the API server', async () => {
  const { controller, change, caughtUp } = await atRest();
  await plane.restartApiServer(() => eventually(() => controller.seen('warning').length > 0));
  await change();
  await caughtUp();
});

// Last, since the controller manager's own watches do not get over it.
test('after etcd is restored to an older revision, no new, edited or deleted owner is missed', async () => {
  const { kind, owners, controller, change, caughtUp } = await atRest();
  const backup = scratch();
  await plane.restartEtcd((data) => cpSync(data, backup, { recursive: true }));
  // The watches get far ahead of the backup, so that the test's own writes do not catch up with them.
  const filler = await admin.namespace();
  await Promise.all(Array.from({ length: 300 }, (_, at) => admin.create(configMap(`c${at}`, filler))));
  await reaches(admin, await kind.create('lost'), 'Applied');
  const { metadata } = await admin.get(configMap('lost', kind.ns));
  await controller.settled();

  await plane.restartEtcd((data) => {
    rmSync(data, { recursive: true });
    cpSync(backup, data, { recursive: true });
  });
  await change();
  const edited = await admin.get(owners.edited);
  expect(Number(edited.metadata.resourceVersion)).toBeLessThan(Number(metadata.resourceVersion));
  await caughtUp();
  await eventually(() => controller.seen('gone').some(({ owner }) => owner.name === 'lost'));
});
