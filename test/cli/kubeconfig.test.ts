import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { scratch, scratchFile } from '../../e2e/support/process.js';
import { loadKubeconfig } from '../../src/kubeconfig/load.js';
import { Credentials } from '../../src/kube/credentials.js';
import { proxyFor } from '../../src/kube/proxy-env.js';

beforeEach(() => {
  for (const name of Object.keys(process.env))
    if (/proxy|^KUBE|^POD_/i.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv('HOME', scratch());
});
afterEach(() => vi.unstubAllEnvs());

const kubeconfig = ({ server = 'https://one.invalid', user = {}, context = {}, rest = {} }) =>
  JSON.stringify({
    'current-context': 'main',
    clusters: [{ name: 'main', cluster: { server } }],
    users: [{ name: 'main', user }],
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main', ...context } }],
    ...rest,
  });

async function load(flags = {}, root?: string) {
  const { config, namespace } = loadKubeconfig(flags, root);
  const cluster = config.getCurrentCluster()!;
  const { headers } = await new Credentials(config, cluster).get();
  return { server: cluster.server, namespace, headers };
}

const pod = () => {
  vi.stubEnv('KUBERNETES_SERVICE_HOST', '127.0.0.1');
  vi.stubEnv('KUBERNETES_SERVICE_PORT', '6443');
  const folder = 'var/run/secrets/kubernetes.io/serviceaccount';
  return scratch({
    [`${folder}/token`]: 'pod',
    [`${folder}/ca.crt`]: 'ca',
    [`${folder}/namespace`]: 'home\n',
  });
};

test('in a list of files the first to define a name wins, and missing or empty files count for nothing', async () => {
  const folder = scratch({
    empty: '',
    first: kubeconfig({ context: { namespace: 'first' }, rest: { users: null, 'current-context': '' } }),
    second: kubeconfig({ server: 'https://two.invalid', user: { token: 'second' } }),
  });
  const files = ['absent', 'empty', 'first', 'second'].map((name) => join(folder, name));
  vi.stubEnv('KUBECONFIG', `:${files.join(':')}`);
  expect(await load()).toEqual({
    server: 'https://one.invalid',
    namespace: 'first',
    headers: { Authorization: 'Bearer second' },
  });
});

test('--kubeconfig goes before KUBECONFIG, which goes before the home folder, which goes before the pod', async () => {
  const root = pod();
  const named = (namespace: string) => kubeconfig({ context: { namespace } });
  expect(await load({}, root)).toEqual({
    server: 'https://127.0.0.1:6443',
    namespace: 'home',
    headers: { Authorization: 'Bearer pod' },
  });
  vi.stubEnv('HOME', scratch({ '.kube/config': named('dot-kube') }));
  expect((await load({}, root)).namespace).toBe('dot-kube');
  vi.stubEnv('KUBECONFIG', scratchFile('config', named('variable')));
  expect((await load({}, root)).namespace).toBe('variable');
  expect((await load({ kubeconfig: scratchFile('config', named('flag')) }, root)).namespace).toBe('flag');
});

test("a pod's own cluster never stands in for a kubeconfig or context that was asked for", async () => {
  const root = pod();
  await expect(load({ kubeconfig: '/dev/null' }, root)).rejects.toThrow('no current context');
  await expect(load({ context: 'staging' }, root)).rejects.toThrow('no context "staging"');
});

test("in a pod, a context with no namespace gets POD_NAMESPACE or else the pod's, as with kubectl", async () => {
  const root = pod();
  const namespaceOf = async (context: object, flags = {}, from: string = root) =>
    (await load({ kubeconfig: scratchFile('config', kubeconfig({ context })), ...flags }, from)).namespace;
  expect(await namespaceOf({})).toBe('home');
  vi.stubEnv('POD_NAMESPACE', 'variable');
  expect((await load({}, root)).namespace).toBe('variable');
  expect(await namespaceOf({})).toBe('variable');
  expect(await namespaceOf({ namespace: 'default' })).toBe('default');
  expect(await namespaceOf({}, { namespace: 'flag' })).toBe('flag');
  // Without a token this is no pod.
  expect(await namespaceOf({}, {}, scratch())).toBe('default');
});

test.each([
  [{ context: { cluster: 'other' } }, 'no server for the cluster "other"'],
  [{ context: { user: 'other' } }, 'no user "other"'],
  [{ rest: { 'current-context': 'other' } }, 'no context "other"'],
])('a name that the kubeconfig does not define is refused: %j', async (parts, sentence) => {
  await expect(load({ kubeconfig: scratchFile('config', kubeconfig(parts)) })).rejects.toThrow(sentence);
});

test('a broken kubeconfig is reported by its line, and none of it is quoted', async () => {
  const file = scratchFile('config', 'users:\n- user:\n    token: hunter2\n   name: x\n');
  const { message } = await load({ kubeconfig: file }).catch((error) => error);
  expect(message).toContain(`${file}: line 4`);
  expect(message).not.toContain('hunter2');
});

test('credentials are not sent over plain HTTP', async () => {
  const file = scratchFile('config', kubeconfig({ server: 'http://127.0.0.1:8001', user: { token: 't' } }));
  expect((await load({ kubeconfig: file })).headers).toEqual({});
});

test.each([
  ['https://api.example.com:6443', '', true],
  ['https://api.example.com', 'other.com, ample.com', true],
  ['https://api.example.com', 'example.com', false],
  ['https://api.example.com', '.example.com', false],
  ['https://api.example.com:6443', 'api.example.com:6443', false],
  ['https://api.example.com', '*', false],
  ['https://10.96.0.1', '10.0.0.0/8', false],
  ['https://11.96.0.1', '10.0.0.0/8,fd00::/8,11.0.0.0/99', true],
  ['https://[fd00::1]', 'fd00::/8', false],
  ['https://example.com', '.example.com,*.example.com', true],
  ['https://api.example.com', '*.example.com', false],
  ['https://api.example.com', 'example.com:6443', true],
  ['https://10.96.0.1', '0.1', true],
  ['https://10.96.0.1:6443', '10.96.0.1:6443', false],
  ['https://[fd00::1]', 'fd00:0::1', false],
  ['https://[fd00::1]:6443', '[fd00::1]:6443', false],
  ['https://[fd00::2]:6443', '[fd00::1]:6443', true],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]:6443', '', false],
])('%s with NO_PROXY "%s" goes through the proxy: %s', (server, exempt, proxied) => {
  vi.stubEnv('HTTPS_PROXY', 'http://127.0.0.1:3128');
  vi.stubEnv('NO_PROXY', exempt);
  expect(proxyFor(server)).toBe(proxied ? 'http://127.0.0.1:3128' : undefined);
});

test("ALL_PROXY and npm's settings are not read, and the upper-case variable wins", () => {
  for (const name of ['ALL_PROXY', 'npm_config_proxy', 'npm_config_https_proxy', 'HTTP_PROXY']) {
    vi.stubEnv(name, 'http://127.0.0.1:1');
  }
  expect(proxyFor('https://api.example.com')).toBeUndefined();
  vi.stubEnv('https_proxy', '127.0.0.1:2');
  expect(proxyFor('https://api.example.com')).toBe('http://127.0.0.1:2');
  vi.stubEnv('HTTPS_PROXY', 'socks5://127.0.0.1:3');
  expect(proxyFor('https://api.example.com')).toBe('socks5://127.0.0.1:3');
});

test('--server with no kubeconfig gets no credentials from the pod', async () => {
  expect(await load({ server: 'https://other.invalid' }, pod())).toEqual({
    server: 'https://other.invalid',
    namespace: 'home',
    headers: {},
  });
});

test('groups cannot be impersonated without a user', async () => {
  const file = scratchFile('config', kubeconfig({}));
  await expect(load({ kubeconfig: file, asGroup: ['dev'] })).rejects.toThrow('without a user');
});
