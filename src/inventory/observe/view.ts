import type { OwnerReference, Ref } from '../../kube/resource.js';
import type { Sighting } from '../../kube/sight.js';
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
export interface Occupant extends Present {
  /** The control plane put it there. */
  incidental: boolean;
}

export interface Contents {
  occupants: Occupant[];
  /** Why there may be more. */
  blindSpots: string[];
}

/** What a run has seen of the cluster: plain data, from which the plan is a pure function. */
export interface View {
  id: InventoryId;
  /** The run is an operator's, so a message must not offer the command's flags. */
  embedded: boolean;
  /** By identity, as are the next three. */
  sightings: Map<string, Sighting<Live>>;
  /** The other inventory that holds an object. */
  rivals: Map<string, string>;
  /** The objects that an operator's tenant may not delete, and so may not claim. */
  unclaimable: Set<string>;
  contents: Map<string, Contents>;
  /** By UID: an object's own owners, or why they are not known. */
  lineage: Map<string, readonly OwnerReference[] | 'gone' | 'unreadable'>;
}

export function emptyView(id: InventoryId, embedded: boolean = false): View {
  return {
    id,
    embedded,
    sightings: new Map(),
    rivals: new Map(),
    unclaimable: new Set(),
    contents: new Map(),
    lineage: new Map(),
  };
}

export function sightingOf(view: View, object: Identity): Sighting<Live> {
  return view.sightings.get(keyOf(object)) ?? { state: 'unknown', error: new Error('it was not read') };
}

export function liveIn(view: View, object: Identity): Live | undefined {
  const sighting = view.sightings.get(keyOf(object));
  return sighting?.state === 'live' ? sighting.object : undefined;
}

/** Those of the objects that are live. */
export function presentIn(view: View, objects?: readonly Identity[]): Present[] {
  const sightings = objects?.map((object) => view.sightings.get(keyOf(object))) ?? [
    ...view.sightings.values(),
  ];
  return sightings.flatMap((one) => (one?.state === 'live' ? [{ ref: one.ref, live: one.object }] : []));
}

export type Standing = { is: 'ours' } | { is: 'stranger' } | { is: 'rival'; inventory: string };

/** Whose a live object is. Our mark proves it, and else the entry's UID, unless another inventory holds it. */
export function standingOf(view: View, object: Identity, live: Live, entry: Entry | undefined): Standing {
  if (live.markedBy === nameOf(view.id)) return { is: 'ours' };
  const inventory = view.rivals.get(keyOf(object));
  if (inventory !== undefined) return { is: 'rival', inventory };
  return { is: entry?.uid === live.uid ? 'ours' : 'stranger' };
}
