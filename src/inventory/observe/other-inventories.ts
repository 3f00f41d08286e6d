import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import type { Entries } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { readLedger, scanLedgers, type Listed } from '../../ledger/store.js';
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

/** By UID: the ledger other than `except` that lists each object, if any. A recorded object has no mark to go by. */
export async function listedElsewhere(
  client: Client,
  objects: readonly Present[],
  nearby: string,
  except: string,
): Promise<Map<string, string | undefined>> {
  const listed = new Map<string, string | undefined>(objects.map(({ live }) => [live.uid, undefined]));
  if (objects.length === 0) return listed;
  await visitLedgers(client, [nearby, ...objects.map(({ ref }) => ref.namespace)], ({ id, ledger }) => {
    if (ledger instanceof InputError || nameOf(id) === except) return;
    for (const { uid } of ledger.entries.values())
      if (uid !== undefined && listed.has(uid)) listed.set(uid, nameOf(id));
  });
  return listed;
}

export async function visibleLedgers(client: Client, namespaces: readonly string[]): Promise<Listed[]> {
  const found = new Map<string, Listed>();
  await visitLedgers(client, namespaces, (ledger) => found.set(nameOf(ledger.id), ledger));
  return [...found.values()];
}

/** Every ledger, or for a caller with no cluster-wide rights those that it may list in these namespaces. */
async function visitLedgers(
  client: Client,
  namespaces: readonly string[],
  visit: (ledger: Listed) => void,
): Promise<void> {
  const scan = (namespace: string): Promise<boolean> =>
    scanLedgers(client, namespace, visit).then(
      () => true,
      (error: unknown) => {
        if (hasCode(error, 403)) return false;
        throw error;
      },
    );
  if (!(await scan(''))) await client.each(new Set(namespaces.filter(Boolean)), scan);
}
