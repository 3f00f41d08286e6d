import { inventoryAt } from '../../../cluster/inventory.js';
import type { Target } from '../../../inventory/run/target.js';
import type { Client } from '../../../kube/client.js';
import { listAll } from '../../../kube/reader.js';
import { CONFIG_MAPS } from '../../../kube/resource.js';
import { LEDGER_LABEL, LEDGER_PREFIX, type InventoryId, type Ledger } from '../../../ledger/format.js';
import { readLedger, ledgerRef } from '../../../ledger/store.js';
import { describe } from '../../../manifest/identity.js';
import { isOfKind, UID_SUFFIX_LENGTH, type OwnerId } from '../owner/id.js';
import { runOptionsOf, type ReconcileContext } from '../step/context.js';
import { postEvent, type PostedEvents } from '../step/events.js';
import type { OwnerRecord } from '../step/owner-record.js';

/** The orphaned ledger of a vanished owner that had the same kind, namespace and name. */
export interface Predecessor {
  id: InventoryId;
  owner: OwnerRecord;
  ledger: Ledger;
}

/** Reads metadata only. `uid` is that of the ledger's ConfigMap. */
export async function listLedgerIds(
  client: Client,
  namespace: string,
): Promise<{ id: InventoryId; uid: string }[]> {
  const query = { endpoint: CONFIG_MAPS, namespace, labelSelector: LEDGER_LABEL };
  return (await listAll(client.reader, { ...query, depth: 'metadata' }))
    .filter(({ metadata }) => metadata.name.startsWith(LEDGER_PREFIX))
    .map(({ metadata: { name, uid } }) => ({
      id: { namespace, name: name.slice(LEDGER_PREFIX.length) },
      uid,
    }));
}

/** The one with most members comes first. The step has just read its owner, so any namesake is gone. */
export async function findPredecessors({ api, id, handle }: ReconcileContext): Promise<Predecessor[]> {
  const wordsOf = ({ name }: InventoryId): string => name.slice(0, -UID_SUFFIX_LENGTH);
  const found: Predecessor[] = [];
  for (const { id: other } of await listLedgerIds(api.client, id.namespace)) {
    if (other.name === id.name || wordsOf(other) !== wordsOf(id)) continue;
    const ledger = await readLedger(api.client, other, { salvage: true });
    const owner = ledger?.owner;
    const namesake = owner?.name === handle.id.name && owner.namespace === handle.id.namespace;
    if (ledger && namesake && isOfKind(owner, handle.ref)) found.push({ id: other, owner, ledger });
  }
  return found.sort((a, b) => b.ledger.entries.size - a.ledger.entries.size);
}

/** Moves a predecessor's members to this owner's inventory, and removes its ledger. */
export async function inherit(
  context: ReconcileContext,
  target: Target,
  { id, owner, ledger }: Predecessor,
): Promise<void> {
  const options = runOptionsOf(context);
  if (ledger.entries.size === 0) await inventoryAt({ ...target, id, owner }).release('all', options);
  else
    await inventoryAt(target).adopt(
      { from: `inventory:${id.name}` },
      { ...options, retire: true, takeOver: true },
    );
}

/**
 * The rule for a ledger whose owner went without its finalizer: it is reported, and nothing is deleted.
 * A restored backup looks just the same, and so does an owner that someone meant to delete alone.
 */
export async function reportOrphan(
  client: Client,
  id: InventoryId,
  owner: OwnerId,
  posted: PostedEvents,
): Promise<string | undefined> {
  const ledger = await client.reader.get(ledgerRef(id), 'metadata');
  if (!ledger) return undefined;
  const message =
    `${describe(owner)} is gone, and has left its members behind. ` +
    `Delete them with: inventory delete ${id.name} -n ${id.namespace}`;
  const { name, uid } = ledger.metadata;
  const event = { reason: 'Orphaned', message };
  if (posted.admit(event)) {
    const object = { apiVersion: 'v1', kind: 'ConfigMap', namespace: id.namespace, name, uid };
    await postEvent(client, object, { type: 'Warning', ...event }).catch(() => posted.clear());
  }
  return message;
}
