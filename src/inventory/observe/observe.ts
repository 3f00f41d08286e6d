import type { Ref } from '../../kube/resource.js';
import { readMany } from '../../kube/read-many.js';
import { mayDelete } from '../../kube/access.js';
import type { Entries } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { Run } from '../run/run.js';
import { liveOf } from './live.js';
import { listedElsewhere, validMarks } from './other-inventories.js';
import { nothingObserved, presentIn, type Present, type Observed } from './observed.js';

export interface Interest {
  entries: Entries;
  /** Objects that are to be members. */
  wanted?: readonly Ref[];
  /** Members that may be deleted. */
  dropped?: readonly Ref[];
}

/** Reads the objects' metadata and who holds each. Given a view, it brings that part of it up to date. */
export async function observe(
  run: Run,
  { entries, wanted = [], dropped = [] }: Interest,
  observed: Observed = nothingObserved(run.id, run.owner !== undefined),
): Promise<Observed> {
  for (const [key, read] of await readMany(run.api, [...wanted, ...dropped], 'metadata', liveOf)) {
    observed.reads.set(key, read);
    observed.otherInventories.delete(key);
  }
  const self = nameOf(run.id);
  const lacksOurMark = ({ live }: Present): boolean => live.markedBy !== self;
  const isListed = ({ ref, live }: Present): boolean => entries.get(keyOf(ref))?.uid === live.uid;
  const [staying, going] = [presentIn(observed, wanted), presentIn(observed, dropped)];

  const marked = await validMarks(run.ledgers, [...staying, ...going].filter(lacksOurMark));
  // Reading every ledger is dear, so it is done only before a claim or a delete that no mark decides.
  const undecided = [...staying.filter((object) => !isListed(object)), ...going.filter(isListed)].filter(
    (object) => lacksOurMark(object) && !marked.has(keyOf(object.ref)),
  );
  const listed = await listedElsewhere(run.ledgers, undecided, run.id.namespace, self);
  for (const [key, inventory] of [...marked, ...listed]) observed.otherInventories.set(key, inventory);

  // In the end an operator may delete a tenant's members with its own rights.
  if (run.api.client.scope.as !== undefined) {
    const claims = staying.filter(
      (one) => !isListed(one) && (lacksOurMark(one) || !entries.has(keyOf(one.ref))),
    );
    await run.api.client.each(claims, async ({ ref }) => {
      if (!(await mayDelete(run.api.client, ref))) observed.unclaimable.add(keyOf(ref));
    });
  }
  return observed;
}
