// helm has no command that tells which manifest a version range means without downloading the chart.
// So `helm pull` talks to the registry through a relay on loopback, which ends it once it has asked for one.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { rootCertificates } from 'node:tls';
import { helmPull, type PulledChart } from '../../../helm/pull.js';
import { InputError } from '../../../index.js';
import type { Workspace } from '../../../sandbox/workspace.js';
import { helmAccess, type ChartAddress } from './access.js';

/** The headers in which a registry names its own address. */
const LINKS = ['location', 'link', 'www-authenticate'];

export interface ChartVersion {
  version: string;
  /** `sha256:…`: of the manifest in a registry, and of the archive in a repository. */
  digest: string;
}

/** By its digest, so that a tag which has moved since does not change what is downloaded. */
export async function pullManifest(
  address: ChartAddress,
  digest: string,
  workspace: Workspace,
): Promise<PulledChart> {
  return helmPull(
    `${address.repository}/${address.name}@${digest}`,
    [],
    workspace,
    await helmAccess(address, workspace),
  );
}

export async function findManifest(address: ChartAddress, workspace: Workspace): Promise<ChartVersion> {
  const { host, pathname } = new URL(`${address.repository}/${address.name}`);
  const origin = `https://${host === 'docker.io' ? 'registry-1.docker.io' : host}`;
  const ca = address.ca ? [...rootCertificates, address.ca] : undefined;
  const done = new AbortController();
  const seen: { tag?: string; digest?: string; failure?: Error } = {};

  function relay({ method, url = '', headers }: IncomingMessage, response: ServerResponse): void {
    const options = {
      method,
      path: url,
      headers: { ...headers, host: new URL(origin).host },
      ca,
      agent: false,
      signal: done.signal,
    };
    const tag = /\/manifests\/([-\w.]+)$/.exec(url)?.[1];
    seen.tag = tag ?? seen.tag;
    request(origin, options, (answer) => {
      const digest = String(answer.headers['docker-content-digest']);
      if (tag && answer.statusCode === 200 && /^sha256:[\da-f]{64}$/.test(digest)) {
        seen.digest = digest;
        response.writeHead(404).end();
        return;
      }
      for (const name of LINKS) {
        if (answer.headers[name])
          answer.headers[name] = String(answer.headers[name]).replaceAll(`${origin}/`, `http://${local}/`);
      }
      pipeline(answer, response.writeHead(answer.statusCode ?? 404, answer.headers), () => undefined);
    })
      .on('error', (error) => {
        seen.failure ??= error;
        // helm would retry any 5xx, and then report the relay in place of the cause.
        if (response.headersSent) response.destroy();
        else response.writeHead(404).end();
      })
      .end();
  }

  const server = createServer(relay);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const local = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  try {
    const { env, redact } = await helmAccess(address, workspace, local);
    const flags = ['--plain-http', ...(address.version ? [`--version=${address.version}`] : [])];
    const asRegistry = (stderr: string): string =>
      redact(stderr).replaceAll(`http://${local}`, origin).replaceAll(local, host);
    // It runs to its end if the registry sends it to another host for the manifest.
    seen.digest = (
      await helmPull(`oci://${local}${pathname}`, flags, workspace, { env, redact: asRegistry })
    ).digest;
  } catch (error) {
    workspace.signal.throwIfAborted();
    if (!seen.digest)
      throw seen.failure
        ? new InputError(`cannot reach ${host}: ${seen.failure.message.replace(/;.*/, '')}`)
        : error;
  } finally {
    done.abort();
    server.close().closeAllConnections();
  }
  if (!seen.tag || !seen.digest) throw new InputError(`${host} did not say which digest the chart has`);
  // A tag cannot hold the "+" of a version.
  return { version: seen.tag.replaceAll('_', '+'), digest: seen.digest };
}
