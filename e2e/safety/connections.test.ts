import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { createServer as createTlsServer, request, type ServerOptions } from 'node:https';
import { connect, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { expect } from 'vitest';
import { certificate } from '../support/certificate.js';
import {
  accessFrom,
  configMap,
  plane,
  restrictedAccount,
  scratchFile,
  succeed,
  manifestFile,
  toYaml,
  type Access,
} from '../support/index.js';
import { upstreamOf } from '../support/upstream.js';
import { inventoryVia, outcomes, test, unfinished, type Site } from './site.js';

/** A kubeconfig in the words of a real one, which client-node would not write for us. */
function kubeconfig(cluster: object, user: object) {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
  };
  return accessFrom(scratchFile('kubeconfig', toYaml([config])));
}

function clusterOf({ kubeConfig }: Access) {
  const { server, caFile } = kubeConfig.getCurrentCluster()!;
  return { server, 'certificate-authority': caFile };
}

const tokenFor = async ({ ns }: Site) => (await restrictedAccount(plane, ns, [{ namespace: ns }])).token;
const members = ['a', 'b', 'c', 'd'].map((name) => configMap(name));

async function listening(server: Server) {
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Applies with the command and deletes with the library, since each reads the kubeconfig in its own way. */
async function roundTrip(access: Access, site: Site) {
  await succeed(access.inventory(['apply', 'web', '-n', site.ns, '-f', manifestFile(members)]));
  expect(await site.listed()).toEqual(['a', 'b', 'c', 'd']);
  await inventoryVia(access, site.ns).delete();
  expect(await site.listed()).toBeUndefined();
}

const credential = `console.log(JSON.stringify({
  apiVersion: 'client.authentication.k8s.io/v1',
  kind: 'ExecCredential',
  status: { token: fs.readFileSync(process.argv[1], 'utf8').trim(), expirationTimestamp: '2999-01-01T00:00:00Z' },
}))`;
const users = {
  'a token file': (file: string) => ({ tokenFile: file }),
  'an exec plugin': (file: string) => ({
    exec: {
      apiVersion: 'client.authentication.k8s.io/v1',
      interactiveMode: 'Never',
      command: process.execPath,
      args: ['-e', credential, file],
    },
  }),
};

test.for(Object.keys(users))('a token from %s may rotate during a run', async (source, { site }) => {
  const [first, second] = [await tokenFor(site), await tokenFor(site)];
  const file = scratchFile('token', `${first}\n`);
  let revoked;
  function rotate() {
    writeFileSync(file, `${second}\n`);
    revoked = site.proxy.rule({
      match: ({ headers }) => headers.authorization === `Bearer ${first}`,
      respond: { status: 401 },
    });
  }
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, after: rotate });
  const access = kubeconfig(clusterOf(site.proxy), users[source](file));
  await succeed(access.inventory(['apply', 'web', '-n', site.ns, '-f', manifestFile(members)]));
  expect(revoked.hits).toBeGreaterThan(0);
  expect(await site.listed()).toEqual(['a', 'b', 'c', 'd']);
});

test('credentials that stop working end the run, and nothing is forgotten', async ({ site }) => {
  const revoke = () => site.proxy.rule({ respond: { status: 401 } });
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, after: revoke });
  const result = await unfinished(site.web.apply(members, { concurrency: 1, lockTtlMs: 5000 }));
  expect(result.error).toContain('credentials');
  expect(outcomes(await site.direct().delete()).a).toBe('deleted');
});

test("a kubeconfig's proxy-url carries every request", async ({ site }) => {
  let tunnels = 0;
  const tunnel = createServer().on('connect', (_, socket) => {
    tunnels++;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(Number(new URL(site.proxy.url).port), '127.0.0.1'), socket, () => {});
  });
  const cluster = { ...clusterOf(site.proxy), 'proxy-url': `http://${await listening(tunnel)}` };
  await roundTrip(kubeconfig(cluster, { token: await tokenFor(site) }), site);
  expect(tunnels).toBeGreaterThan(0);
  expect(site.proxy.connections()).toBe(tunnels);
  expect(tunnels).toBeLessThan(site.proxy.requests.length);
});

/** A server in front of the site's, as a kubeconfig's cluster. */
async function gateway(site: Site, { prefix = '', tls = {} }: { prefix?: string; tls?: ServerOptions }) {
  const { certFile, keyFile } = await certificate();
  const { server, agent } = await upstreamOf(site.proxy.kubeConfig);
  const own = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
  const front = createTlsServer({ ...own, ...tls }, (incoming, response) => {
    const { url = '', method, headers } = incoming;
    if (!url.startsWith(`${prefix}/api`)) return response.writeHead(404).end();
    const forwarded = request(server + url.slice(prefix.length), { method, headers, agent }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    );
    pipeline(incoming, forwarded, () => {});
  });
  return { server: `https://${await listening(front)}`, 'certificate-authority': certFile };
}

test.for(['/k8s/clusters/local', '/gateway/'])('a server URL may end in %s', async (suffix, { site }) => {
  const cluster = await gateway(site, { prefix: suffix.replace(/\/$/, '') });
  const access = kubeconfig({ ...cluster, server: cluster.server + suffix }, { token: await tokenFor(site) });
  await roundTrip(access, site);
});

test('a client certificate is presented', async ({ site }) => {
  const [{ certFile, keyFile }, token] = [await certificate(), await tokenFor(site)];
  const cluster = await gateway(site, { tls: { requestCert: true, ca: readFileSync(certFile) } });
  await expect(inventoryVia(kubeconfig(cluster, { token }), site.ns).list()).rejects.toThrow('cannot reach');
  await roundTrip(
    kubeconfig(cluster, { token, 'client-certificate': certFile, 'client-key': keyFile }),
    site,
  );
});

test("the server's certificate and name are checked, unless the kubeconfig says otherwise", async ({
  site,
}) => {
  const [cluster, token] = [await gateway(site, {}), await tokenFor(site)];
  const list = (changed: object) => inventoryVia(kubeconfig(changed, { token }), site.ns).list();
  const otherCa = { ...cluster, 'certificate-authority': (await certificate()).certFile };
  await expect(list(otherCa)).rejects.toThrow('certificate');
  await expect(list({ ...cluster, 'tls-server-name': 'other.invalid' })).rejects.toThrow('altnames');
  expect(await list({ ...cluster, 'tls-server-name': 'localhost' })).toMatchObject({ exists: false });
  expect(await list({ server: cluster.server, 'insecure-skip-tls-verify': true })).toMatchObject({
    exists: false,
  });
});

test('a later switch of context sends no other credentials to the cluster', async ({ site }) => {
  const token = await tokenFor(site);
  const access = kubeconfig(clusterOf(site.proxy), { token });
  const inventory = inventoryVia(access, site.ns);
  access.kubeConfig.addUser({ name: 'other', token: 'for-another-cluster' });
  access.kubeConfig.addContext({ name: 'other', cluster: 'test', user: 'other' });
  access.kubeConfig.setCurrentContext('other');
  await inventory.list();
  expect(site.proxy.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${token}`]);
});
