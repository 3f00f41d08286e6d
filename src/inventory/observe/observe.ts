import type { Ref } from '../../kube/resource.js';
import { sight } from '../../kube/sight.js';
import { mayDelete } from '../../kube/write.js';
import type { Entries } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { Run } from '../run.js';
import { liveOf } from './live.js';
import { listedElsewhere, standingMarks } from './rivals.js';
import { emptyView, presentIn, type Present, type View } from './view.js';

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
  view: View = emptyView(run.id, run.embedding !== undefined),
): Promise<View> {
  for (const [key, sighting] of await sight(run.api, [...wanted, ...dropped], 'metadata', liveOf)) {
    view.sightings.set(key, sighting);
    view.rivals.delete(key);
  }
  const self = nameOf(run.id);
  const lacksOurMark = ({ live }: Present): boolean => live.markedBy !== self;
  const isListed = ({ ref, live }: Present): boolean => entries.get(keyOf(ref))?.uid === live.uid;
  const [staying, going] = [presentIn(view, wanted), presentIn(view, dropped)];

  const marked = await standingMarks(run.ledgers, [...staying, ...going].filter(lacksOurMark));
  // Reading every ledger is dear, so it is done only before a claim or a delete that no mark decides.
  const undecided = [...staying.filter((object) => !isListed(object)), ...going.filter(isListed)].filter(
    (object) => lacksOurMark(object) && !marked.has(keyOf(object.ref)),
  );
  const listed = await listedElsewhere(run.ledgers, undecided, run.id.namespace, self);
  for (const [key, inventory] of [...marked, ...listed]) view.rivals.set(key, inventory);

  // In the end an operator may delete a tenant's members with its own rights.
  if (run.embedding?.as !== undefined) {
    const claims = staying.filter(
      (one) => !isListed(one) && (lacksOurMark(one) || !entries.has(keyOf(one.ref))),
    );
    await run.api.client.each(claims, async ({ ref }) => {
      if (!(await mayDelete(run.api.client, ref))) view.unclaimable.add(keyOf(ref));
    });
  }
  return view;
}
