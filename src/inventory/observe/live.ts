import type { OwnerReference, Ref, Stored } from '../../kube/resource.js';
import { DIGEST_MARK, KEPT_MARK } from '../../manifest/annotations.js';
import { valueAt } from '../../manifest/object.js';
import { appliedFieldsOf, isOurApply } from '../member/fingerprint.js';
import { keepMarkers, markersOf, type KeepMarkers, type Marker } from '../member/keep-markers.js';
import { markedBy } from '../member/mark.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { holdersOf, markedFingerprint, type Holders } from '../member/holders.js';
import { patchesOf, type LivePatch } from '../member/patches.js';

/** All that a plan needs to know of a live object. */
export interface Live {
  uid: string;
  resourceVersion: string;
  terminating: boolean;
  finalizers: readonly string[];
  owners: readonly OwnerReference[];
  /** The UIDs of the owners whose references we have written. */
  ourOwners: readonly string[];
  /** The inventory that its mark names. */
  markedBy: string | undefined;
  /** The inventory that left it, for its keep marker, in place of deleting it. */
  keptBy?: string;
  /** Set if it is shared, with the fingerprint that its last write left. */
  holders?: Holders;
  markedFingerprint?: string;
  /** By inventory. Set if any patches it. */
  patches?: ReadonlyMap<string, LivePatch>;
  digest: string | undefined;
  fingerprint: string | undefined;
  /** The field set behind the fingerprint, as JSON. Objects that have the same share one string. */
  appliedFields?: string;
  keep: KeepMarkers;
  /** The markers that others have put on it. One that we applied follows the manifest instead. */
  markers: readonly Marker[];
  /** Its field managers, without those of subresources. */
  managers: readonly string[];
}

/** Whether its marks name this inventory, as its owner or as one of its holders. */
export const isMarkedFor = (live: Live, id: InventoryId): boolean =>
  live.holders?.has(nameOf(id)) ?? live.markedBy === nameOf(id);

const NONE = [] as const;

export function liveOf({ metadata }: Stored, ref: Ref): Live {
  const applied = appliedFieldsOf(metadata);
  const isOurReference = (uid: string): boolean | undefined =>
    metadata.managedFields?.some(
      ({ manager, fieldsV1 }) =>
        manager === FIELD_MANAGER &&
        valueAt(fieldsV1, 'f:metadata', 'f:ownerReferences', `k:${JSON.stringify({ uid })}`),
    );
  const markers = markersOf(metadata).filter(
    ({ field, key }) =>
      !valueAt(metadata.managedFields?.find(isOurApply)?.fieldsV1, 'f:metadata', `f:${field}`, `f:${key}`),
  );
  return {
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    terminating: metadata.deletionTimestamp !== undefined,
    finalizers: metadata.finalizers ?? NONE,
    owners: metadata.ownerReferences ?? NONE,
    ourOwners: metadata.ownerReferences?.map(({ uid }) => uid).filter(isOurReference) ?? NONE,
    markedBy: markedBy(ref, metadata),
    keptBy: metadata.annotations?.[KEPT_MARK],
    holders: holdersOf(ref, metadata),
    markedFingerprint: markedFingerprint(metadata),
    patches: patchesOf(ref, metadata),
    digest: metadata.annotations?.[DIGEST_MARK],
    fingerprint: applied?.fingerprint,
    appliedFields: applied?.text,
    keep: keepMarkers(metadata),
    markers: markers.length > 0 ? markers : NONE,
    managers:
      metadata.managedFields?.flatMap(({ manager = '', subresource }) => (subresource ? [] : manager)) ??
      NONE,
  };
}
