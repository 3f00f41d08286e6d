import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { InputError } from '../manifest/errors.js';
import { Credentials, type KubeConfigLike } from './credentials.js';
import { ApiError, ConnectionError, parseStatus, withholdValues } from './errors.js';

export interface Exchange {
  method: string;
  /** With its query. */
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
  signal: AbortSignal;
  /** A connection that stays silent for this long is dead. */
  idleMs: number;
  warn?: (message: string) => void;
}

const SECRETS = /^\/api\/v1\/(namespaces\/[^/]+\/)?secrets\b/;

/** One attempt at one request. */
export class Transport {
  /** Whether the cluster has ever answered. Until then a failure is more likely a wrong address than a fault. */
  reached: boolean = false;
  private readonly server: URL;
  private readonly credentials: Credentials;

  constructor(config: KubeConfigLike) {
    const server = config.getCurrentCluster()?.server;
    if (!server) throw new InputError('the kubeconfig has no current context, or its cluster is not defined');
    if (!URL.canParse(server)) throw new InputError(`the kubeconfig's server is not a URL: ${server}`);
    this.server = new URL(server);
    this.credentials = new Credentials(config);
  }

  async send(exchange: Exchange): Promise<string> {
    const headers = { 'accept-encoding': 'gzip', ...exchange.headers };
    return this.read(await this.open({ ...exchange, headers }), exchange.signal);
  }

  /** Resolves when a successful answer begins. The caller reads or destroys it. */
  async open(exchange: Exchange): Promise<IncomingMessage> {
    const access = this.credentials.get();
    const { headers, ...tls } = await unlessAborted(access, exchange.signal);
    const { hostname, port, protocol } = urlToHttpOptions(this.server);
    const options = {
      ...tls,
      hostname,
      port,
      method: exchange.method,
      path: this.server.pathname.replace(/\/$/, '') + exchange.path,
      headers: { ...headers, 'user-agent': 'kube-inventory', ...exchange.headers },
      signal: exchange.signal,
      timeout: exchange.idleMs,
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = (protocol === 'http:' ? http : https).request(options, resolve);
      request.on('timeout', () =>
        request.destroy(Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' })),
      );
      request.on('error', (error) => reject(this.broken(error, exchange.signal)));
      request.end(exchange.body);
    });
    this.reached = true;

    const secret = SECRETS.test(exchange.path);
    for (const warning of secret ? [] : (response.headersDistinct.warning ?? [])) {
      exchange.warn?.(warning.replace(/^\d+ \S+ "(.*)"$/, '$1').replace(/\\(.)/g, '$1'));
    }
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    if (code === 401) this.credentials.reject(access);
    const status = parseStatus(code, await this.read(response, exchange.signal));
    const retryAfter = Number(response.headers['retry-after']) * 1000 || undefined;
    throw new ApiError(code, secret ? withholdValues(code, status) : status, retryAfter);
  }

  private async read(response: IncomingMessage, signal: AbortSignal): Promise<string> {
    try {
      const chunks: Buffer[] = [];
      await new Promise((resolve, reject) => {
        response
          .on('data', (chunk: Buffer) => chunks.push(chunk))
          .on('end', resolve)
          .on('error', reject);
      });
      const body = Buffer.concat(chunks);
      const zipped = response.headers['content-encoding'] === 'gzip';
      return (zipped ? await promisify(gunzip)(body, { chunkSize: 1 << 18 }) : body).toString();
    } catch (error) {
      throw this.broken(error as Error, signal);
    }
  }

  private broken(error: Error, signal: AbortSignal): Error {
    return signal.aborted ? (signal.reason as Error) : new ConnectionError(this.server.origin, error);
  }
}

/** An exec plugin may hang, and client-node offers no way to stop it. */
function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    if (signal.aborted) abort();
  });
}
