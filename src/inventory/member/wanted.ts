import type { Ref } from '../../kube/resource.js';
import type { Normalized } from '../../manifest/normalize.js';
import type { Manifest } from '../../manifest/object.js';
import type { Hook, HookEvent, Running } from './hooks.js';
import type { Order } from './order.js';
import type { Role } from '../../manifest/annotations.js';

/** An object of the input, placed on this cluster. */
export interface Placed extends Normalized {
  ref: Ref;
  /** The manifest as it was given. `manifest` has the namespace that the object goes into. */
  given?: Manifest;
  /** Why the cluster does not serve its kind. `ref` is then a guess. */
  unserved?: string;
}

/** An object that an apply is to write. */
export interface Wanted extends Placed {
  /** A hash of the manifest. */
  digest: string;
  order?: Order;
  /** Whether its entry keeps the digest, to tell a changed manifest from drift once the object is missing. */
  storesDigest?: boolean;
  /** Hashed for the ledger in place of a manifest that holds a sensitive value, which a hash would let readers guess. */
  standIn?: string;
  /** How its dependents are treated if it must be deleted to change an immutable field. Absent if it may not be. */
  recreate?: 'Background' | 'Orphan';
  /** Something depends on it through another member. */
  isUpstream?: boolean;
  role?: Role;
  hook?: Hook;
  runs?: Running;
  /** For a hook: the event that it is run for now. */
  event?: HookEvent;
}

/** By identity, in the order of the input. */
export type WantedSet = ReadonlyMap<string, Wanted>;

export interface Input {
  members: WantedSet;
  /** In the order in which they run, with those that never do. */
  hooks: readonly Wanted[];
}

/** The ledger holds no hash of a Secret or ConfigMap, from which a short value could be guessed. */
export const holdsValues = ({ group, kind }: Ref): boolean =>
  group === '' && (kind === 'Secret' || kind === 'ConfigMap');

export const hooksFor = (hooks: readonly Wanted[], event: HookEvent): Wanted[] =>
  hooks.filter(({ hook }) => hook?.events.includes(event)).map((hook) => ({ ...hook, event }));

/** Where the objects are, without those whose kind is not served, which cannot be read. */
export const servedRefs = (objects: readonly Placed[]): Ref[] =>
  objects.flatMap(({ ref, unserved }) => (unserved ? [] : ref));
