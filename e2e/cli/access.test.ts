import { chmodSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  accessTo,
  admin,
  configMap,
  reservePort,
  inventory,
  ledgerOf,
  manifestFile,
  plane,
  restrictedAccount,
  scratch,
  succeed,
} from '../support/index.js';

const cluster = plane.kubeConfig.getCurrentCluster();
const apply = ['apply', 'web', '-f', manifestFile([configMap('a')])];

async function tenant() {
  const namespace = await admin.namespace();
  return { namespace, ...(await restrictedAccount(plane, namespace, [{ namespace }])) };
}

/** A folder with a kubeconfig for this user, named `config`, and these files. */
function kubeconfigFor(user: object, namespace: string, files = {}) {
  const config = JSON.parse(plane.kubeConfig.exportConfig());
  config.users[0].user = user;
  config.contexts[0].context.namespace = namespace;
  return scratch({ config: JSON.stringify(config), ...files });
}

test('the context gives the namespace, --context picks another, and -n overrides both', async () => {
  const [first, second, third] = [await admin.namespace(), await admin.namespace(), await admin.namespace()];
  const config = JSON.parse(plane.kubeConfig.exportConfig());
  const [{ name, context }] = config.contexts;
  const file = (contexts: Record<string, string>) =>
    JSON.stringify({
      ...config,
      contexts: Object.entries(contexts).map(([name, namespace]) => ({
        name,
        context: { ...context, namespace },
      })),
    });
  const cwd = scratch({ a: file({ [name]: first }), b: file({ [name]: third, other: second }) });
  const applied = async (...flags: string[]) => {
    const options = { cwd, env: { KUBECONFIG: 'absent:a:b' } };
    return (await succeed(inventory([...flags, ...apply, '-o', 'json'], options))).json.changes[0].namespace;
  };
  expect(await applied()).toBe(first);
  expect(await applied('--context', 'other')).toBe(second);
  expect(await applied('--context', 'other', '-n', third)).toBe(third);
});

test('a tokenFile is read from beside the kubeconfig', async () => {
  const { namespace, token } = await tenant();
  const folder = kubeconfigFor({ tokenFile: 'token' }, namespace, { token: `${token}\n` });
  await succeed(inventory([...apply, '--kubeconfig', join(folder, 'config')]));
  expect(await admin.get(ledgerOf('web', namespace))).toBeDefined();
});

test('a credential plugin is found beside the kubeconfig, and is told which version to speak', async () => {
  const { namespace, token } = await tenant();
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin' };
  const answer = JSON.stringify({ status: { token } });
  const plugin = `#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *k8s.io/v1*) echo '${answer}';; esac\n`;
  const folder = kubeconfigFor({ exec }, namespace, { plugin });
  chmodSync(join(folder, 'plugin'), 0o755);
  await succeed(inventory([...apply, '--kubeconfig', join(folder, 'config')]));
  expect(await admin.get(ledgerOf('web', namespace))).toBeDefined();
});

test('HTTPS_PROXY carries the requests to a named host, and never those to loopback', async () => {
  const { namespace, token } = await tenant();
  const { hostname, port } = new URL(cluster.server);
  const tunnels = new Set();
  const proxy = createServer().on('connect', ({ url }, client) => {
    tunnels.add(url);
    const server = connect(Number(port), hostname, () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    for (const socket of [client, server]) socket.on('error', () => {});
    client.pipe(server).pipe(client);
  });
  await new Promise<void>((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void proxy.close());
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const unset = Object.keys(process.env).flatMap((name) => (/proxy/i.test(name) ? [[name, undefined]] : []));
  const env = { ...Object.fromEntries(unset), HTTPS_PROXY: url };

  await succeed(inventory([...apply, '-n', namespace], { env }));
  expect([...tunnels]).toEqual([]);
  const named = accessTo({ server: 'https://cluster.invalid:6443', skipTLSVerify: true }, { token });
  await succeed(named.inventory(['list', 'web', '-n', namespace, '--check'], { env }));
  expect([...tunnels]).toEqual(['cluster.invalid:6443']);
});

test.each([
  [[], /found no kubeconfig .*\.kube\/config/],
  [['--kubeconfig', 'absent'], /cannot read the kubeconfig absent: no such file/],
  [['--kubeconfig', plane.kubeconfig, '--context', 'absent'], /no context "absent"/],
])('with no usable kubeconfig, no address is guessed: %j', async (flags, cause) => {
  const env = { KUBECONFIG: undefined, KUBERNETES_SERVICE_HOST: undefined, HOME: scratch() };
  const { code, stderr } = await inventory([...apply, ...flags], { env });
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(code).toBe(2);
});

const closed = async () => accessTo({ ...cluster, server: `https://127.0.0.1:${await reservePort()}` }, {});

test.each([
  ['an unreachable cluster', closed, [], /cannot reach the cluster at https:\/\/127.0.0.1/],
  ['a 401', () => accessTo(cluster, { token: 'wrong' }), [], /401 Unauthorized/],
  ['a 403, by --as', () => plane, ['--as', 'nobody'], /User "nobody" cannot/],
])('%s is one sentence, and JSON, from every command', async (_, access, flags, cause) => {
  const { inventory } = await access();
  const diff = ['diff', ...apply.slice(1)];
  for (const args of [apply, diff, ['delete', 'web'], ['list'], ['list', 'web'], ['owner', 'cm/a']]) {
    const { code, stderr, json } = await inventory([...args, ...flags, '-o', 'json']);
    expect(stderr).toMatch(/^error: .*\n$/);
    expect(stderr).toMatch(cause);
    expect(json).toMatchObject({ ok: false, error: expect.stringMatching(cause) });
    expect(code).toBe(args === diff ? 2 : 1);
  }
});
