import type { Manifest } from '../../manifest/object.js';

interface TypeMeta {
  apiVersion: string;
  kind: string;
}

export interface Capabilities {
  /** Such as `v1.34.1`. */
  version: string;
  /** Sorted, and in both of Helm's spellings: `apps/v1` and `apps/v1/Deployment`. */
  apiVersions: string[];
}

/**
 * What `preflight`, `render` and `finalize` may ask. Objects are read with the owner's rights, by default from
 * the namespace of its members. Under a loop, a step follows whenever an answer changes, except one of `get`.
 */
export interface Context {
  /** Aborts at the step's deadline, and under a loop when the owner's spec changes or it is deleted. */
  signal: AbortSignal;
  read: <T = Manifest>(object: TypeMeta & { namespace?: string; name: string }) => Promise<T | undefined>;
  /** `selector` is a label selector. The namespace `''` means all. */
  list: <T = Manifest>(objects: TypeMeta & { namespace?: string; selector?: string }) => Promise<T[]>;
  /** It throws while the kind's API is down, since "no" would prune what depends on it. */
  serves: (kind: TypeMeta) => Promise<boolean>;
  /** The cluster's version, and all that it serves. */
  capabilities: () => Promise<Capabilities>;
  /** One GET of an API path, for a tool that speaks the API itself. A watch or a subresource gets 403. */
  get: (path: string) => Promise<{ status: number; body: unknown }>;
  /** 32 secret bytes that are the same for this owner in every step and replica: for generated passwords. */
  seed: () => Promise<Buffer>;
}
