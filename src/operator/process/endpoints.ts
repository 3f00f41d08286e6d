import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { ListenAddress } from './options.js';

const PROMETHEUS_TEXT = 'text/plain; version=0.0.4; charset=utf-8';

export async function serveEndpoints(
  address: ListenAddress,
  metrics: () => Promise<string>,
  isReady: () => boolean,
): Promise<Server> {
  const answer = async (path: string | undefined): Promise<[number, string]> => {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/readyz') return isReady() ? [200, 'ok\n'] : [503, 'starting\n'];
    return path === '/metrics' ? [200, await metrics()] : [404, 'not found\n'];
  };
  const server = createServer((request, response) => {
    answer(request.url?.split('?')[0]).then(
      ([status, body]) => response.writeHead(status, { 'content-type': PROMETHEUS_TEXT }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(address), 'listening');
  return server;
}
