import type { Entries } from '../../ledger/entry.js';
import type { LedgerOwner } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import { isJsonObject, omit, type JsonObject, type Manifest } from '../../manifest/object.js';
import { keepMarkers } from './keep-markers.js';
import type { Placed } from './wanted.js';

export const declaredOwners = (manifest: Manifest | undefined): JsonObject[] =>
  [manifest?.metadata.ownerReferences].flat().filter(isJsonObject);

/** For `Entry.owned`. */
export const ownedBy = (
  owner: LedgerOwner | undefined,
  references: readonly { uid?: unknown }[] = [],
): true | undefined => (owner && references.some(({ uid }) => uid === owner.uid)) || undefined;

/** A namespaced object can own only what is in its namespace. What must be kept gets no owner. */
export function withOwnerReference(object: Placed, owner: LedgerOwner): Placed {
  const { ref, manifest } = object;
  const { apiVersion, kind, name, uid, namespace = ref.namespace } = owner;
  const declared = declaredOwners(manifest);
  const isOwner = ref.kind === kind && ref.name === name && ref.namespace === (owner.namespace ?? '');
  if (namespace !== ref.namespace || isOwner || keepMarkers(manifest.metadata).delete) return object;
  if (declared.some((other) => other.uid === uid)) return object;
  const controls = declared.every(({ controller }) => controller !== true);
  const ownerReferences = [
    ...declared,
    { apiVersion, kind, name, uid, ...(controls && { controller: true }) },
  ];
  return { ...object, manifest: { ...manifest, metadata: { ...manifest.metadata, ownerReferences } } };
}

/** The garbage collector would take a shared object from under its other holders. */
export function withoutOwnerReference(object: Placed, owner: LedgerOwner): Placed {
  const { manifest } = object;
  const others = declaredOwners(manifest).filter(({ uid }) => uid !== owner.uid);
  const metadata = omit(
    { ...manifest.metadata, ownerReferences: others.length > 0 ? others : undefined },
    [],
  );
  return { ...object, manifest: { ...manifest, metadata } as Manifest };
}

/**
 * The ownerReferences of an object whose manifest is not applied again, if the one to the ledger's owner must come
 * or go. One that someone else has put there stays.
 */
export function ownersToWrite(
  owner: LedgerOwner | undefined,
  manifest: Manifest,
  live: { owners: readonly { uid: string }[]; ourOwners: readonly string[] },
): object[] | undefined {
  if (!owner) return undefined;
  const wanted = declaredOwners(manifest).find(({ uid }) => uid === owner.uid);
  if (wanted) return ownedBy(owner, live.owners) ? undefined : [...live.owners, wanted];
  return live.ourOwners.includes(owner.uid) ? live.owners.filter(({ uid }) => uid !== owner.uid) : undefined;
}

/** The garbage collector looks for an owner in the dependent's namespace, and deletes the dependent if none is there. */
export function crossNamespaceProblems(
  objects: readonly Placed[],
  entries: Entries,
  owner: LedgerOwner | undefined,
): string[] {
  const owned = objects.filter(({ manifest }) => manifest.metadata.ownerReferences);
  if (owned.length === 0) return [];
  const known = new Map([...entries.values(), ...(owner ? [owner] : [])].map((one) => [one.uid, one]));
  return owned.flatMap(({ ref, manifest, origin }) =>
    declaredOwners(manifest).flatMap(({ uid }) => {
      const other = known.get(String(uid));
      return other?.namespace && other.namespace !== ref.namespace
        ? `${origin}: ${describe(ref)} has an ownerReference to ${describe(other)}, which can own objects only in its own namespace. Remove the reference: the ledger deletes the object without it`
        : [];
    }),
  );
}
