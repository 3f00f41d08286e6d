import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';

export interface ListenAddress {
  /** Absent for every interface. */
  host?: string;
  port: number;
}

export async function serveEndpoints(
  address: ListenAddress,
  registry: Registry,
  isReady: () => boolean,
): Promise<Server> {
  const answer = async (path: string | undefined): Promise<[number, string]> => {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/readyz') return isReady() ? [200, 'ok\n'] : [503, 'starting\n'];
    return path === '/metrics' ? [200, await registry.metrics()] : [404, 'not found\n'];
  };
  const server = createServer((request, response) => {
    answer(request.url?.split('?')[0]).then(
      ([status, body]) => response.writeHead(status, { 'content-type': registry.contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(address), 'listening');
  return server;
}
