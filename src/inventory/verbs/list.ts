import { readLedger } from '../../ledger/store.js';
import { entryStatuses } from '../listing/entries.js';
import { headingOf, readOwnerProblems } from '../listing/heading.js';
import type { Listing, ListOptions } from '../listing/listing.js';
import { withConnection } from '../run/run.js';
import type { Target } from '../run/target.js';
import { withLostHolders } from '../listing/holders.js';

/** The entries and their live state. It needs only read rights. */
export function listEntries({ id, ...target }: Target, options: ListOptions): Promise<Listing> {
  return withConnection(target, options, async (connection) => {
    const ledger = await readLedger(connection.client, id);
    const history = options.history && { history: (ledger?.history ?? []).map(({ id, ...run }) => run) };
    if (!ledger) return { inventory: id, exists: false, entries: [], ...history };
    const entries = await withLostHolders(
      connection.client,
      await entryStatuses(connection, id, ledger, options),
    );
    const { owner } = ledger;
    const problemOf = await readOwnerProblems(connection, owner && !options.ledgerOnly ? [owner] : []);
    return { inventory: id, exists: true, ...headingOf(ledger, problemOf(id, owner)), entries, ...history };
  });
}
