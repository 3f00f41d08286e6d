import type { OwnerReference, Ref } from '../../kube/resource.js';
import type { ReadResult } from '../../kube/read-many.js';
import type { Entry } from '../../ledger/entry.js';
import { nameOf, type DroppedKinds, type InventoryId, type LedgerOwner } from '../../ledger/format.js';
import { keyOf, type Identity } from '../../manifest/identity.js';
import type { Health } from '../health/rules.js';
import { isMarkedFor, type Live } from './live.js';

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
  /** For a CRD that serves a version: the kind of its instances. */
  kind?: string;
  /** Why there may be more. */
  blindSpots: string[];
  /** A blind spot is an API that is down, which will pass, and not a missing right. */
  outage?: boolean;
  /** It was read by cluster-wide lists, so looking into many Namespaces takes no longer than into one. */
  clusterWide?: boolean;
}

/** What a run has seen of the cluster: plain data, from which the plan is a pure function. */
export interface Observed {
  id: InventoryId;
  /** The object that an operator keeps the ledger for. */
  owner?: LedgerOwner;
  /** By identity, as are the next six. */
  reads: ReadonlyMap<string, ReadResult<Live>>;
  /** The other inventory that holds an object. */
  otherInventories: ReadonlyMap<string, string>;
  /** For a shared object whose holders' ledgers were read: the others that still hold it. */
  otherHolders: ReadonlyMap<string, readonly string[]>;
  /** The objects that an operator's tenant may not delete, and so may not claim. */
  unclaimable: ReadonlySet<string>;
  contents: ReadonlyMap<string, Contents>;
  /** How a hook's Job or Pod stands, or how a Job ended that is gone. `ready` means that it succeeded. */
  completions: ReadonlyMap<string, Health>;
  /** The members without which the caller could not finish the run, such as its own RoleBinding. */
  ownRights: ReadonlySet<string>;
  /** By UID, for each object that the other ledgers were searched for: the one that lists it, if any. */
  listedBy: ReadonlyMap<string, string | undefined>;
  ownersByUid: OwnersByUid;
  /** Those that the ledger has, and those that this pass has seen. */
  droppedKinds: DroppedKinds;
}

/** An object's own ownerReferences, or why they are not known. */
export type OwnersByUid = ReadonlyMap<string, readonly OwnerReference[] | 'gone' | 'unreadable'>;

export function nothingObserved(id: InventoryId, owner?: LedgerOwner): Observed {
  return {
    id,
    owner,
    reads: new Map(),
    otherInventories: new Map(),
    otherHolders: new Map(),
    unclaimable: new Set(),
    contents: new Map(),
    completions: new Map(),
    ownRights: new Set(),
    listedBy: new Map(),
    ownersByUid: new Map(),
    droppedKinds: {},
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

/** By its marks, or by its entry if it has lost them. */
export const isShared = (entry: Entry | undefined, { holders, markedBy, uid }: Live): boolean =>
  holders !== undefined || (entry?.role === 'shared' && entry.uid === uid && markedBy === undefined);

/** The other inventories that hold a shared object. Unless their ledgers were read, all that it names. */
export const otherHoldersOf = (observed: Observed, object: Identity, live: Live): readonly string[] =>
  observed.otherHolders.get(keyOf(object)) ??
  [...(live.holders?.keys() ?? [])].filter((name) => name !== nameOf(observed.id));

export type Ownership = { is: 'ours' } | { is: 'stranger' } | { is: 'elsewhere'; inventory: string };

/**
 * Whose a live object is. Our mark proves it, and else the entry's UID, unless another inventory holds it. A patch is
 * for whatever has that name, and a shared member for any shared object of it: their own guards say who may delete.
 */
export function ownershipOf(
  observed: Observed,
  object: Identity,
  live: Live,
  entry: Entry | undefined,
): Ownership {
  if (isMarkedFor(live, observed.id) || entry?.role === 'patch' || (entry?.role && isShared(entry, live)))
    return { is: 'ours' };
  const inventory = observed.otherInventories.get(keyOf(object)) ?? otherHoldersOf(observed, object, live)[0];
  if (inventory !== undefined) return { is: 'elsewhere', inventory };
  return { is: entry?.uid === live.uid ? 'ours' : 'stranger' };
}

/** The UID of the live object if it is ours, as one is that was restored with its mark, and else the empty string. */
export function memberUid(observed: Observed, entry: Entry): string {
  const live = liveIn(observed, entry);
  return live && ownershipOf(observed, entry, live, entry).is === 'ours' ? live.uid : '';
}
