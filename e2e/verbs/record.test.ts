import { expect, test } from 'vitest';
import {
  admin,
  commandPath,
  configMap,
  deployment,
  inventory,
  ledgerOf,
  manifestFile,
  plane,
  secret,
  succeed,
  testProxy,
  toYaml,
} from '../support/index.js';

const actionsOf = ({ json }) => Object.fromEntries(json.changes.map(({ name, action }) => [name, action]));

async function recorder() {
  const namespace = await admin.namespace();
  const proxy = await testProxy();
  const record = (objects: object[], ...flags: string[]) =>
    proxy.inventory(['record', 'web', '-n', namespace, '-f', '-', '-o', 'json', ...flags], {
      stdin: toYaml(objects),
    });
  const line =
    `kubectl apply -n ${namespace} -o json -f "$0" | ` +
    `"$1" "$2" record web -n ${namespace} -f - --prune -o json --kubeconfig "$3"`;
  const pipe = (objects: object[]) =>
    plane.run('sh', ['-c', line, manifestFile(objects), process.execPath, commandPath, proxy.kubeconfig]);
  return { namespace, proxy, record, pipe };
}

test('a pipe from kubectl apply is tracked and pruned, and no object that stays is written to', async () => {
  const { namespace, proxy, pipe } = await recorder();
  const [kept, old] = [secret('kept', namespace), deployment('old', namespace)];

  expect(actionsOf(await succeed(pipe([kept, old])))).toEqual({ kept: 'recorded', old: 'recorded' });
  const uid = await admin.uid(kept);
  expect(actionsOf(await succeed(pipe([kept])))).toEqual({ kept: 'unchanged', old: 'deleted' });

  expect(await admin.get(old)).toBeUndefined();
  const toMembers = proxy.writes().filter(({ path }) => !path.includes('/configmaps'));
  expect(toMembers.map(({ method, path }) => `${method} ${path}`)).toEqual([
    `DELETE ${await admin.path(old)}`,
  ]);
  const listed = await succeed(inventory(['list', 'web', '-n', namespace, '--check', '-o', 'json']));
  expect(listed.json.entries).toMatchObject([{ name: 'kept', uid }]);
  expect(JSON.stringify(await admin.get(ledgerOf('web', namespace)))).not.toMatch(
    /correct-horse|Y29ycmVjdC1o/,
  );
});

test('a member that kubectl fails to apply is not pruned', async () => {
  const { namespace, pipe } = await recorder();
  const api = deployment('api', namespace);
  await succeed(pipe([configMap('a'), api]));
  expect((await pipe([configMap('a'), deployment('api', '', { spec: { replicas: -1 } })])).code).toBe(2);
  expect(await admin.get(api)).toBeDefined();
});

test('without --prune the inventory only grows, a repeat writes nothing, and delete removes it all', async () => {
  const { namespace, proxy, record } = await recorder();
  const objects = ['a', 'b'].map((name) => configMap(name, namespace));
  for (const object of objects) {
    await admin.create(object);
    await succeed(record([object]));
  }
  proxy.reset();
  await succeed(record(objects));
  expect(proxy.writes()).toEqual([]);

  const deleted = await succeed(inventory(['delete', 'web', '-n', namespace, '-o', 'json']));
  expect(actionsOf(deleted)).toEqual({ a: 'deleted', b: 'deleted' });
  expect(await Promise.all(objects.map((object) => admin.get(object)))).toEqual([undefined, undefined]);
});

test("the input's UID is recorded, so a later object of the same name is never deleted", async () => {
  const { namespace, record } = await recorder();
  const object = configMap('a', namespace);
  const first = await admin.create(object);
  await admin.delete(object);
  const second = await admin.create(object);

  await record([first]);
  await succeed(inventory(['delete', 'web', '-n', namespace]));
  expect(await admin.uid(object)).toBe(second.metadata.uid);
});

test.each([
  ['applied', 'apply'],
  ['recorded', 'record'],
])('an object that another inventory %s is refused, by its name', async (_, verb) => {
  const { namespace, proxy, record } = await recorder();
  const [theirs, free] = [configMap('theirs', namespace), await admin.create(configMap('free', namespace))];
  if (verb === 'record') await admin.create(theirs);
  await succeed(inventory([verb, 'other', '-n', namespace, '-f', manifestFile([theirs])]));

  const { code, stderr } = await record([free, theirs]);
  expect(stderr).toMatch(RegExp(`ConfigMap ${namespace}/theirs.*${namespace}/other`));
  expect({ code, writes: proxy.writes() }).toEqual({ code: 2, writes: [] });
});

test('an empty pipe, a missing object and a dry run each prune nothing', async () => {
  const { namespace, record } = await recorder();
  const member = await admin.create(configMap('member', namespace));
  await succeed(record([member]));

  expect((await record([], '--prune')).code).toBe(2);
  const missing = await record([configMap('absent')], '--prune');
  expect(missing.stderr).toContain(`ConfigMap ${namespace}/absent`);
  expect(missing.code).not.toBe(0);
  const everything = ['--prune', '--allow-empty'];
  expect(actionsOf(await record([], ...everything, '--dry-run'))).toEqual({ member: 'deleted' });
  expect(await admin.uid(member)).toBe(member.metadata.uid);

  await succeed(record([], ...everything));
  expect(await admin.get(member)).toBeUndefined();
});
