import { refTo, type Ref } from '../../kube/resource.js';
import { sight, type Api } from '../../kube/sight.js';
import { isObjectName, keyOf, splitApiVersion } from '../../manifest/identity.js';
import { apiServices, contains, isContainer } from '../order.js';
import type { Pruning } from '../plan/pruning.js';
import { contentsOf } from './contents.js';
import { liveOf } from './live.js';
import type { Suspect } from './rivals.js';
import { liveIn, type View } from './view.js';

/** Reads what else deleting these members would take: the contents of containers, and who owns what. */
export async function observeSurroundings(
  api: Api,
  pruning: Pruning,
  members: readonly Ref[],
): Promise<void> {
  const { view, wanted, dropped } = pruning;
  const going = members.filter((member) => liveIn(view, member)?.terminating === false);
  if (going.length === 0) return;

  const containers = going.filter(
    (member) => isContainer(member) && !wanted.some(({ ref }) => contains(member, ref)),
  );
  if (containers.length > 0) {
    const catalog = await api.discovery.refresh(api.client);
    const leaving = apiServices(dropped);
    for (const container of containers) {
      view.contents.set(keyOf(container), await contentsOf(api, catalog, container, leaving));
    }
  }
  const remembered = dropped.flatMap(({ dependents = [] }) => dependents);
  for (const [key, sighting] of await sight(api, remembered, 'metadata', liveOf))
    view.sightings.set(key, sighting);

  const seen = [...view.sightings.values()].flatMap((one) =>
    one.state === 'live' ? [{ ref: one.ref, live: one.object }] : [],
  );
  await traceOwners(api, view, [
    ...seen,
    ...[...view.contents.values()].flatMap(({ occupants }) => occupants),
  ]);
}

/** Follows ownerReferences upward, since the garbage collector follows them down through any object. */
async function traceOwners(api: Api, view: View, objects: readonly Suspect[]): Promise<void> {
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
    // Until it is proven gone, an owner is a stranger with no owner of its own.
    view.lineage.set(uid, resource || catalog.outage(group) ? [] : 'gone');
    if (resource && isObjectName(name))
      owners.set(uid, refTo(resource, resource.namespaced ? namespace : '', name));
  }
  const sightings = await sight(
    api,
    new Map([...owners.values()].map((ref) => [keyOf(ref), ref])).values(),
    'metadata',
    liveOf,
  );
  const found: Suspect[] = [];
  for (const [uid, ref] of owners) {
    const sighting = sightings.get(keyOf(ref));
    if (sighting?.state === 'live' && sighting.object.uid === uid) found.push({ ref, live: sighting.object });
    else if (sighting?.state !== 'unknown') view.lineage.set(uid, 'gone');
  }
  await traceOwners(api, view, found);
}
