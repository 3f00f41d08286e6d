import type { Metadata, Ref } from '../kube/resource.js';
import { splitApiVersion, type Identity } from '../manifest/identity.js';
import type { Manifest } from '../manifest/object.js';

/** An object that a source names, and that may or may not exist. A cluster-scoped kind ignores `namespace`. */
export interface Candidate extends Identity {
  version?: string;
  /** Its other possible name, where a record's encoding is ambiguous. */
  alias?: string;
  /** Nobody wrote it down: a label or a dump turned it up, so it may well be a controller's. */
  incidental?: boolean;
}

/** A live object and where it is served. */
export interface Live {
  ref: Ref;
  metadata: Metadata;
}

/** What a source gives. */
export interface Found {
  candidates: Candidate[];
  /** Where it was not possible to look, and why. */
  gaps?: string[];
  /** Why a live candidate is no member by the old tool's own mark, if it is none. */
  disown?: (live: Live) => string | undefined;
  /** The old tool's own objects. */
  records?: Live[];
}

export function candidateOf({ apiVersion, kind, metadata }: Manifest, namespace: string): Candidate {
  return {
    ...splitApiVersion(apiVersion),
    kind,
    namespace: metadata.namespace || namespace,
    name: metadata.name,
  };
}
