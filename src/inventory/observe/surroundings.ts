import type { Ref } from '../../kube/resource.js';
import { sight, type Api } from '../../kube/sight.js';
import { keyOf } from '../../manifest/identity.js';
import { apiServices, containersOf, contains, isContainer } from '../order.js';
import type { Pruning } from '../plan/pruning.js';
import { contentsOf } from './contents.js';
import { traceOwners } from './lineage.js';
import { liveOf } from './live.js';
import { liveIn, presentIn, sightingOf } from './view.js';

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
  // Only a cluster-scoped object can own a Namespace or a CRD, and through it all that is inside.
  const clusterScoped = going.some(({ namespace }) => namespace === '');
  const around = clusterScoped
    ? [...wanted.map(({ ref }) => ref), ...pruning.entries.values(), ...remembered].flatMap(containersOf)
    : [];
  const unread = [...remembered, ...around].filter((ref) => !view.sightings.has(keyOf(ref)));
  for (const [key, sighting] of await sight(api, unread, 'metadata', liveOf))
    view.sightings.set(key, sighting);

  for (const { uid, ...ref } of dropped) {
    if (uid && sightingOf(view, ref).state !== 'unknown' && liveIn(view, ref)?.uid !== uid)
      view.lineage.set(uid, 'gone');
  }
  await traceOwners(api, view, [
    ...presentIn(view),
    ...[...view.contents.values()].flatMap(({ occupants }) => occupants),
  ]);
}
