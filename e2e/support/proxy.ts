import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer, request as send } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { accessTo, type Access } from './access.js';
import { certificate } from './certificate.js';
import { ActiveRule, matches, type Match, type Rule, type SeenRequest } from './faults.js';
import { upstreamOf } from './upstream.js';

export type Proxy = Awaited<ReturnType<typeof startProxy>>;

function describe({ method = '', url = '', headers }: IncomingMessage, body: Buffer): SeenRequest {
  const { pathname, searchParams: query } = new URL(url, 'https://127.0.0.1');
  const watch = ['true', '1'].includes(query.get('watch') ?? '');
  const dryRun = query.has('dryRun') || (method === 'DELETE' && body.includes('"dryRun"'));
  const write = method !== 'GET' && !dryRun;
  const path = decodeURIComponent(pathname);
  return { method, path, query, headers, body: body.toString(), write, watch, replyBytes: 0 };
}

function respond(response: ServerResponse, { status, headers, body }: NonNullable<Rule['respond']>) {
  const reason = STATUS_CODES[status]?.replaceAll(' ', '');
  body ??= { apiVersion: 'v1', kind: 'Status', status: 'Failure', code: status, reason, message: 'injected' };
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

/** An HTTPS proxy that records what passes through it to `target`, and injects faults. */
export async function startProxy(target: Access) {
  const upstream = await upstreamOf(target.kubeConfig);
  const { certFile, keyFile } = await certificate();
  const requests: SeenRequest[] = [];
  let rules: ActiveRule[] = [];
  let connections = 0;

  async function handle(incoming: IncomingMessage, response: ServerResponse) {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const seen = describe(incoming, body);
    requests.push(seen);
    const taken = rules.filter((active) => active.takes(seen)).map(({ rule }) => rule);

    for (const rule of taken) {
      if (rule.delayMs) await sleep(rule.delayMs);
      await rule.before?.(seen);
    }
    const { fault, respond: answer } = taken.find((rule) => rule.fault ?? rule.respond) ?? {};
    if (fault === 'hang') return;
    if (fault === 'drop') return response.destroy();
    seen.status = answer?.status;
    if (answer) return respond(response, answer);

    // Forwarded even when the client has gone: a request can outlive its sender.
    const headers = { ...incoming.headers, host: new URL(upstream.server).host };
    const reply = await new Promise<IncomingMessage | undefined>((resolve) => {
      send(upstream.server + incoming.url, { method: seen.method, headers, agent: upstream.agent }, resolve)
        .on('error', () => resolve(undefined))
        .end(body);
    });
    seen.status = reply?.statusCode ?? 0;
    if (!reply) return response.destroy();
    for (const rule of taken) await rule.after?.(seen);
    if (fault === 'lose-reply') return [reply, response].forEach((stream) => stream.destroy());

    response.writeHead(reply.statusCode!, reply.headers);
    if (seen.watch) response.flushHeaders();
    reply.on('data', (chunk) => (seen.replyBytes += chunk.length));
    // Either side may hang up, and pipeline then closes the other.
    await pipeline(reply, response).catch(() => {});
  }

  const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
  const server = createServer({ ...tls, keepAliveTimeout: 0 }, handle).on('connection', () => connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    ...accessTo({ server: url, caFile: certFile, skipTLSVerify: false }, target.kubeConfig.getCurrentUser()!),
    url,
    requests,
    seen: (match?: Match) => requests.filter((request) => matches(match, request)),
    writes: () => requests.filter((request) => request.write),
    connections: () => connections,
    rule(rule: Rule) {
      const active = new ActiveRule(rule);
      rules.push(active);
      return active;
    },
    /** Forgets the rules, the requests and the count of connections. */
    reset() {
      rules = [];
      requests.length = connections = 0;
    },
    /** Cuts every open connection, watches included. */
    disconnect: () => server.closeAllConnections(),
    close() {
      server.close().closeAllConnections();
      upstream.agent.destroy();
    },
  };
}
