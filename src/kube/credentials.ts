import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { AgentOptions, RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../manifest/errors.js';
import type { ClusterEntry, Credential, UserEntry } from './auth/entries.js';
import { credentialSource } from './auth/source.js';
import { systemCertificates } from './trust.js';
import { tunnelAgent } from './tunnel.js';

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
  /** False while the server's certificate is checked against Node's own list alone. */
  hasAuthorities: boolean;
}

// Asking client-node reads files, so it is not done for each request.
const MAX_AGE_MS = 60_000;
const IDLE_CONNECTION_MS = 5000;

/** The headers and the one keep-alive agent that requests share. */
export class Credentials {
  private readonly user: UserEntry | undefined;
  private current?: { access: Promise<Access>; until: number };
  private fetched?: Credential;
  private pool?: { agent: Agent; tls: string };
  private systemCa?: string[];

  constructor(
    private readonly config: KubeConfigLike & { getCurrentUser?: () => UserEntry | null },
    private readonly cluster: ClusterEntry,
  ) {
    // The caller may go on to switch contexts or load another file, whose credentials must not come here.
    this.user = config.getCurrentUser?.() ?? undefined;
  }

  get(): Promise<Access> {
    if (!this.current || Date.now() > this.current.until) {
      // It cannot expire while it loads, which takes as long as the user does to answer a plugin's prompt.
      this.current = { access: this.load(), until: Infinity };
    }
    return this.current.access;
  }

  /** After a 401. Requests that were refused together cause one reload. */
  reject(access: Promise<Access>): void {
    if (this.current?.access === access) this.current = this.fetched = undefined;
  }

  /** Parsing the system's authorities is slow, so it waits until Node's own have failed. */
  trustSystem(access: Promise<Access>): void {
    this.systemCa ??= systemCertificates();
    if (this.current?.access === access) this.current = undefined;
  }

  private async load(): Promise<Access> {
    try {
      const { rest, fetch } = this.user ? credentialSource(this.user, this.cluster) : {};
      if (!this.fetched || Date.now() >= this.fetched.expiresAt) this.fetched = await fetch?.();
      const { token, cert, key, expiresAt = Infinity } = this.fetched ?? {};
      const options: RequestOptions = { ca: this.systemCa, cert, key };
      await this.pinned(rest).applyToHTTPSOptions(options);
      const headers = { ...(options.headers as OutgoingHttpHeaders) };
      if (token) headers.Authorization = `Bearer ${token}`;
      // A token that was read from a file ends in a newline.
      if (typeof headers.Authorization === 'string') headers.Authorization = headers.Authorization.trim();
      const agent = this.agentFor(options);
      if (this.current) this.current.until = Math.min(Date.now() + MAX_AGE_MS, expiresAt);
      return { agent, headers, auth: options.auth, hasAuthorities: !!(options.ca ?? this.systemCa) };
    } catch (error) {
      // `get` must have stored this attempt before it can be forgotten.
      await Promise.resolve();
      this.current = undefined;
      throw new Error(`cannot load the kubeconfig's credentials: ${messageOf(error).trim()}`, {
        cause: error,
      });
    }
  }

  /** The caller's KubeConfig, untouched, as it would be with only this cluster and user in it. */
  private pinned(user: UserEntry | undefined): KubeConfigLike {
    if (!this.config.getCurrentUser) return this.config;
    return Object.assign(Object.create(this.config) as KubeConfigLike, {
      getCurrentCluster: () => ({ ...this.cluster, proxyUrl: undefined }),
      // With no user at all, client-node would leave out the cluster's CA too.
      getCurrentUser: () => user ?? {},
      // client-node 2 would hand out the agent that the caller's own clients use, with its first certificates.
      agentCache: new Map(),
    });
  }

  private agentFor({ agent, ca, cert, key }: RequestOptions): Agent {
    const tls = JSON.stringify([ca, cert, key]);
    if (this.pool?.tls !== tls) {
      const direct = agent as Agent & { options: AgentOptions };
      const { server, proxyUrl } = this.cluster;
      this.pool = { tls, agent: pooled(proxyUrl ? tunnelAgent(server, proxyUrl, direct.options) : direct) };
    }
    return this.pool.agent;
  }
}

/** client-node makes a new agent each time, set up for TLS, but not to keep connections. */
function pooled(agent: Agent): Agent {
  const { options } = agent as Agent & { options: AgentOptions };
  // Connections that die silently die together, and each idle one would cost a request its whole timeout.
  options.timeout = IDLE_CONNECTION_MS;
  // The agent serves one server with one identity, so the certificates are parsed once and are no part of
  // the pool's key. As in Go, a CA is trusted also if it is an intermediate.
  options.secureContext = createSecureContext({ ...options, allowPartialTrustChain: true });
  return Object.assign(agent, { keepAlive: true, getName: () => 'cluster' });
}
