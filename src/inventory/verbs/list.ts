import type { Metadata } from '../../kube/resource.js';
import { readMany, type ReadResult } from '../../kube/read-many.js';
import { readLedger } from '../../ledger/store.js';
import { nameOf } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import { diagnose, editorsOf, type Examined } from '../listing/diagnose.js';
import { headingOf } from './list-inventories.js';
import type { Listing } from '../listing/listing.js';
import { liveOf } from '../observe/live.js';
import { validMarks } from '../observe/other-inventories.js';
import { nothingObserved } from '../observe/observed.js';
import type { ListOptions } from '../options.js';
import { withConnection } from '../run/run.js';
import type { Target } from '../run/target.js';

/** The entries and their live state. It needs only read rights. */
export function listEntries({ id, ...connection }: Target, options: ListOptions): Promise<Listing> {
  return withConnection(connection, options, async (api) => {
    const ledger = await readLedger(api.client, id);
    if (!ledger) return { inventory: id, exists: false, entries: [] };
    const entries = [...ledger.entries.values()];
    const observed = nothingObserved(id);
    let reads = new Map<string, ReadResult<Examined>>();
    if (!options.ledgerOnly) {
      reads = await readMany(api, entries, 'metadata', (object, ref) => ({
        ...liveOf(object, ref),
        ...history(object.metadata),
      }));
      const marked = [...reads.values()].flatMap((one) =>
        one.state === 'live' && one.object.markedBy !== nameOf(id)
          ? [{ ref: one.ref, live: one.object }]
          : [],
      );
      observed.otherInventories = await validMarks(api.client, marked);
    }
    const diagnosed = entries.map((entry) => diagnose(observed, ledger, entry, reads.get(keyOf(entry))));
    return { inventory: id, exists: true, ...headingOf(ledger), entries: diagnosed };
  });
}

function history(metadata: Metadata): Pick<Examined, 'editors' | 'createdAt'> {
  return { editors: editorsOf(metadata), createdAt: metadata.creationTimestamp };
}
