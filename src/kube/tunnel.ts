import { once } from 'node:events';
import http from 'node:http';
import https, { type AgentOptions } from 'node:https';
import { isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as startTls, type ConnectionOptions } from 'node:tls';
import { timedOut } from './errors.js';
import { bareHost } from './proxy-env.js';
import { systemCertificates } from './trust.js';

const TUNNEL_TIMEOUT_MS = 30_000;

interface Destination {
  host: string;
  port: number | string;
}

/**
 * An agent that reaches `server` through an HTTP, HTTPS or SOCKS proxy. client-node's agents resolve
 * a private name on this side of a SOCKS proxy, and write an IPv6 address without its brackets.
 */
export function tunnelAgent(server: string, proxyUrl: string, tls: AgentOptions): http.Agent {
  // The URL is not quoted, since it may hold a password.
  if (!/^(https?|socks(4a?|5h?)?):\/\//i.test(proxyUrl) || !URL.canParse(proxyUrl)) {
    throw new Error('the proxy must be a URL that starts with http://, https:// or socks5://');
  }
  const proxy = new URL(proxyUrl);
  const secure = server.startsWith('https:');
  // Go checks a proxy's certificate against the cluster's CA, and Node against its own list.
  const ca = proxy.protocol === 'https:' ? [tls.ca ?? [], systemCertificates()].flat() : undefined;
  const open = (to: Destination): Promise<Socket> =>
    proxy.protocol.startsWith('socks')
      ? socksTunnel(proxy, to)
      : connectTunnel(proxy, to, {
          ca,
          allowPartialTrustChain: true,
          rejectUnauthorized: tls.rejectUnauthorized ?? true,
        });

  return Object.assign(secure ? new https.Agent(tls) : new http.Agent(), {
    createConnection(
      options: ConnectionOptions & { host: string; port: number },
      done: (error: unknown, socket?: Duplex) => void,
    ) {
      open({ host: options.host, port: options.port })
        .catch((error: unknown) => {
          if (error instanceof Error) error.message = `the proxy ${proxy.host}: ${error.message}`;
          throw error;
        })
        .then((socket) => (secure ? handshake({ ...options, socket }) : socket))
        .then((socket) => done(null, socket), done);
    },
  });
}

/** Node's agent drops a socket that has unread bytes, as one has in the middle of its handshake. */
async function handshake(options: ConnectionOptions): Promise<Socket> {
  const socket = startTls(options);
  const giveUp = (): void => void socket.destroy(timedOut());
  await once(socket.setTimeout(options.timeout ?? TUNNEL_TIMEOUT_MS).on('timeout', giveUp), 'secureConnect');
  return socket.off('timeout', giveUp);
}

function connectTunnel(proxy: URL, { host, port }: Destination, tls: AgentOptions): Promise<Socket> {
  const authority = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const request = (proxy.protocol === 'https:' ? https : http).request({
    ...tls,
    method: 'CONNECT',
    host: bareHost(proxy),
    port: proxy.port,
    path: authority,
    // By default the name to check is taken from the Host header, which here is the cluster's.
    servername: isIP(bareHost(proxy)) ? '' : proxy.hostname,
    headers: {
      host: authority,
      connection: 'keep-alive',
      ...(login !== ':' && { 'proxy-authorization': `Basic ${Buffer.from(login).toString('base64')}` }),
    },
    agent: false,
    timeout: TUNNEL_TIMEOUT_MS,
  });
  return new Promise((resolve, reject) => {
    request.on('timeout', () => request.destroy(timedOut()));
    request.on('error', reject).on('connect', ({ statusCode = 0 }, socket) => {
      if (statusCode === 200) {
        resolve(socket.setTimeout(0));
        return;
      }
      socket.destroy();
      reject(new Error(`it answered CONNECT with ${statusCode} ${http.STATUS_CODES[statusCode] ?? ''}`));
    });
    request.end();
  });
}

async function socksTunnel(proxy: URL, { host, port }: Destination): Promise<Socket> {
  const { default: socks } = await import('socks');
  const { socket } = await socks.SocksClient.createConnection({
    command: 'connect',
    destination: { host, port: Number(port) },
    proxy: {
      type: proxy.protocol.startsWith('socks4') ? 4 : 5,
      host: bareHost(proxy),
      port: Number(proxy.port || 1080),
      userId: decodeURIComponent(proxy.username),
      password: decodeURIComponent(proxy.password),
    },
    timeout: TUNNEL_TIMEOUT_MS,
  }).catch((error: unknown) => {
    // The library's error holds its options, and so the password.
    throw new Error((error as Error).message);
  });
  return socket;
}
