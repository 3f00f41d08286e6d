import { hasCode } from '../../kube/errors.js';
import { refTo, type Ref } from '../../kube/resource.js';
import { sight, type Api } from '../../kube/sight.js';
import { isObjectName, splitApiVersion, keyOf } from '../../manifest/identity.js';
import { liveOf } from './live.js';
import type { Present, View } from './view.js';

/** Follows ownerReferences upward, since the garbage collector follows them down through any object. */
export async function traceOwners(api: Api, view: View, objects: readonly Present[]): Promise<void> {
  for (const { live } of objects) view.lineage.set(live.uid, live.owners);
  const links = objects.flatMap(({ ref, live }) =>
    live.owners
      .filter(({ uid }) => !view.lineage.has(uid))
      .map((owner) => ({ ...owner, ...splitApiVersion(owner.apiVersion), namespace: ref.namespace })),
  );
  if (links.length === 0) return;

  const catalog = await api.discovery.catalog(api.client, (cached) =>
    links.every(({ group, kind }) => cached.find(group, kind)),
  );
  const owners = new Map<string, Ref>();
  for (const { uid, group, kind, namespace, name } of links) {
    const resource = catalog.find(group, kind);
    // The collector stops at an owner whose kind it does not know, so that one is as good as there.
    view.lineage.set(uid, !resource && catalog.outage(group) ? 'unreadable' : []);
    if (resource && isObjectName(name))
      owners.set(uid, refTo(resource, resource.namespaced ? namespace : '', name));
  }
  const sightings = await sight(api, owners.values(), 'metadata', liveOf);
  const found: Present[] = [];
  for (const [uid, ref] of owners) {
    const sighting = sightings.get(keyOf(ref));
    if (sighting?.state === 'live' && sighting.object.uid === uid) found.push({ ref, live: sighting.object });
    else if (sighting?.state !== 'unknown') view.lineage.set(uid, 'gone');
    // A 403 would never end, and would stop every prune of a caller with narrow rights.
    else if (!hasCode(sighting.error, 403)) view.lineage.set(uid, 'unreadable');
  }
  await traceOwners(api, view, found);
}
