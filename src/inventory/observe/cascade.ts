import type { Ref } from '../../kube/resource.js';
import { readMany, type Api } from '../../kube/read-many.js';
import { keyOf } from '../../manifest/identity.js';
import { apiServices, containersOf, contains, isContainer } from '../plan/order.js';
import type { Pruning } from '../plan/prune.js';
import { contentsOf } from './contents.js';
import { traceOwners } from './owners.js';
import { liveOf } from './live.js';
import { liveIn, presentIn, readOf } from './observed.js';

/** Reads what else deleting these members would take: the contents of containers, and who owns what. */
export async function observeCascade(api: Api, pruning: Pruning, members: readonly Ref[]): Promise<void> {
  const { observed, wanted, dropped } = pruning;
  const going = members.filter((member) => liveIn(observed, member)?.terminating === false);
  if (going.length === 0) return;

  const containers = going.filter(
    (member) => isContainer(member) && !wanted.some(({ ref }) => contains(member, ref)),
  );
  if (containers.length > 0) {
    const catalog = await api.discovery.refresh(api.client);
    const leaving = apiServices(dropped);
    for (const container of containers) {
      observed.contents.set(keyOf(container), await contentsOf(api, catalog, container, leaving));
    }
  }

  const remembered = dropped.flatMap(({ dependents = [] }) => dependents);
  // Only a cluster-scoped object can own a Namespace or a CRD, and through it all that is inside.
  const clusterScoped = going.some(({ namespace }) => namespace === '');
  const around = clusterScoped
    ? [...wanted.map(({ ref }) => ref), ...pruning.entries.values(), ...remembered].flatMap(containersOf)
    : [];
  const unread = [...remembered, ...around].filter((ref) => !observed.reads.has(keyOf(ref)));
  for (const [key, read] of await readMany(api, unread, 'metadata', liveOf)) observed.reads.set(key, read);

  for (const { uid, ...ref } of dropped) {
    if (uid && readOf(observed, ref).state !== 'unknown' && liveIn(observed, ref)?.uid !== uid)
      observed.ownersByUid.set(uid, 'gone');
  }
  await traceOwners(api, observed, [
    ...presentIn(observed),
    ...[...observed.contents.values()].flatMap(({ objects }) => objects),
  ]);
}
