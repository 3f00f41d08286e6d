import { expect, test } from 'vitest';
import {
  Admin,
  admin,
  configMap,
  customKind,
  eventually,
  plane,
  restrictedAccount,
  run,
  secret,
  testProxy,
} from './index.js';

test('a dropped request never reaches the server, and one whose reply is lost does', async () => {
  const namespace = await admin.namespace();
  const proxy = await testProxy();
  const client = new Admin(proxy.kubeConfig);
  proxy.rule({ match: { write: true }, nth: 1, fault: 'drop' });
  proxy.rule({ match: { write: true }, nth: 2, fault: 'lose-reply' });
  proxy.rule({ match: { write: true }, nth: 3, respond: { status: 429 } });
  const objects = ['dropped', 'lost', 'refused', 'passed'].map((name) => configMap(name, namespace));

  await expect(client.create(objects[0])).rejects.toThrow('socket hang up');
  await expect(client.create(objects[1])).rejects.toThrow('socket hang up');
  await expect(client.create(objects[2])).rejects.toThrow('429');
  await client.create(objects[3]);

  const live = await Promise.all(objects.map((object) => admin.get(object)));
  expect(live.map(Boolean)).toEqual([false, true, false, true]);
  expect(proxy.writes().map(({ status }) => status)).toEqual([undefined, 201, 429, 201]);
  expect(proxy.connections()).toBe(3);
});

test('a watch streams through the proxy', async () => {
  const namespace = await admin.namespace();
  const { crd, instance } = customKind();
  await admin.create(crd);
  const proxy = await testProxy();
  const watching = proxy.kubectl(['get', crd.metadata.name, '-n', namespace, '--watch', '-o', 'name']);
  await eventually(() => proxy.seen({ watch: true }).length > 0);
  await admin.create(instance('late', namespace));
  await eventually(() => expect(watching.output.stdout).toContain('/late'));
  await watching.kill();
});

test('a restricted account has its grants and no others, also through the proxy', async () => {
  const namespace = await admin.namespace();
  const account = await restrictedAccount(plane, namespace, [{ namespace, resources: ['configmaps'] }]);
  const client = new Admin((await testProxy(account)).kubeConfig);
  await client.create(configMap('allowed', namespace));
  await expect(client.create(secret('denied', namespace))).rejects.toThrow('403');
});

test('a program that is given no kubeconfig finds no cluster', async () => {
  expect((await run('kubectl', ['config', 'view', '-o', 'json'])).json.clusters).toBeNull();
});
