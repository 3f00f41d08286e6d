import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { AgentOptions, RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../manifest/errors.js';
import { valueAt } from '../manifest/object.js';

/** A `KubeConfig` of @kubernetes/client-node, version 1 or 2. */
export interface KubeConfigLike {
  getCurrentCluster(): { server: string } | null;
  applyToHTTPSOptions(options: RequestOptions): Promise<void>;
}

export interface Access {
  /** It holds the TLS settings and the proxy. */
  agent: Agent;
  headers: OutgoingHttpHeaders;
  auth: RequestOptions['auth'];
}

// Asking client-node reads files, and may run an exec plugin, so it is not done for each request.
const MAX_AGE_MS = 60_000;
const IDLE_CONNECTION_MS = 5000;

/** The headers and the one keep-alive agent that requests share. */
export class Credentials {
  private config: KubeConfigLike;
  private current?: { access: Promise<Access>; at: number };
  private pool?: { agent: Agent; tls: string };

  constructor(config: KubeConfigLike) {
    // The caller may go on to switch contexts, and another cluster's credentials must not come to this one.
    this.config = overlay(config, 'currentContext', valueAt(config, 'currentContext'));
  }

  get(): Promise<Access> {
    if (!this.current || performance.now() - this.current.at > MAX_AGE_MS) {
      this.current = { access: this.load(), at: performance.now() };
    }
    return this.current.access;
  }

  /** After a 401. Requests that were refused together cause one reload. */
  reject(access: Promise<Access>): void {
    if (this.current?.access !== access) return;
    this.current = undefined;
    this.config = withoutCachedTokens(this.config);
  }

  private async load(): Promise<Access> {
    const options: RequestOptions = {};
    try {
      // client-node 2 would hand out the agent that the caller's own clients use, with its first certificates.
      await overlay(this.config, 'agentCache', new Map()).applyToHTTPSOptions(options);
      const tls = JSON.stringify([options.ca, options.cert, options.key]);
      if (this.pool?.tls !== tls)
        this.pool = { tls, agent: pooled(options.agent as Agent & { options: AgentOptions }) };
    } catch (error) {
      this.current = undefined;
      throw new Error(`cannot load the kubeconfig's credentials: ${messageOf(error).trim()}`, {
        cause: error,
      });
    }
    const headers = { ...(options.headers as OutgoingHttpHeaders) };
    // client-node leaves the final newline of a token file in the header.
    if (typeof headers.Authorization === 'string') headers.Authorization = headers.Authorization.trim();
    return { agent: this.pool.agent, headers, auth: options.auth };
  }
}

/** client-node makes a new agent each time, set up for TLS and any proxy, but not to keep connections. */
function pooled(agent: Agent & { options: AgentOptions }): Agent {
  // Connections that die silently die together, and each idle one would cost a request its whole timeout.
  agent.options.timeout = IDLE_CONNECTION_MS;
  // It serves one server with one identity. By default the certificates are parsed for each connection,
  // and made into the pool's key for each request.
  agent.options.secureContext = createSecureContext(agent.options);
  return Object.assign(agent, { keepAlive: true, getName: () => 'cluster' });
}

/** client-node's authenticators keep a token until it expires, even a revoked one, and cannot be reset. */
function withoutCachedTokens(config: KubeConfigLike): KubeConfigLike {
  if (!('authenticators' in config)) return config;
  const blank = new (config.constructor as new () => { authenticators: unknown })();
  return overlay(config, 'authenticators', blank.authenticators);
}

/** The caller's KubeConfig, untouched, with one field replaced if it has that field. */
const overlay = (config: KubeConfigLike, field: string, value: unknown): KubeConfigLike =>
  field in config ? Object.assign(Object.create(config) as KubeConfigLike, { [field]: value }) : config;
