// The parts of a kubeconfig that are read here, under the names that client-node gives them.

export interface ClusterEntry {
  server: string;
  caFile?: string;
  caData?: string;
  skipTLSVerify?: boolean;
  tlsServerName?: string;
  proxyUrl?: string;
  /** The extension `client.authentication.k8s.io/exec`, which is meant for the credential plugin. */
  pluginConfig?: unknown;
}

export interface ExecEntry {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

export type ProviderConfig = Record<string, string | undefined>;

export interface UserEntry {
  token?: string;
  username?: string;
  password?: string;
  certFile?: string;
  certData?: string;
  keyFile?: string;
  keyData?: string;
  impersonateUser?: string;
  exec?: ExecEntry;
  authProvider?: { name?: string; config?: ProviderConfig };
  /** Stores the auth provider's changed settings in the file that they came from. */
  saveProviderConfig?: (changed: ProviderConfig) => void;
}

/** What proves the user's identity for a while. */
export interface Credential {
  token?: string;
  cert?: string;
  key?: string;
  /** In milliseconds since the epoch. */
  expiresAt: number;
}
