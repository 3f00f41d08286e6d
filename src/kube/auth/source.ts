import { readFile } from 'node:fs/promises';
import type { ClusterEntry, Credential, UserEntry } from './entries.js';
import { runExecPlugin } from './exec-plugin.js';

const TOKEN_FILE_MAX_AGE_MS = 60_000;

export interface CredentialSource {
  /** The user without the parts that `fetch` stands for. client-node applies these. */
  rest: UserEntry;
  fetch?: () => Promise<Credential>;
}

/** Takes over the credentials that expire. client-node keeps those past a 401, and hides a plugin's prompts. */
export function credentialSource(user: UserEntry, cluster: ClusterEntry): CredentialSource {
  const { exec, authProvider, ...rest } = user;
  const config = authProvider?.config;
  const tokenFile = config?.tokenFile;
  if (user.token) return { rest };
  if (tokenFile) {
    const fetch = async (): Promise<Credential> => ({
      token: await readFile(tokenFile, 'utf8'),
      expiresAt: Date.now() + TOKEN_FILE_MAX_AGE_MS,
    });
    return { rest, fetch };
  }
  if (exec) {
    // As in client-go, a credential that is written out wins over the plugin.
    const written = user.username || user.certFile || user.certData;
    return { rest, fetch: written ? undefined : () => runExecPlugin(exec, cluster) };
  }
  if (authProvider?.name === 'oidc' && config) {
    return {
      rest,
      fetch: async () => (await import('./oidc.js')).oidcCredential(config, user.saveProviderConfig),
    };
  }
  return { rest: user };
}
