import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import type { Entries } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { listLedgers, readLedger, type Listed } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { parseInventory } from '../member/mark.js';
import type { Present } from './observed.js';

/**
 * The objects whose mark stands, with the inventory that it names. `kubectl rollout undo` brings old marks
 * back, so a mark falls if that inventory's ledger is known not to list the object.
 */
export async function validMarks(client: Client, objects: readonly Present[]): Promise<Map<string, string>> {
  const ledgers = new Map<string, Entries | 'unreadable'>();
  await client.each(new Set(objects.flatMap(({ live }) => live.markedBy ?? [])), async (inventory) => {
    const id = parseInventory(inventory);
    try {
      ledgers.set(inventory, id ? ((await readLedger(client, id))?.entries ?? new Map()) : 'unreadable');
    } catch (error) {
      if (!hasCode(error, 403) && !(error instanceof InputError)) throw error;
      ledgers.set(inventory, 'unreadable');
    }
  });
  const ownership = new Map<string, string>();
  for (const { ref, live } of objects) {
    if (live.markedBy === undefined) continue;
    const entries = ledgers.get(live.markedBy);
    if (entries === 'unreadable' || entries?.has(keyOf(ref))) ownership.set(keyOf(ref), live.markedBy);
  }
  return ownership;
}

/** The objects that a ledger other than `except` lists by UID. A recorded object has no mark to go by. */
export async function listedElsewhere(
  client: Client,
  objects: readonly Present[],
  nearby: string,
  except?: string,
): Promise<Map<string, string>> {
  const listed = new Map<string, string>();
  if (objects.length === 0) return listed;
  for (const { id, ledger } of await visibleLedgers(client, [
    nearby,
    ...objects.map(({ ref }) => ref.namespace),
  ])) {
    if (ledger instanceof InputError || nameOf(id) === except) continue;
    for (const { ref, live } of objects) {
      if (ledger.entries.get(keyOf(ref))?.uid === live.uid) listed.set(keyOf(ref), nameOf(id));
    }
  }
  return listed;
}

/** Every ledger, or for a caller with no cluster-wide rights those that it may list in these namespaces. */
export async function visibleLedgers(client: Client, namespaces: readonly string[]): Promise<Listed[]> {
  const tryList = (namespace: string): Promise<Listed[] | undefined> =>
    listLedgers(client, namespace).catch((error: unknown) => {
      if (hasCode(error, 403)) return undefined;
      throw error;
    });
  const all = await tryList('');
  if (all) return all;
  const found: Listed[][] = [];
  await client.each(new Set(namespaces.filter(Boolean)), async (namespace) => {
    found.push((await tryList(namespace)) ?? []);
  });
  return found.flat();
}
