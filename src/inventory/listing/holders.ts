import type { Client } from '../../kube/client.js';
import { nameOf } from '../../ledger/format.js';
import { splitApiVersion } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import { LedgerLookup } from '../observe/other-inventories.js';
import type { EntryStatus } from './listing.js';

/** Says of each shared entry which of its holders have no ledger that lists it. That takes a read for each holder. */
export async function withLostHolders(
  client: Client,
  statuses: readonly EntryStatus[],
): Promise<EntryStatus[]> {
  const ledgers = new LedgerLookup(client);
  const noted: EntryStatus[] = [];
  for (const status of statuses) {
    const { apiVersion, kind, namespace = '', name, holders = [] } = status;
    const object = { ...splitApiVersion(apiVersion), kind, namespace, name };
    const lost: string[] = [];
    if (holders.length > 1)
      await client.each(
        holders.map(nameOf),
        async (one) => (await ledgers.holds(one, object)) || lost.push(one),
      );
    const note = `${listSome(lost.sort(), 10)} no longer counts as a holder: its ledger is gone, or does not list it`;
    noted.push(
      lost.length > 0 ? { ...status, message: [status.message ?? [], note].flat().join('; ') } : status,
    );
  }
  return noted;
}
