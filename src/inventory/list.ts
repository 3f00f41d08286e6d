import type { Metadata } from '../kube/resource.js';
import { sight, type Sighting } from '../kube/sight.js';
import { readLedger } from '../ledger/store.js';
import { nameOf } from '../ledger/format.js';
import { keyOf } from '../manifest/identity.js';
import { diagnose, editorsOf, type Examined } from './diagnose.js';
import { headingOf } from './inventories.js';
import type { Listing } from './listing.js';
import { liveOf } from './observe/live.js';
import { standingMarks } from './observe/rivals.js';
import { emptyView } from './observe/view.js';
import type { ListOptions } from './options.js';
import { withDeadline } from './run.js';
import type { Target } from './target.js';

/** The entries and their live state. It needs only read rights. */
export function listEntries({ id, ...shared }: Target, options: ListOptions): Promise<Listing> {
  return withDeadline(shared, options, async (api) => {
    const ledger = await readLedger(api.client, id);
    if (!ledger) return { inventory: id, exists: false, entries: [] };
    const entries = [...ledger.entries.values()];
    const view = emptyView(id);
    let sightings = new Map<string, Sighting<Examined>>();
    if (!options.ledgerOnly) {
      sightings = await sight(api, entries, 'metadata', (object, ref) => ({
        ...liveOf(object, ref),
        ...history(object.metadata),
      }));
      const marked = [...sightings.values()].flatMap((one) =>
        one.state === 'live' && one.object.markedBy !== nameOf(id)
          ? [{ ref: one.ref, live: one.object }]
          : [],
      );
      view.rivals = await standingMarks(api.client, marked);
    }
    const diagnosed = entries.map((entry) => diagnose(view, ledger, entry, sightings.get(keyOf(entry))));
    return { inventory: id, exists: true, ...headingOf(ledger), entries: diagnosed };
  });
}

function history(metadata: Metadata): Pick<Examined, 'editors' | 'createdAt'> {
  return { editors: editorsOf(metadata), createdAt: metadata.creationTimestamp };
}
