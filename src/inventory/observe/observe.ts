import type { Client } from '../../kube/client.js';
import type { Ref } from '../../kube/resource.js';
import { readMany, type ReadResult } from '../../kube/read-many.js';
import { mayDelete } from '../../kube/access.js';
import { unlessPatch, type Entries, type Entry } from '../../ledger/entry.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { Run } from '../run/run.js';
import { isMarkedFor, liveOf, type Live } from './live.js';
import { listedElsewhere, validMarks } from './other-inventories.js';
import { isShared, nothingObserved, presentIn, type Present, type Observed } from './observed.js';
import { orAsRecorded } from './unreadable.js';
import type { Role } from '../../manifest/annotations.js';
import { readOtherHolders } from './holders.js';

export interface Subjects {
  entries: Entries;
  /** Objects that are to be members. */
  wanted?: readonly Ref[];
  /** Members that may be deleted. */
  dropped?: readonly Ref[];
  /** By identity: the roles that wanted objects are to have. Any other keeps that of its entry. */
  roles?: ReadonlyMap<string, { role?: Role }>;
}

/** Reads the objects' metadata, and which inventory holds each. The rest is carried over from `earlier`. */
export async function observe(
  run: Run,
  { entries, wanted = [], dropped = [], roles }: Subjects,
  earlier: Observed = nothingObserved(run.id, run.owner),
): Promise<Observed> {
  const fresh = orAsRecorded(
    run,
    entries,
    await readMany(run.api, [...wanted, ...dropped], 'metadata', liveOf),
  );
  if (fresh.size === 0) return earlier;
  const otherInventories = new Map([...earlier.otherInventories].filter(([key]) => !fresh.has(key)));
  const [unclaimable, listedBy] = [new Set(earlier.unclaimable), new Map(earlier.listedBy)];
  const reads = earlier.reads.size === 0 ? fresh : new Map([...earlier.reads, ...fresh]);
  const otherHolders = new Map([...earlier.otherHolders].filter(([key]) => !fresh.has(key)));
  const observed = { ...earlier, reads, otherInventories, otherHolders, unclaimable, listedBy };
  const self = nameOf(run.id);
  const lacksOurMark = ({ live }: Present): boolean => !isMarkedFor(live, run.id);
  const memberEntry = ({ ref }: Present): Entry | undefined => unlessPatch(entries.get(keyOf(ref)));
  const isListed = (object: Present): boolean => memberEntry(object)?.uid === object.live.uid;
  const roleOf = ({ ref }: Present): Role | undefined =>
    (roles?.get(keyOf(ref)) ?? entries.get(keyOf(ref)))?.role;
  // A patch claims nothing and deletes nothing, so it does not matter whose the object is.
  const [staying = [], going = []] = [wanted, dropped].map((refs) =>
    presentIn(observed, refs).filter((object) => roleOf(object) !== 'patch'),
  );

  // Who else holds a shared object matters only to one that leaves it, takes it for itself, or may have to repair it.
  const mayRepair = ({ live }: Present): boolean =>
    live.fingerprint !== live.markedFingerprint && live.holders?.get(self) !== live.digest;
  const shared = new Set([...staying, ...going].filter((one) => isShared(memberEntry(one), one.live)));
  const asked = [...staying.filter((one) => roleOf(one) !== 'shared' || mayRepair(one)), ...going].filter(
    (one) => shared.has(one),
  );
  for (const [key, others] of await readOtherHolders(run.ledgers, run.id, asked))
    otherHolders.set(key, others);

  const isInDoubt = (object: Present): boolean => lacksOurMark(object) && !shared.has(object);
  const marked = await validMarks(run.ledgers, [...staying, ...going].filter(isInDoubt));
  // Reading every ledger is costly, so it is done only before a claim or a delete that no mark decides.
  const undecided = [...staying.filter((object) => !isListed(object)), ...going.filter(isListed)].filter(
    (object) => isInDoubt(object) && !marked.has(keyOf(object.ref)),
  );
  const unsearched = undecided.filter(({ live }) => !earlier.listedBy.has(live.uid));
  for (const [uid, inventory] of await listedElsewhere(run.ledgers, unsearched, run.id.namespace, self))
    listedBy.set(uid, inventory);
  for (const [key, inventory] of marked) otherInventories.set(key, inventory);
  for (const { ref, live } of undecided) {
    const inventory = listedBy.get(live.uid);
    if (inventory !== undefined) otherInventories.set(keyOf(ref), inventory);
  }

  // Once a tenant's account is gone the operator deletes its members, so a tenant may claim only what it could delete.
  if (run.api.client.scope.as !== undefined) {
    const claims = staying.filter((one) => !isListed(one) && (lacksOurMark(one) || !memberEntry(one)));
    await run.api.client.each(claims, async ({ ref }) => {
      if (!(await mayDelete(run.api.client, ref))) unclaimable.add(keyOf(ref));
    });
  }
  return observed;
}

/** For a verb that only reads: enough for `ownershipOf`, from the marks alone. */
export async function observeMarks(
  ledgers: Client,
  id: InventoryId,
  reads: ReadonlyMap<string, ReadResult<Live>>,
): Promise<Observed> {
  const observed = { ...nothingObserved(id), reads };
  const unmarked = presentIn(observed).filter(({ live }) => !live.holders && live.markedBy !== nameOf(id));
  return { ...observed, otherInventories: await validMarks(ledgers, unmarked) };
}
