import { readMany, type Api } from '../../kube/read-many.js';
import type { Ref } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { apiServices, containersOf, isContainer } from '../member/containers.js';
import { readContents, readHolders } from './contents.js';
import { liveOf } from './live.js';
import { liveIn, presentIn, readOf, type Observed } from './observed.js';
import { traceOwners } from './owners.js';

export interface PruneScope {
  observed: Observed;
  entries: Entries;
  wanted: readonly { ref: Ref }[];
  dropped: readonly Entry[];
}

/**
 * Reads what else deleting these members would take: the contents of Namespaces and CRDs, and who owns what.
 * With `trustHeld`, a container is not searched again while the object that held it last time is still there.
 */
export async function observeCascade(
  api: Api,
  { observed, entries, wanted, dropped }: PruneScope,
  members: readonly Ref[],
  trustHeld: boolean = false,
): Promise<Observed> {
  const going = members.filter((member) => liveIn(observed, member)?.terminating === false);
  if (going.length === 0) return observed;

  const needed = new Set(
    going.some(isContainer) ? wanted.flatMap(({ ref }) => containersOf(ref).map(keyOf)) : [],
  );
  const containers = going.filter((member) => isContainer(member) && !needed.has(keyOf(member)));
  const stillHeld = await readHolders(
    api,
    trustHeld ? containers.flatMap((ref) => entries.get(keyOf(ref)) ?? []) : [],
  );
  const contents = new Map([...observed.contents, ...stillHeld]);
  const unknown = containers.filter((ref) => !stillHeld.has(keyOf(ref)));
  for (const [key, now] of await readContents(api, unknown, apiServices(dropped))) {
    // An earlier stage may have deleted the conversion webhook that a stranger's objects are read through.
    const seen = now.outage ? (contents.get(key)?.objects ?? []) : [];
    contents.set(key, { ...now, objects: [...seen, ...now.objects] });
  }

  const remembered = dropped.flatMap(({ dependents = [] }) => dependents);
  // Only a cluster-scoped object can own a Namespace or a CRD, and through it all that is inside.
  const around = going.some(({ namespace }) => namespace === '')
    ? [...wanted.map(({ ref }) => ref), ...entries.values(), ...remembered].flatMap(containersOf)
    : [];
  const unread = [...remembered, ...around].filter((ref) => !observed.reads.has(keyOf(ref)));
  const reads = new Map([...observed.reads, ...(await readMany(api, unread, 'metadata', liveOf))]);
  const droppedKinds = { ...observed.droppedKinds };
  for (const container of unknown) {
    const kind = contents.get(keyOf(container))?.kind;
    if (kind) droppedKinds[container.name] = kind;
  }
  const next = { ...observed, reads, contents, droppedKinds };

  const known = new Map(observed.ownersByUid);
  for (const { uid, ...ref } of dropped) {
    if (uid && readOf(next, ref).state !== 'unknown' && liveIn(next, ref)?.uid !== uid)
      known.set(uid, 'gone');
  }
  const present = [...presentIn(next), ...[...contents.values()].flatMap(({ objects }) => objects)];
  return { ...next, ownersByUid: await traceOwners(api, known, present, droppedKinds) };
}
