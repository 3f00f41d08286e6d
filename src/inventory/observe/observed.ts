import type { OwnerReference, Ref } from '../../kube/resource.js';
import type { ReadResult } from '../../kube/read-many.js';
import type { Entry } from '../../ledger/entry.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { keyOf, type Identity } from '../../manifest/identity.js';
import type { Live } from './live.js';

/** A live object, and where it is served. */
export interface Present {
  ref: Ref;
  live: Live;
}

/** An object inside a Namespace, or an instance of a CRD. */
export interface Contained extends Present {
  /** The control plane put it there. */
  incidental: boolean;
}

export interface Contents {
  objects: Contained[];
  /** Why there may be more. */
  blindSpots: string[];
}

/** What a run has seen of the cluster: plain data, from which the plan is a pure function. */
export interface Observed {
  id: InventoryId;
  /** The run is an operator's, so a message must not offer the command's flags. */
  embedded: boolean;
  /** By identity, as are the next three. */
  reads: Map<string, ReadResult<Live>>;
  /** The other inventory that holds an object. */
  otherInventories: Map<string, string>;
  /** The objects that an operator's tenant may not delete, and so may not claim. */
  unclaimable: Set<string>;
  contents: Map<string, Contents>;
  /** By UID: an object's own owners, or why they are not known. */
  ownersByUid: Map<string, readonly OwnerReference[] | 'gone' | 'unreadable'>;
}

export function nothingObserved(id: InventoryId, embedded: boolean = false): Observed {
  return {
    id,
    embedded,
    reads: new Map(),
    otherInventories: new Map(),
    unclaimable: new Set(),
    contents: new Map(),
    ownersByUid: new Map(),
  };
}

export function readOf(observed: Observed, object: Identity): ReadResult<Live> {
  return observed.reads.get(keyOf(object)) ?? { state: 'unknown', error: new Error('it was not read') };
}

export function liveIn(observed: Observed, object: Identity): Live | undefined {
  const read = observed.reads.get(keyOf(object));
  return read?.state === 'live' ? read.object : undefined;
}

/** Those of the objects that are live. */
export function presentIn(observed: Observed, objects?: readonly Identity[]): Present[] {
  const reads = objects?.map((object) => observed.reads.get(keyOf(object))) ?? [...observed.reads.values()];
  return reads.flatMap((one) => (one?.state === 'live' ? [{ ref: one.ref, live: one.object }] : []));
}

export type Ownership = { is: 'ours' } | { is: 'stranger' } | { is: 'rival'; inventory: string };

/** Whose a live object is. Our mark proves it, and else the entry's UID, unless another inventory holds it. */
export function ownershipOf(
  observed: Observed,
  object: Identity,
  live: Live,
  entry: Entry | undefined,
): Ownership {
  if (live.markedBy === nameOf(observed.id)) return { is: 'ours' };
  const inventory = observed.otherInventories.get(keyOf(object));
  if (inventory !== undefined) return { is: 'rival', inventory };
  return { is: entry?.uid === live.uid ? 'ours' : 'stranger' };
}
