import { checkedNamespace, type InventoryId } from '../../ledger/format.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { parseInventory } from '../member/mark.js';
import { liveOf } from '../observe/live.js';
import { validMarks, visibleLedgers } from '../observe/other-inventories.js';
import type { ReadOptions } from '../options.js';
import { withConnection } from '../run/run.js';
import { resolveSpelling } from '../member/spelling.js';
import type { Connection } from '../run/target.js';

/** Which inventory holds an object: by its mark, else by reading the ledgers. */
export function findInventory(
  connection: Connection,
  text: string,
  { namespace = 'default', ...options }: ReadOptions & { namespace?: string },
): Promise<InventoryId | null> {
  return withConnection(connection, options, async (api) => {
    const ref = await resolveSpelling(api, text, checkedNamespace(namespace));
    const stored = await api.client.reader.get(ref, 'metadata');
    const live = stored && liveOf(stored, ref);
    const marked = live && (await validMarks(api.client, [{ ref, live }])).get(keyOf(ref));
    if (marked !== undefined) return parseInventory(marked) ?? null;

    // A missing object still belongs to the inventory that would create it again.
    const holder = (await visibleLedgers(api.client, [namespace, ref.namespace])).find(({ ledger }) => {
      const entry = ledger instanceof InputError ? undefined : ledger.entries.get(keyOf(ref));
      return entry !== undefined && (!live || entry.uid === live.uid);
    });
    return holder?.id ?? null;
  });
}
