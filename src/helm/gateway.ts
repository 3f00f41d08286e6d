// helm takes capabilities and lookups only from an API server. So that it needs no credentials, it is
// given this one on loopback, which answers only GET, and only for discovery, an object or a list.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { InputError } from '../manifest/errors.js';
import { discoveryDocument, versionDocument, type ChartCapabilities } from './capabilities.js';
import { jsonWithBigints } from './json.js';

const AGGREGATED_DISCOVERY = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
const GROUP_VERSION = String.raw`^/(api|apis/[-\w.]+)/\w+`;
const RESOURCE_LIST = new RegExp(`${GROUP_VERSION}$`);
/** No subresource, and not the old `/watch/` and `/proxy/` paths. */
const OBJECT_OR_LIST = new RegExp(
  String.raw`${GROUP_VERSION}(/namespaces/[-\w]+)?/(?!watch\b|proxy\b)[-\w]+(/(?!.*%2f)[^/]+)?$`,
  'i',
);

export interface HelmGateway {
  /** Its path is random: a Bundle's git URL could otherwise reach another Bundle's gateway. */
  url: string;
  /** Each object and list that `lookup` found, by path. */
  found: Map<string, unknown>;
  /** Whether the chart called `lookup`. */
  asked: boolean;
  /** Why a lookup failed, if one did. */
  failure?: InputError;
  close(): void;
}

interface Answer {
  code: number;
  body: unknown;
  type?: string;
}

const refusal = (code: number, reason: string): Answer => ({
  code,
  body: { apiVersion: 'v1', kind: 'Status', status: 'Failure', reason, code },
});

/** Without `get`, every lookup finds nothing. */
export async function openHelmGateway(
  capabilities: ChartCapabilities,
  get?: (path: string) => Promise<unknown>,
): Promise<HelmGateway> {
  const prefix = `/${randomUUID()}`;

  async function answer({ method, url = '', headers }: IncomingMessage): Promise<Answer> {
    const { pathname, searchParams } = new URL(`http://gateway${url}`);
    if (method !== 'GET' || !pathname.startsWith(`${prefix}/`)) return refusal(403, 'Forbidden');
    const path = pathname.slice(prefix.length);
    if (path === '/version') return { code: 200, body: versionDocument(capabilities) };
    if ((path === '/api' || path === '/apis') && headers.accept?.includes(AGGREGATED_DISCOVERY)) {
      return { code: 200, body: discoveryDocument(capabilities, path), type: AGGREGATED_DISCOVERY };
    }
    gateway.asked = true;
    // Only discovery sends a timeout. A 404 here would fail the chart, where an empty list lets it find nothing.
    if (RESOURCE_LIST.test(path) && searchParams.has('timeout')) {
      return { code: 200, body: (await get?.(path)) ?? { kind: 'APIResourceList', resources: [] } };
    }
    const body = OBJECT_OR_LIST.test(path) ? await get?.(path) : undefined;
    if (body === undefined) return refusal(404, 'NotFound');
    gateway.found.set(path, body);
    return { code: 200, body };
  }

  const server = createServer((request, response) => {
    void answer(request)
      .catch((error: unknown) => {
        gateway.failure ??= new InputError(`the chart's lookup failed: ${(error as Error).message}`);
        return refusal(403, 'Forbidden');
      })
      .then(({ code, body, type = 'application/json' }) =>
        response.writeHead(code, { 'content-type': type }).end(jsonWithBigints(body)),
      );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const gateway: HelmGateway = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    found: new Map(),
    asked: false,
    close: () => server.close().closeAllConnections(),
  };
  return gateway;
}
