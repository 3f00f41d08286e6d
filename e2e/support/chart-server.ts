// Where charts are published: a repository that helm has indexed, and crane's OCI registry, behind one HTTPS address.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { request, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { certificate } from './certificate.js';
import { eventually } from './eventually.js';
import { run, scratch, succeed } from './process.js';
import { craneProgram } from './tools.js';

export type ChartServer = Awaited<ReturnType<typeof startChartServer>>;

/** Settings for a helm that knows nothing of the user's repositories and logins. */
export function helmHome() {
  const home = scratch();
  return { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home, DOCKER_CONFIG: home };
}

export const chartFiles = (name: string, version: string, files: Record<string, string>) => ({
  'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
  ...files,
});

/** With `tokens`, the registry trades the login for a bearer token, as the public ones do. */
export async function startChartServer({
  login,
  tokens,
}: { login?: { username: string; password: string }; tokens?: boolean } = {}) {
  const { certFile, keyFile } = await certificate();
  const folder = scratch();
  const crane = run(craneProgram(), ['registry', 'serve', '--address', '127.0.0.1:0']);
  const port = await eventually(() => /serving on port (\d+)/.exec(crane.output.stderr)![1]);
  const env = helmHome();
  const helm = (...args: string[]) => succeed(run('helm', args, { env }));
  const basic = login && `Basic ${btoa(`${login.username}:${login.password}`)}`;

  function answer(incoming: IncomingMessage, response: ServerResponse) {
    const { method, url = '', headers } = incoming;
    const isRegistry = url.startsWith('/v2/');
    const entry = { path: url, authorization: headers.authorization, served: false };
    server.requests.push(entry);
    if (server.state === 'down') return void incoming.socket.destroy();
    if (server.state === 'hanging') return;
    const byToken = tokens && isRegistry;
    if (basic && headers.authorization !== (byToken ? 'Bearer granted' : basic)) {
      const challenge = byToken
        ? `Bearer realm="${server.url}/token",service="charts"`
        : 'Basic realm="charts"';
      return void response.writeHead(401, { 'www-authenticate': challenge }).end();
    }
    entry.served = method === 'GET';
    if (url.startsWith('/token')) return void response.end('{"token":"granted"}');
    if (isRegistry) {
      const forwarded = request({ host: '127.0.0.1', port, method, path: url, headers }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
      );
      return void incoming.pipe(forwarded).on('error', () => response.destroy());
    }
    const file = join(folder, basename(decodeURIComponent(url)));
    if (existsSync(file)) response.end(readFileSync(file));
    else response.writeHead(404).end();
  }

  const https = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, answer);
  await once(https.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${(https.address() as AddressInfo).port}`;
  const archives = new Set<string>();
  const server = {
    host,
    url: `https://${host}`,
    repositories: { https: `https://${host}/charts`, oci: `oci://${host}/charts` },
    /** The repository's files. */
    folder,
    caFile: certFile,
    /** The keys of a Secret that opens it. */
    secret: { ...login, 'ca.crt': readFileSync(certFile, 'utf8') },
    state: 'up' as 'up' | 'down' | 'hanging',
    requests: [] as { path: string; authorization?: string; served: boolean }[],
    /** How many times it has sent a chart's archive. */
    downloads: () =>
      server.requests.filter(({ path, served }) => served && archives.has(basename(path))).length,
    /** To both. It gives the digest by which each knows the chart. */
    async publish(chart: string | Record<string, string>) {
      const packed = scratch();
      await helm('package', typeof chart === 'string' ? chart : scratch(chart), '-d', packed);
      const [name] = readdirSync(packed);
      const content = readFileSync(join(packed, name));
      writeFileSync(join(folder, name), content);
      await helm('repo', 'index', folder);
      const { stdout, stderr } = await helm(
        'push',
        join(packed, name),
        `oci://127.0.0.1:${port}/charts`,
        '--plain-http',
      );
      const digest = `sha256:${createHash('sha256').update(content).digest('hex')}`;
      archives.add(name).add(digest);
      return { https: digest, oci: /Digest: (\S+)/.exec(stdout + stderr)![1] };
    },
    async close() {
      https.close().closeAllConnections();
      await crane.kill();
    },
  };
  return server;
}
