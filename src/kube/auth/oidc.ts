import { readFileSync } from 'node:fs';
import http, { type IncomingMessage, type RequestOptions } from 'node:http';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { messageOf } from '../../manifest/errors.js';
import { textAt, valueAt } from '../../manifest/object.js';
import { proxyFor } from '../proxy-env.js';
import { systemCertificates, withoutNodeAdvice } from '../trust.js';
import { tunnelAgent } from '../tunnel.js';
import type { Credential, ProviderConfig, UserEntry } from './entries.js';

const EXPIRY_MARGIN_MS = 10_000;
const ISSUER_TIMEOUT_MS = 30_000;

/** The id-token of `auth-provider: oidc`, refreshed if it has expired. client-node 1 cannot refresh one. */
export async function oidcCredential(
  config: ProviderConfig,
  save: UserEntry['saveProviderConfig'],
): Promise<Credential> {
  if (expiryOf(config['id-token']) <= Date.now()) {
    const tokens = await refresh(config).catch((error: unknown) => {
      const cause = `its OIDC id-token has expired and cannot be refreshed: ${withoutNodeAdvice(messageOf(error))}`;
      throw new Error(`${cause}; log in again`, { cause: error });
    });
    Object.assign(config, tokens);
    // Many issuers accept a refresh token only once, so kubectl needs the new one too.
    save?.(tokens);
  }
  return { token: config['id-token'], expiresAt: expiryOf(config['id-token']) };
}

function expiryOf(token: string = ''): number {
  try {
    const claims: unknown = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    return Number(valueAt(claims, 'exp') ?? Infinity) * 1000 - EXPIRY_MARGIN_MS;
  } catch {
    return 0;
  }
}

async function refresh(config: ProviderConfig): Promise<ProviderConfig> {
  const [issuer, id, refreshToken] = ['idp-issuer-url', 'client-id', 'refresh-token'].map((key) => {
    if (!config[key]) throw new Error(`the kubeconfig has no ${key}`);
    return config[key];
  }) as [string, string, string];
  const secret = config['client-secret'] ?? '';
  const discovery = await ask(config, `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
  const endpoint = textIn(discovery, 'token_endpoint');

  // Issuers take the client's secret in a header or in the form, and do not reliably say which.
  const form = { grant_type: 'refresh_token', refresh_token: refreshToken, client_id: id };
  const auth = secret ? `${encodeURIComponent(id)}:${encodeURIComponent(secret)}` : undefined;
  let answer = await ask(config, endpoint, form, auth);
  if (auth && answer.status !== 200) answer = await ask(config, endpoint, { ...form, client_secret: secret });
  return {
    'id-token': textIn(answer, 'id_token'),
    'refresh-token': textAt(answer.body, 'refresh_token') ?? refreshToken,
  };
}

interface IssuerAnswer {
  status?: number;
  body: unknown;
}

function textIn({ status, body }: IssuerAnswer, field: string): string {
  const value = textAt(body, field);
  if (status === 200 && value) return value;
  // Only the error's code is shown: its description may quote the token.
  const code = textAt(body, 'error') ?? `with no ${field}`;
  throw new Error(`the issuer answered ${String(status)} ${code}`);
}

async function ask(
  config: ProviderConfig,
  url: string,
  form?: Record<string, string>,
  auth?: string,
): Promise<IssuerAnswer> {
  const [file, data] = [config['idp-certificate-authority'], config['idp-certificate-authority-data']];
  const ca = data ? Buffer.from(data, 'base64') : file ? readFileSync(file) : systemCertificates();
  const tls = { ca, allowPartialTrustChain: true };
  const proxy = proxyFor(url);
  const options: RequestOptions = {
    ...tls,
    auth,
    agent: proxy ? tunnelAgent(url, proxy, tls) : false,
    method: form ? 'POST' : 'GET',
    headers: form && { 'content-type': 'application/x-www-form-urlencoded' },
    signal: AbortSignal.timeout(ISSUER_TIMEOUT_MS),
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    (url.startsWith('http:') ? http : https)
      .request(url, options, resolve)
      .on('error', reject)
      .end(form && new URLSearchParams(form).toString());
  });
  return { status: response.statusCode, body: await json(response).catch(() => undefined) };
}
