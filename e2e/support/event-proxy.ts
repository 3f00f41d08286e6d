import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as send } from 'node:https';
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { accessTo, type Access } from './access.js';
import { certificate } from './certificate.js';
import { upstreamOf } from './upstream.js';

/** `drop` loses an event and goes on, `cut` ends the stream in its place, `replay` follows it with an earlier one. */
export type EventFault = 'pass' | 'delay' | 'drop' | 'cut' | 'replay';

/** A proxy that meddles with single events of the watches that pass through it to `target`. */
export async function startEventProxy(target: Access, nextFault: () => EventFault) {
  const upstream = await upstreamOf(target.kubeConfig);
  const { certFile, keyFile } = await certificate();
  const server = createServer(
    { cert: readFileSync(certFile), key: readFileSync(keyFile) },
    (incoming, response) => {
      const headers = { ...incoming.headers, host: new URL(upstream.server).host };
      const forwarded = send(upstream.server + incoming.url, {
        method: incoming.method,
        headers,
        agent: upstream.agent,
      });
      incoming.pipe(forwarded).on('error', () => response.destroy());
      forwarded.on('response', (reply) => {
        response.writeHead(reply.statusCode!, reply.headers).on('close', () => reply.destroy());
        if (!incoming.url!.includes('watch=true')) return void reply.pipe(response);
        response.flushHeaders();
        const meddle = async () => {
          const earlier: string[] = [];
          // It passes on the reply's errors, also once the loop has been left.
          const lines = createInterface({ input: reply }).on('error', () => response.destroy());
          for await (const line of lines) {
            const fault = nextFault();
            if (fault === 'cut') return response.destroy();
            if (fault === 'delay') await sleep(400);
            if (fault !== 'drop') response.write(`${line}\n`);
            if (fault === 'replay') response.write(`${earlier.at(-2) ?? line}\n`);
            earlier.push(line);
          }
          response.end();
        };
        meddle().catch(() => response.destroy());
      });
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    ...accessTo({ server: url, caFile: certFile, skipTLSVerify: false }, target.kubeConfig.getCurrentUser()!),
    close() {
      server.close().closeAllConnections();
      upstream.agent.destroy();
    },
  };
}
