import http, {
  type ClientRequest,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type RequestOptions,
} from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { InputError, messageOf } from '../manifest/errors.js';
import { withAdvice } from './advice.js';
import { Credentials, type Access, type KubeConfigLike } from './credentials.js';
import { ApiError, ConnectionError, parseStatus, timedOut, withholdValues } from './errors.js';
import { requestLog, type LoggedRequest } from './request-log.js';
import { isUnknownAuthority } from './trust.js';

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
const UNTRUSTED_REMEDY = "set the cluster's certificate-authority in the kubeconfig to the CA that signed it";

/** The kubeconfig's `as-groups` must not add to the rights of a tenant that an operator acts as. */
const withoutImpersonation = (headers: OutgoingHttpHeaders): OutgoingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !/^impersonate-/i.test(name)));

/** One attempt at one request. */
export class Transport {
  /** Whether the cluster has ever answered. Until then a failure is more likely a wrong address than a fault. */
  reached: boolean = false;
  readonly origin: string;
  readonly base: string;
  private readonly address: Pick<RequestOptions, 'hostname' | 'port'> & {
    prefix: string;
    client: typeof http | typeof https;
  };
  private readonly credentials: Credentials;

  constructor(config: KubeConfigLike) {
    const cluster = { server: '', ...config.getCurrentCluster() };
    const { server } = cluster;
    if (!server) throw new InputError('the kubeconfig has no current context, or its cluster is not defined');
    if (!URL.canParse(server)) throw new InputError(`the kubeconfig's server is not a URL: ${server}`);
    const url = new URL(server);
    const { hostname, port } = urlToHttpOptions(url);
    const client = url.protocol === 'http:' ? http : https;
    this.origin = url.origin;
    this.address = { hostname, port, prefix: url.pathname.replace(/\/$/, ''), client };
    this.base = this.origin + this.address.prefix;
    this.credentials = new Credentials(config, cluster);
  }

  async send(exchange: Exchange): Promise<string> {
    return this.read(await this.open(exchange, 'gzip'), exchange.signal);
  }

  /** Resolves when a successful answer begins. The caller reads or destroys it. */
  async open(exchange: Exchange, encoding: 'gzip' | 'identity' = 'identity'): Promise<IncomingMessage> {
    const access = this.credentials.get();
    let response: IncomingMessage;
    try {
      response = await this.logged(exchange, this.request(exchange, access, encoding));
    } catch (error) {
      if (!(error instanceof ConnectionError && isUnknownAuthority(error))) throw error;
      if ((await access).hasAuthorities) {
        error.message += `; ${UNTRUSTED_REMEDY}`;
        throw error;
      }
      this.credentials.trustSystem(access);
      return this.open(exchange, encoding);
    }
    this.reached = true;

    const secret = SECRETS.test(exchange.path);
    for (const warning of (!secret && response.headers.warning && response.headersDistinct.warning) || []) {
      exchange.warn?.(warning.replace(/^\d+ \S+ "(.*)"$/, '$1').replace(/\\(.)/g, '$1'));
    }
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    if (code === 401) this.credentials.reject(access);
    const status = parseStatus(code, await this.read(response, exchange.signal));
    const retryAfter = Number(response.headers['retry-after']) * 1000 || undefined;
    const shown = secret ? withholdValues(code, status) : status;
    const message = shown.message && withAdvice(shown.message, status.message);
    throw new ApiError(code, { ...shown, message }, retryAfter);
  }

  private logged({ method, path }: Exchange, pending: Promise<IncomingMessage>): Promise<IncomingMessage> {
    if (!requestLog.hasSubscribers) return pending;
    const start = performance.now();
    const url = this.base + path;
    const log = (answer: string): void =>
      requestLog.publish({ method, url, answer, ms: performance.now() - start } satisfies LoggedRequest);
    pending.then(
      ({ statusCode }) => log(String(statusCode)),
      (error: unknown) => log(`failed (${messageOf(error)})`),
    );
    return pending;
  }

  private request(exchange: Exchange, access: Promise<Access>, encoding: string): Promise<IncomingMessage> {
    const { signal } = exchange;
    return new Promise((resolve, reject) => {
      let request: ClientRequest | undefined;
      // Node's `signal` option costs a tenth of a request, and would not cover an exec plugin that hangs.
      const abort = (): void => {
        request?.destroy(signal.reason as Error);
        fail(signal.reason as Error);
      };
      const forget = (): void => signal.removeEventListener('abort', abort);
      const fail = (error: Error): void => {
        forget();
        reject(error);
      };
      const start = ({ agent, auth, headers }: Access): void => {
        signal.throwIfAborted();
        const { hostname, port, prefix, client } = this.address;
        const options = {
          agent,
          auth,
          hostname,
          port,
          method: exchange.method,
          path: prefix + exchange.path,
          headers: {
            ...('Impersonate-User' in exchange.headers ? withoutImpersonation(headers) : headers),
            'user-agent': 'kube-inventory',
            'accept-encoding': encoding,
            ...exchange.headers,
          },
          timeout: exchange.idleMs,
        };
        request = client.request(options, resolve);
        request.on('timeout', () => request?.destroy(timedOut()));
        request.on('error', (error) => fail(this.broken(error, signal))).on('close', forget);
        request.end(exchange.body);
      };
      signal.throwIfAborted();
      signal.addEventListener('abort', abort);
      access.then(start).catch(fail);
    });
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
    return signal.aborted ? (signal.reason as Error) : new ConnectionError(this.origin, error);
  }
}
