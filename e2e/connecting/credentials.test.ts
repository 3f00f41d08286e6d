// Where a test loops over `both`, the real kubectl must pass it too.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer, request, type ServerOptions } from 'node:https';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { KubeConfig } from '@kubernetes/client-node';
import { dump, load } from 'js-yaml';
import { afterEach, expect, test, vi } from 'vitest';
import { connect, InputError } from '../../src/index.js';
import { Client } from '../../src/kube/client.js';
import { loadKubeconfig } from '../../src/kubeconfig/load.js';
import { certificate } from '../support/certificate.js';
import { commandPath, configMap, plane, run, scratch, succeed, testProxy } from '../support/index.js';
import { certificateChain, kubeconfigText, kubeconfigWith, listening } from '../support/kubeconfigs.js';
import { upstreamOf } from '../support/upstream.js';

afterEach(() => vi.unstubAllEnvs());

const upstream = await upstreamOf(plane.kubeConfig);
const pem = ({ certFile, keyFile }) => ({
  cert: readFileSync(certFile, 'utf8'),
  key: readFileSync(keyFile, 'utf8'),
});
const own = await certificate();

/** A server in front of the control plane, as Teleport is. It notes each caller's headers, and forwards as admin. */
async function gateway(tls: ServerOptions | 'plain' = {}) {
  const seen: Record<string, string[] | undefined>[] = [];
  const refused = new Set<string | undefined>();
  const forward = (incoming, response) => {
    seen.push(incoming.headersDistinct);
    if (refused.has(incoming.headers.authorization)) return response.writeHead(401).end();
    const { agent, headers, server } = upstream;
    const forwarded = request(server + incoming.url, { agent, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    );
    pipeline(incoming, forwarded, () => {});
  };
  const front = tls === 'plain' ? createServer(forward) : createTlsServer({ ...pem(own), ...tls }, forward);
  const server = `${tls === 'plain' ? 'http' : 'https'}://${await listening(front)}`;
  const last = () => seen.at(-1)!;
  const token = () => last().authorization?.[0].replace('Bearer ', '');
  return { server, cluster: { server, 'certificate-authority': own.certFile }, seen, refused, last, token };
}

const apiVersion = 'client.authentication.k8s.io/v1';
const exec = (more = {}) => ({
  exec: { apiVersion, command: './plugin', interactiveMode: 'IfAvailable', ...more },
});
const answer = (status: object) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status });
const plugin = (...lines: string[]) => ({ plugin: ['#!/bin/sh', 'cd "${0%/*}"', ...lines].join('\n') });
const giving = (status: object) => `cat <<END\n${answer(status)}\nEND`;

test('a plugin gets its arguments, its variables and the same cluster info as from kubectl', async () => {
  const front = await gateway();
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }];
  const { both, folder } = kubeconfigWith(
    { ...front.cluster, extensions, 'tls-server-name': 'localhost' },
    exec({ provideClusterInfo: true, args: ['a b'], env: [{ name: 'PROFILE', value: 'dev' }] }),
    plugin('printf %s "$KUBERNETES_EXEC_INFO" > info', giving({ token: '$1/$PROFILE' })),
  );
  const infos = [];
  for (const program of both) {
    await succeed(program());
    expect(front.token()).toBe('a b/dev');
    infos.push(JSON.parse(readFileSync(join(folder, 'info'), 'utf8')));
  }
  expect(infos[1]).toEqual(infos[0]);
  expect(infos[1].spec.cluster.config).toEqual({ audience: 'shop' });
});

test("a plugin's prompt shows while it waits for the user", async () => {
  const { cluster } = await gateway();
  const script = plugin(
    'echo Visit the login page >&2',
    'until test -e done; do sleep 0.1; done',
    giving({ token: 't' }),
  );
  const { both, folder } = kubeconfigWith(cluster, exec(), script);
  for (const program of both) {
    const running = program();
    await vi.waitUntil(() => running.output.stderr.includes('Visit the login page'), 60_000);
    await run('touch', [join(folder, 'done')]);
    await succeed(running);
    rmSync(join(folder, 'done'));
  }
});

test('on a terminal a plugin reads what the user types, and without one it cannot insist', async () => {
  const front = await gateway();
  const script = plugin('test -t 2 && read code', giving({ token: '$code' }));
  const { both, start } = kubeconfigWith(front.cluster, exec({ interactiveMode: 'Always' }), script);
  // script waits for every child that it has, so it must not inherit the one that tethers it.
  const line = 'echo 1234 | script -qec "$0" /dev/null';
  await succeed(start('sh', ['-c', line, `"${process.execPath}" "${commandPath}" list`]));
  expect(front.token()).toBe('1234');
  for (const program of both) expect((await program()).stderr).toMatch(/not a terminal/);
});

const allowing = (entry: string) =>
  `credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [${entry}]`;

test.each([
  ['no policy', '', true],
  ['DenyAll', 'credentialPluginPolicy: DenyAll', false],
  ['an allowlist with its name', allowing('{name: plugin}'), true],
  ['an allowlist with its path', allowing('{command: FOLDER/plugin}'), true],
  ['an allowlist with another program of its name', allowing('{name: /opt/plugin}'), false],
  ['a mistyped policy', 'credentialPluginPolicy: denyall', false],
  ['a syntax error', 'credentialPluginPolicy: [', false],
])('a plugin starts only if kuberc allows it: %s', async (_, policy, runs) => {
  const script = plugin('touch ran', giving({ token: 't' }));
  const { inventory, folder } = kubeconfigWith((await gateway()).cluster, exec(), script);
  const kuberc = `apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n${policy.replace('FOLDER', folder)}`;
  const env = { HOME: scratch({ '.kube/kuberc': kuberc }), PATH: `${folder}:${process.env.PATH}` };

  const { code, stderr } = await inventory([], { env });

  expect([code, existsSync(join(folder, 'ran'))]).toEqual([runs ? 0 : 1, runs]);
  expect(/not allowed by \S+kuberc/.test(stderr)).toBe(!runs);
});

test('KUBERC names another kuberc, or turns it off', async () => {
  const { inventory } = kubeconfigWith((await gateway()).cluster, exec(), plugin(giving({ token: 't' })));
  const home = scratch({ '.kube/kuberc': 'kind: Preference\ncredentialPluginPolicy: DenyAll' });
  expect((await inventory([], { env: { KUBERC: join(home, '.kube/kuberc') } })).stderr).toContain('DenyAll');
  await succeed(inventory([], { env: { HOME: home, KUBERC: 'off' } }));
});

test('a server with no scheme is reached over plain HTTP and gets no token, also if it has a CA', async () => {
  const front = await gateway('plain');
  const server = front.server.replace('http://127.0.0.1', 'localhost');
  for (const cluster of [{ server }, { ...front.cluster, server }]) {
    for (const program of kubeconfigWith(cluster, { token: 't' }).both) {
      await succeed(program());
      expect(front.token()).toBeUndefined();
    }
  }
});

test.each(['little', 'big'])('a kubeconfig and a manifest in %s-endian UTF-16 are read', async (order) => {
  const folder = scratch();
  const write = (name: string, content: string) => {
    const bytes = Buffer.from(`\ufeff${content}`, 'utf16le');
    writeFileSync(join(folder, name), order === 'big' ? bytes.swap16() : bytes);
    return join(folder, name);
  };
  const namespace = await plane.admin.namespace();
  const settings = configMap('settings', namespace, { data: { greeting: 'grüß 🌍' } });
  const flags = [
    ...['--kubeconfig', write('config', dump(load(readFileSync(plane.kubeconfig, 'utf8'))))],
    ...['-n', namespace, '-f', write('app.yaml', dump(settings).replaceAll('\n', '\r\n'))],
  ];
  await succeed(plane.kubectl(['apply', '--dry-run=server', ...flags]));
  await succeed(plane.inventory(['apply', 'web', ...flags]));
  expect((await plane.admin.get(settings)).data).toEqual(settings.data);
});

test('a missing plugin is reported with its installHint', async () => {
  const user = exec({ command: 'absent-auth-plugin', installHint: 'Run: gcloud components install' });
  for (const program of kubeconfigWith((await gateway()).cluster, user).both) {
    expect(await program()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('gcloud components install'),
    });
  }
});

test.each([
  ['echo the session has ended >&2; exit 3', /plugin .* failed \(3\): the session has ended/],
  ['echo hunter2', /did not print an ExecCredential/],
  [`echo '{"status":{"clientKeyData":"hunter2"}}'`, /neither a token nor a certificate/],
])('a plugin that runs `%s` is named, and its output is not shown', async (script, cause) => {
  const { inventory } = kubeconfigWith((await gateway()).cluster, exec(), plugin(script));
  const { json, stdout, stderr } = await inventory(['-o', 'json']);
  expect(json.error).toMatch(cause);
  expect(stdout + stderr).not.toContain('hunter2');
});

test.each([
  ['in the kubeconfig', { token: 'written' }, []],
  ['from --token', {}, ['--token', 'written']],
])('beside a token %s, the plugin does not run', async (_, user, flags) => {
  const front = await gateway();
  const { both, folder } = kubeconfigWith(front.cluster, { ...exec(), ...user }, plugin('touch ran'));
  for (const program of both) {
    await succeed(program(flags));
    expect(front.token()).toBe('written');
  }
  expect(existsSync(join(folder, 'ran'))).toBe(false);
});

test('a plugin may give a client certificate', async () => {
  const { cert, key } = pem(await certificate());
  const front = await gateway({ requestCert: true, ca: cert });
  const files = {
    ...plugin('cat answer'),
    answer: answer({ clientCertificateData: cert, clientKeyData: key }),
  };
  for (const program of kubeconfigWith(front.cluster, exec(), files).both) await succeed(program());
  expect(front.seen).toHaveLength(2);
});

test("a plugin's token is kept until it expires or is refused", async () => {
  const front = await gateway();
  const script = plugin(
    'echo >> runs',
    'n=$(grep -c "" runs)',
    giving({ token: 't$n', expirationTimestamp: '$(cat expiry 2>&-)' }),
  );
  const { file, folder } = kubeconfigWith(front.cluster, exec(), {
    ...script,
    expiry: '2000-01-01T00:00:00Z',
  });
  vi.stubEnv('KUBECONFIG', file);
  const cluster = connect();
  const next = async () => (await cluster.list({ namespace: 'default' }), front.token());
  expect(await next()).toBe('t1');
  rmSync(join(folder, 'expiry'));
  expect([await next(), await next()]).toEqual(['t2', 't2']);
  front.refused.add('Bearer t2');
  expect(await next()).toBe('t3');
});

const jwt = (exp: number) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.c2ln`;
const [expired, fresh] = [jwt(1), jwt(4_000_000_000)];

/** An OIDC issuer that accepts each refresh token once. */
async function oidcUser(secretIn: 'header' | 'form', more = {}) {
  let valid = 'first';
  const server = createTlsServer(pem(own), async (incoming, response) => {
    const send = (status: number, body: object) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (incoming.method === 'GET') return send(200, { issuer, token_endpoint: `${issuer}/token` });
    const form = new URLSearchParams(await text(incoming));
    const known =
      secretIn === 'form'
        ? form.get('client_secret') === 'secret'
        : incoming.headers.authorization === `Basic ${btoa('cli:secret')}`;
    if (!known) return send(401, { error: 'invalid_client' });
    if (form.get('refresh_token') !== valid) return send(400, { error: 'invalid_grant' });
    send(200, { access_token: 'a', id_token: fresh, refresh_token: (valid = 'second') });
  });
  const issuer = `https://${await listening(server)}`;
  const config = {
    'idp-issuer-url': issuer,
    'idp-certificate-authority': own.certFile,
    'client-id': 'cli',
    'client-secret': 'secret',
    'id-token': expired,
    'refresh-token': 'first',
    ...more,
  };
  return { 'auth-provider': { name: 'oidc', config } };
}

test.each(['header', 'form'] as const)(
  'an expired OIDC token is refreshed and saved, with the secret in a %s',
  async (secretIn) => {
    const front = await gateway();
    for (const program of ['kubectl', 'inventory']) {
      const access = kubeconfigWith(front.cluster, await oidcUser(secretIn));
      await succeed(access[program]());
      expect(front.token()).toBe(fresh);
      const saved = load(readFileSync(access.file, 'utf8')).users[0].user['auth-provider'].config;
      expect(saved).toMatchObject({ 'id-token': fresh, 'refresh-token': 'second' });
      for (const next of access.both) await succeed(next());
    }
  },
);

test.each([
  ['used', /OIDC id-token has expired .*400 invalid_grant; log in again/],
  [undefined, /OIDC id-token has expired .*no refresh-token; log in again/],
])('with the refresh token %s, the user is told to log in', async (token, cause) => {
  const user = await oidcUser('form', { 'refresh-token': token });
  expect((await kubeconfigWith((await gateway()).cluster, user).inventory()).stderr).toMatch(cause);
});

test('the old gcp provider still gets its token from a command', async () => {
  const front = await gateway();
  const config = {
    'cmd-path': 'echo',
    'cmd-args': `'{"a":{"token":"t"}}'`,
    'token-key': '{.a.token}',
    'expiry-key': '{.a.expiry}',
  };
  await succeed(kubeconfigWith(front.cluster, { 'auth-provider': { name: 'gcp', config } }).inventory());
  expect(front.token()).toBe('t');
});

test("the kubeconfig's CA may be an intermediate", async () => {
  const { intermediate, leaf } = await certificateChain();
  const { server } = await gateway(pem(leaf));
  const { both } = kubeconfigWith({ server, 'certificate-authority': intermediate.certFile }, { token: 't' });
  for (const program of both) expect((await program()).code).toBe(0);
});

test("the system's authorities count only when the kubeconfig names none", async () => {
  const { server } = await gateway();
  const bare = kubeconfigWith({ server }, { token: 't' });
  const other = kubeconfigWith(
    { server, 'certificate-authority': (await certificate()).certFile },
    { token: 't' },
  );
  const env = { SSL_CERT_FILE: own.certFile };
  for (const program of bare.both) expect((await program([], { env })).code).toBe(0);
  for (const program of other.both) expect((await program([], { env })).code).toBe(1);
  expect((await bare.inventory()).stderr).toMatch(/certificate; set the cluster's certificate-authority/);
});

test('no credential goes to an http:// server, also with insecure-skip-tls-verify', async () => {
  const front = await gateway('plain');
  const { both } = kubeconfigWith({ server: front.server, 'insecure-skip-tls-verify': true }, { token: 't' });
  for (const program of both) await succeed(program());
  expect(front.seen.map(({ authorization }) => authorization)).toEqual([undefined, undefined]);
});

test('--server, --token and --certificate-authority need no kubeconfig', async () => {
  const front = await gateway();
  const flags = ['--server', front.server, '--token', 'given', '--certificate-authority', own.certFile];
  for (const program of kubeconfigWith({}, {}).both) {
    await succeed(program(flags, { env: { KUBECONFIG: undefined, HOME: scratch() } }));
    expect(front.token()).toBe('given');
  }
});

const impersonating = {
  token: 't',
  as: 'jo',
  'as-groups': ['a', 'b'],
  'as-uid': '7',
  'as-user-extra': { 'x.io/y': ['z'] },
};
const impersonation = (headers: object) =>
  Object.entries(headers)
    .filter(([name]) => name.startsWith('impersonate-'))
    .sort();

test.each([[[]], [['--as', 'kim', '--as-group', 'c', '--as-group', 'd']]])(
  'impersonation sends the headers that kubectl sends: %j',
  async (flags) => {
    const front = await gateway();
    for (const program of kubeconfigWith(front.cluster, impersonating).both) await succeed(program(flags));
    const [theirs, ours] = front.seen.map(impersonation);
    expect(ours).toEqual(theirs);
    expect(ours).toHaveLength(4);
  },
);

test("a request as a tenant carries none of the kubeconfig's impersonated groups", async () => {
  const front = await gateway();
  const { config } = loadKubeconfig({ kubeconfig: kubeconfigWith(front.cluster, impersonating).file });
  await Client.create(config).with({ as: 'tenant' }).request({ method: 'GET', path: '/api' });
  expect(impersonation(front.last())).toEqual([['impersonate-user', ['tenant']]]);
});

test.each([
  ['a token', (token: string) => ({ token })],
  [
    'a plugin',
    (token: string) =>
      exec({ command: 'echo', args: [answer({ token, expirationTimestamp: '2999-01-01T00:00:00Z' })] }),
  ],
])('with %s, a KubeConfig that is loaded again leaves each cluster its own credentials', async (_, user) => {
  const [a, b] = [await gateway(), await gateway()];
  const config = new KubeConfig();
  config.loadFromString(kubeconfigText(a.cluster, user('for-a')));
  const first = connect(config);
  config.loadFromString(kubeconfigText(b.cluster, user('for-b')));
  for (const cluster of [connect(config), first]) await cluster.list({ namespace: 'default' });
  expect([a.token(), b.token()]).toEqual(['for-a', 'for-b']);
});

test('connect() finds the cluster by KUBECONFIG, and with none guesses no address', async () => {
  const proxy = await testProxy();
  vi.stubEnv('KUBECONFIG', `/absent:${proxy.kubeconfig}`);
  await connect().list({ namespace: 'default' });
  expect(proxy.requests).toHaveLength(1);
  vi.stubEnv('KUBECONFIG', '/absent');
  expect(connect).toThrow(InputError);
});
