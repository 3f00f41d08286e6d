import type { Client } from '../../kube/client.js';
import { nameOf, type InventoryId } from '../../ledger/format.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import type { Present } from './observed.js';
import { LedgerLookup, visitLedgers } from './other-inventories.js';

/**
 * By identity: the other inventories that hold each shared object. Ledgers are read only until one of them lists it,
 * so the cost does not grow with the holders. Those whose manifest was written last are asked first.
 */
export async function readOtherHolders(
  client: Client,
  id: InventoryId,
  objects: readonly Present[],
): Promise<Map<string, string[]>> {
  const [self, ledgers] = [nameOf(id), new LedgerLookup(client)];
  const others = new Map<string, string[]>();
  await client.each(objects, async ({ ref, live }) => {
    const wroteIt = (name: string): number => Number(live.holders?.get(name) === live.digest);
    const names = [...(live.holders?.keys() ?? [])].filter((name) => name !== self);
    names.sort((a, b) => wroteIt(b) - wroteIt(a));
    while (names[0] !== undefined && !(await ledgers.holds(names[0], ref))) names.shift();
    others.set(keyOf(ref), names);
  });

  // An object that was created again, restored or stripped of its marks does not name all of its holders.
  const unheld = objects.filter(({ ref }) => others.get(keyOf(ref))?.length === 0);
  if (unheld.length === 0) return others;
  await visitLedgers(client, [id.namespace, ...unheld.map(({ ref }) => ref.namespace)], (other) => {
    if (other.ledger instanceof InputError || nameOf(other.id) === self) return;
    for (const key of unheld.map(({ ref }) => keyOf(ref))) {
      const entry = other.ledger.entries.get(key);
      if (entry?.role === 'shared' && !entry.phase)
        others.set(key, [...new Set([...(others.get(key) ?? []), nameOf(other.id)])]);
    }
  });
  return others;
}
