import { get } from '../kube/read.js';
import { checkedNamespace, type InventoryId } from '../ledger/format.js';
import { InputError } from '../manifest/errors.js';
import { keyOf } from '../manifest/identity.js';
import { parseInventory } from './mark.js';
import { liveOf } from './observe/live.js';
import { standingMarks, visibleLedgers } from './observe/rivals.js';
import type { ReadOptions } from './options.js';
import { withDeadline } from './run.js';
import { resolveSpelling } from './spelling.js';
import type { Shared } from './target.js';

/** Which inventory holds an object: by its mark, else by reading the ledgers. */
export function findHolder(
  shared: Shared,
  text: string,
  { namespace = 'default', ...options }: ReadOptions & { namespace?: string },
): Promise<InventoryId | null> {
  return withDeadline(shared, options, async (api) => {
    const ref = await resolveSpelling(api, text, checkedNamespace(namespace));
    const stored = await get(api.client, ref, 'metadata');
    const live = stored && liveOf(stored, ref);
    const marked = live && (await standingMarks(api.client, [{ ref, live }])).get(keyOf(ref));
    if (marked !== undefined) return parseInventory(marked) ?? null;

    // A missing object still belongs to the inventory that would create it again.
    const holder = (await visibleLedgers(api.client, [namespace, ref.namespace])).find(({ ledger }) => {
      const entry = ledger instanceof InputError ? undefined : ledger.entries.get(keyOf(ref));
      return entry !== undefined && (!live || entry.uid === live.uid);
    });
    return holder?.id ?? null;
  });
}
