import type { Metadata, Ref } from '../kube/resource.js';
import { splitApiVersion, type Identity } from '../manifest/identity.js';
import type { Manifest } from '../manifest/object.js';

/** An object that a source names, and that may or may not exist. A cluster-scoped kind ignores `namespace`. */
export interface AdoptCandidate extends Identity {
  version?: string;
  /** Its other possible name, where a record's encoding is ambiguous. */
  alias?: string;
  /** Nobody named it: a label, a dump or a search turned it up, so it may well be a controller's. */
  incidental?: boolean;
  /** Its manifest, which proves which of its fields someone meant to set. A dump is none. */
  manifest?: Manifest;
}

/** A live object and where it is served. */
export interface LiveObject {
  ref: Ref;
  metadata: Metadata;
}

/** The one answer of `whyNotMember` that leaves no doubt, and so does not hold up a retirement. */
export const IS_HOOK = 'it is a hook';

/** What a source gives. */
export interface Findings {
  candidates: AdoptCandidate[];
  /** Where it was not possible to look, and why. */
  gaps?: string[];
  /** Why a live candidate is no member by the old tool's own mark, if it is none. */
  whyNotMember?: (live: LiveObject) => string | undefined;
  /** The old tool's own objects. */
  records?: LiveObject[];
}

export function candidateOf({ apiVersion, kind, metadata }: Manifest, namespace: string): AdoptCandidate {
  return {
    ...splitApiVersion(apiVersion),
    kind,
    namespace: metadata.namespace || namespace,
    name: metadata.name,
  };
}
