import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  admin,
  clusterRole,
  configMap,
  deployment,
  inventory,
  ledgerOf,
  manifestFile,
  scratch,
  service,
  succeed,
  testProxy,
  toYaml,
  unique,
} from '../support/index.js';

const apply = (namespace: string, objects: object[]) =>
  succeed(inventory(['apply', 'web', '-n', namespace, '-f', manifestFile(objects), '-o', 'json']));

async function entryNames(namespace: string) {
  const { json } = await succeed(inventory(['list', 'web', '-n', namespace, '-o', 'json']));
  return json.entries.map(({ name }) => name);
}

test('an object stripped of every label and annotation is pruned', async () => {
  const namespace = await admin.namespace();
  const stays = configMap('stays', namespace);
  const stripped = configMap('stripped', namespace, { metadata: { labels: { app: 'web' } } });
  await apply(namespace, [stays, stripped]);
  await admin.patch(stripped, { metadata: { labels: null, annotations: null, managedFields: [{}] } });

  const { json } = await apply(namespace, [stays]);

  expect(json.changes).toContainEqual(expect.objectContaining({ name: 'stripped', action: 'deleted' }));
  expect(await admin.get(stripped)).toBeUndefined();
  expect(await entryNames(namespace)).toEqual(['stays']);
});

test.each(['apply', 'delete'])('%s leaves alone an object that someone created again', async (verb) => {
  const namespace = await admin.namespace();
  const [stays, replaced] = [configMap('stays', namespace), configMap('replaced', namespace)];
  await apply(namespace, [stays, replaced]);
  await admin.delete(replaced);
  const theirs = await admin.create(replaced);

  const input = verb === 'apply' ? ['-f', manifestFile([stays])] : [];
  const { json } = await succeed(inventory([verb, 'web', '-n', namespace, '-o', 'json', ...input]));

  expect(json.changes).toContainEqual(
    expect.objectContaining({ name: 'replaced', action: 'released', reason: 'replaced' }),
  );
  expect(await admin.get(replaced)).toEqual(theirs);
});

test('delete works with the manifests gone, by UID and with no search by label', async () => {
  const [namespace, elsewhere] = [await admin.namespace(), await admin.namespace()];
  const objects = [deployment('api', namespace), service('api', elsewhere), clusterRole(unique('api'))];
  const folder = scratch({ 'web.yaml': toYaml(objects) });
  await succeed(inventory(['apply', 'web', '-n', namespace, '-f', folder]));
  const ledger = ledgerOf('web', namespace);
  const uids = await Promise.all([...objects, ledger].map((object) => admin.uid(object)));
  rmSync(folder, { recursive: true });

  const proxy = await testProxy();
  await succeed(proxy.inventory(['delete', 'web', '-n', namespace], { cwd: scratch() }));

  for (const object of [...objects, ledger]) expect(await admin.get(object)).toBeUndefined();
  const guards = proxy.seen({ method: 'DELETE' }).map(({ body }) => JSON.parse(body).preconditions.uid);
  expect(new Set(guards)).toEqual(new Set(uids));
  expect(proxy.seen(({ query }) => query.has('labelSelector'))).toEqual([]);
});
