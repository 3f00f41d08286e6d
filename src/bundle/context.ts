/** What a render needs from the cluster. Objects are read as the Bundle's account, in its namespace. */
export interface BundleContext {
  signal: AbortSignal;
  /** The keys of a ConfigMap or Secret. A change to it starts another render. Rejects if it is missing. */
  readKeys(kind: 'ConfigMap' | 'Secret', name: string): Promise<Record<string, Buffer>>;
  /** Secret bytes that stay the same for this Bundle. */
  seed(): Promise<Buffer>;
  capabilities(): Promise<ChartCapabilities>;
  /** One GET of an API path. Undefined if nothing is there. */
  get(path: string): Promise<unknown>;
}

export interface ChartCapabilities {
  /** Such as `v1.34.2`. */
  version: string;
  /** Spelled as in Helm: both `apps/v1` and `apps/v1/Deployment`. */
  apiVersions: readonly string[];
}
