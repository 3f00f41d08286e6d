import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  admin,
  configMap,
  inventory,
  manifestFile,
  object,
  plane,
  restrictedAccount,
  scratch,
  succeed,
  testProxy,
  toYaml,
} from '../support/index.js';

// Not in Flux's own group, whose CRD other tests install.
const flux = object('kustomize.toolkit.example.com/v1', 'Kustomization', 'apps');
const cwd = scratch({
  '-my app/kustomization.yaml': 'namePrefix: dev-\nresources: [a.yaml]\n',
  '-my app/a.yaml': toYaml([configMap('a')]),
  'broken/kustomization.yaml': 'resources: [absent.yaml]\n',
  'flux/kustomization.yaml': toYaml([flux]),
});

/** A PATH that holds only these programs. */
function only(...programs: string[]) {
  const PATH = scratch();
  for (const name of programs) {
    symlinkSync(
      execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim(),
      join(PATH, name),
    );
  }
  return { cwd, env: { PATH } };
}

test.each(['kustomize', 'kubectl'])('-k builds with %s, for each command that takes -f', async (program) => {
  const namespace = await admin.namespace();
  const changes = async (verb: string, name: string) => {
    const args = [verb, name, '-k', '-my app', '-n', namespace, '-o', 'json'];
    return (await succeed(inventory(args, only(program)))).json.changes;
  };
  await admin.create(configMap('dev-a', namespace));
  expect(await changes('adopt', 'web')).toMatchObject([{ name: 'dev-a', action: 'adopted' }]);
  for (const verb of ['apply', 'diff', 'record'])
    expect(await changes(verb, 'web')).toMatchObject([{ name: 'dev-a' }]);
});

test.each([
  [
    ['-f', '-my app'],
    ['kustomize'],
    /kustomization.yaml: this is a kustomization; .* pass -k '-my app' in place/,
  ],
  [['-k', 'broken'], ['kustomize'], /^error: broken: kustomize build failed: .*absent.yaml/],
  [['-k', 'broken'], [], /-k needs kustomize or kubectl on PATH/],
  [['-k', 'broken', '-f', 'flux'], [], /-k cannot be used with -f/],
  [['-f', 'flux'], [], /Kustomization.* apps: .*serves no/],
])('%j with %j is refused with its cause', async (flags, programs, cause) => {
  const { code, stderr } = await inventory(['apply', 'web', ...flags], only(...programs));
  expect(stderr).toMatch(cause);
  expect(code).toBe(2);
});

test("-v logs every request, and neither the token nor a Secret's value", async () => {
  const [namespace, proxy] = [await admin.namespace(), await testProxy()];
  const { token } = await restrictedAccount(plane, namespace, [{ namespace }]);
  const file = manifestFile([
    object('v1', 'Secret', 'db', namespace, { stringData: { password: 'hunter2' } }),
  ]);
  const args = ['-v=9', 'apply', 'web', '-n', namespace, '-f', file, '--token', token, '-o', 'json'];
  const { stderr, json } = await succeed(proxy.inventory(args));
  expect(json.ok).toBe(true);
  expect(stderr.match(/^[A-Z]+ https:\S+ \d+ in \d+ ms$/gm)).toHaveLength(proxy.requests.length);
  expect(stderr).toMatch(/^PATCH \S+\/secrets\/db\S* 201 /m);
  for (const secret of [token, 'hunter2', btoa('hunter2')]) expect(stderr).not.toContain(secret);
});

test('--as-group gives the rights of that group', async () => {
  const code = async (...flags: string[]) => (await inventory(['list', '--as', 'nobody', ...flags])).code;
  expect([await code(), await code('--as-group', 'system:masters')]).toEqual([1, 0]);
});
