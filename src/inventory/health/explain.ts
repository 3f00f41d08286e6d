import type { Api } from '../../kube/read-many.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { keyOf } from '../../manifest/identity.js';

export interface Unready {
  ref: Ref;
  object: Stored;
  /** What its own status says. */
  why: string;
}

/** By identity: why each object is not ready. */
export function explainUnready(_api: Api, objects: readonly Unready[]): Promise<Map<string, string>> {
  return Promise.resolve(new Map(objects.map(({ ref, why }) => [keyOf(ref), why])));
}
