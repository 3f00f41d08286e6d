import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { readLedger, scanLedgers, type Listed } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf, type Identity } from '../../manifest/identity.js';
import { parseInventory } from '../member/mark.js';
import type { Present } from './observed.js';

/** Asks the ledgers that marks name, and reads each once. One that cannot be read counts as listing every object. */
export class LedgerLookup {
  private readonly ledgers = new Map<string, Promise<Entries | 'unreadable'>>();

  constructor(private readonly client: Client) {}

  /** Whether it lists the object as its own, or as shared. */
  async holds(inventory: string, object: Identity): Promise<boolean> {
    const entry = await this.entryOf(inventory, object);
    return entry === 'unreadable' || (entry !== undefined && entry.role !== 'patch');
  }

  /** Whether it still wants what its patch has set. Otherwise two that share a value could never both change it. */
  async patches(inventory: string, object: Identity): Promise<boolean> {
    const entry = await this.entryOf(inventory, object);
    return (
      entry === 'unreadable' || (entry !== undefined && !(entry.outdated && entry.reason === 'conflict'))
    );
  }

  private async entryOf(inventory: string, object: Identity): Promise<Entry | 'unreadable' | undefined> {
    const reading = this.ledgers.get(inventory) ?? this.read(inventory);
    this.ledgers.set(inventory, reading);
    const entries = await reading;
    return entries === 'unreadable' ? entries : entries.get(keyOf(object));
  }

  private async read(inventory: string): Promise<Entries | 'unreadable'> {
    const id = parseInventory(inventory);
    try {
      return id ? ((await readLedger(this.client, id))?.entries ?? new Map()) : 'unreadable';
    } catch (error) {
      if (!hasCode(error, 403) && !(error instanceof InputError)) throw error;
      return 'unreadable';
    }
  }
}

/**
 * The objects whose mark stands, with the inventory that it names, or the first of its holders. `kubectl rollout undo`
 * brings old marks back, so a mark falls if that inventory's ledger is known not to list the object.
 */
export async function validMarks(client: Client, objects: readonly Present[]): Promise<Map<string, string>> {
  const [ledgers, ownership] = [new LedgerLookup(client), new Map<string, string>()];
  await client.each(
    objects.filter(({ live }) => live.markedBy !== undefined),
    async ({ ref, live }) => {
      for (const inventory of live.holders?.keys() ?? [live.markedBy ?? ''])
        if (await ledgers.holds(inventory, ref)) return void ownership.set(keyOf(ref), inventory);
    },
  );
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
    for (const { uid, role } of ledger.entries.values())
      if (uid !== undefined && role !== 'patch' && listed.has(uid)) listed.set(uid, nameOf(id));
  });
  return listed;
}

export async function visibleLedgers(client: Client, namespaces: readonly string[]): Promise<Listed[]> {
  const found = new Map<string, Listed>();
  await visitLedgers(client, namespaces, (ledger) => found.set(nameOf(ledger.id), ledger));
  return [...found.values()];
}

/** Every ledger, or for a caller with no cluster-wide rights those that it may list in these namespaces. */
export async function visitLedgers(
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
