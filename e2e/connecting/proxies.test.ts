// Every tunnel ends at the control plane on loopback, whatever name it is asked for.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer, get } from 'node:https';
import { connect as dial, createServer as createTcpServer } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { KubeConfig } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { connect } from '../../src/index.js';
import { tunnelAgent } from '../../src/kube/tunnel.js';
import { certificate } from '../support/certificate.js';
import { admin, plane, restrictedAccount, succeed } from '../support/index.js';
import { certificateChain, kubeconfigWith, listening } from '../support/kubeconfigs.js';

const { server, caFile } = plane.kubeConfig.getCurrentCluster()!;
const { hostname, port } = new URL(server);
const { token } = await restrictedAccount(plane, await admin.namespace(), [{ namespace: 'default' }]);
const relay = (socket: Duplex) => pipeline(socket, dial(Number(port), hostname), socket, () => {});
const behind = (host: string, more = {}) =>
  kubeconfigWith(
    {
      server: `https://${host}:6443`,
      'certificate-authority': caFile,
      'tls-server-name': 'kubernetes',
      ...more,
    },
    { token },
  );

async function httpProxy({ status = '200 OK', listener = createServer() } = {}) {
  const asked: string[] = [];
  listener.on('connect', ({ url, headers }, socket) => {
    asked.push([url, headers['proxy-authorization'] ?? []].flat().join(' '));
    socket.write(`HTTP/1.1 ${status}\r\n\r\n`);
    relay(socket);
  });
  return { asked, address: await listening(listener) };
}

async function socksProxy() {
  const asked: string[] = [];
  const listener = createTcpServer(async (socket) => {
    const reply = async (...bytes: number[]) => (
      socket.write(Buffer.from(bytes)),
      (await once(socket, 'data'))[0]
    );
    await once(socket, 'data');
    const login = await reply(5, 2);
    const target = await reply(1, 0);
    asked.push(
      `${target.subarray(5, -2)}:${target.readUInt16BE(target.length - 2)} ${login.subarray(3 + login[1])}`,
    );
    socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    relay(socket);
  });
  return { asked, address: await listening(listener) };
}

test('HTTPS_PROXY may be host:port, with a login', async () => {
  const { asked, address } = await httpProxy();
  for (const program of behind('cluster.invalid').both) {
    await succeed(program([], { env: { HTTPS_PROXY: `jo:p%40ss@${address}` } }));
  }
  expect(asked).toEqual(Array(2).fill(`cluster.invalid:6443 Basic ${btoa('jo:p@ss')}`));
});

test('an IPv6 server keeps its brackets in CONNECT', async () => {
  const { asked, address } = await httpProxy();
  for (const program of behind('[::1]', { 'proxy-url': `http://${address}` }).both) await succeed(program());
  expect(asked).toEqual(['[::1]:6443', '[::1]:6443']);
});

test('a SOCKS proxy resolves the name, for the command and for a KubeConfig', async () => {
  const { asked, address } = await socksProxy();
  const { both, file } = behind('private.invalid', { 'proxy-url': `socks5://jo:pass@${address}` });
  for (const program of both) await succeed(program());
  const config = new KubeConfig();
  config.loadFromFile(file);
  const cluster = connect(config);
  for (let round = 0; round < 3; round++) await cluster.list({ namespace: 'default' });
  expect(asked).toEqual(Array(3).fill('private.invalid:6443 pass'));
});

test('a server that answers the handshake at once costs no second tunnel', async () => {
  const { asked, address } = await httpProxy();
  const { inventory } = behind('cluster.invalid', { 'proxy-url': `http://${address}` });
  for (let round = 0; round < 15; round++) await succeed(inventory());
  expect(asked).toHaveLength(15);
});

test('a tunnel that stays silent during the handshake times out', async () => {
  const silent = createServer().on('connect', (_, socket) =>
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n'),
  );
  const agent = tunnelAgent(server, `http://${await listening(silent)}`, {});
  const [error] = await once(get(server, { agent, timeout: 100 }), 'error');
  expect(error.code).toBe('ETIMEDOUT');
});

test("an https:// proxy is checked against the cluster's CA", async () => {
  const [{ intermediate, leaf }, stranger] = [await certificateChain(), await certificate()];
  const authorities = [caFile!, intermediate.certFile].map((file) => readFileSync(file, 'utf8')).join('');
  for (const [{ certFile, keyFile }, code, stderr] of [
    [leaf, 0, expect.not.stringContaining('certificate')],
    [stranger, 1, expect.stringContaining('certificate')],
  ] as const) {
    const listener = createTlsServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) });
    const { both } = behind('cluster.invalid', {
      'proxy-url': `https://${(await httpProxy({ listener })).address}`,
      'certificate-authority': undefined,
      'certificate-authority-data': btoa(authorities),
    });
    for (const program of both) expect(await program()).toMatchObject({ code, stderr });
  }
});

test("the server's certificate is checked through a tunnel too", async () => {
  const { address } = await httpProxy();
  const { inventory } = behind('cluster.invalid', {
    'proxy-url': `http://${address}`,
    'tls-server-name': undefined,
  });
  expect((await inventory()).stderr).toContain('altnames');
});

test.each([
  ['http', /the proxy 127.0.0.1:\d+: it answered CONNECT with 407 Proxy Authentication Required/],
  ['ftp', /the proxy must be a URL that starts with http/],
])("a refusal over %s names the proxy, and not the proxy's password", async (scheme, cause) => {
  const { address } = await httpProxy({ status: '407 No' });
  const { inventory } = behind('cluster.invalid', { 'proxy-url': `${scheme}://jo:hunter2@${address}` });
  const { stderr } = await inventory(['-v']);
  expect(stderr).toMatch(cause);
  expect(stderr).not.toContain('hunter2');
});
