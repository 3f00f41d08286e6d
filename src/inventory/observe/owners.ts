import type { Resource } from '../../kube/discovery.js';
import { hasCode } from '../../kube/errors.js';
import { refTo, type Endpoint, type Ref } from '../../kube/resource.js';
import { readMany, type Api } from '../../kube/read-many.js';
import type { DroppedKinds } from '../../ledger/format.js';
import { isObjectName, splitApiVersion, keyOf } from '../../manifest/identity.js';
import { liveOf } from './live.js';
import type { OwnersByUid, Present } from './observed.js';

type Served = Endpoint & Pick<Resource, 'namespaced'>;

/** Follows ownerReferences upward, since the garbage collector follows them down through any object. */
export async function traceOwners(
  api: Api,
  earlier: OwnersByUid,
  objects: readonly Present[],
  droppedKinds: DroppedKinds = {},
): Promise<OwnersByUid> {
  const known = new Map(earlier);
  for (const { live } of objects) known.set(live.uid, live.owners);
  const links = objects.flatMap(({ ref, live }) =>
    live.owners
      .filter(({ uid }) => !known.has(uid))
      .map((owner) => ({ ...owner, ...splitApiVersion(owner.apiVersion), namespace: ref.namespace })),
  );
  if (links.length === 0) return known;

  const catalog = await api.discovery.catalog(api.client, (cached) =>
    links.every(({ group, kind }) => cached.find(group, kind)),
  );
  const owners = new Map<string, Ref>();
  for (const { uid, namespace, name, ...type } of links) {
    const { group, kind } = type;
    const resource =
      catalog.find(group, kind) ?? asDropped(droppedKinds, { ...type, namespaced: namespace !== '' });
    // The collector stops at an owner whose kind it does not know, so that one is as good as there.
    known.set(uid, !resource && catalog.outage(group) ? 'unreadable' : []);
    // Nor does it follow a reference from a cluster-scoped object to a namespaced kind.
    if (resource && isObjectName(name) && (namespace !== '' || !resource.namespaced))
      owners.set(uid, refTo(resource, resource.namespaced ? namespace : '', name));
  }
  const reads = await readMany(api, owners.values(), 'metadata', liveOf);
  const found: Present[] = [];
  for (const [uid, ref] of owners) {
    const read = reads.get(keyOf(ref));
    if (read?.state === 'live' && read.object.uid === uid) found.push({ ref, live: read.object });
    else if (read?.state !== 'unknown') known.set(uid, 'gone');
    // These would never end. A 403 would stop every prune of a caller with narrow rights.
    else if (!hasCode(read.error, 403, 405)) known.set(uid, 'unreadable');
  }
  return traceOwners(api, known, found, droppedKinds);
}

/** Where a dropped CRD served this kind. A read there proves an owner gone by the absence of that CRD. */
function asDropped(droppedKinds: DroppedKinds, type: Omit<Served, 'plural'>): Served | undefined {
  for (const [crd, kind] of Object.entries(droppedKinds)) {
    const [plural = ''] = crd.split('.');
    if (kind === type.kind && crd === `${plural}.${type.group}`) return { ...type, plural };
  }
  return undefined;
}
