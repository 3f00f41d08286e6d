import type { Client } from '../../kube/client.js';
import type { InventoryId } from '../../ledger/format.js';
import { ledgerRef } from '../../ledger/store.js';
import { describe } from '../../manifest/identity.js';
import { postWarning, type PostedEvents } from './events.js';
import type { OwnerId } from './owner-id.js';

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
    await postWarning(client, object, event).catch(() => posted.clear());
  }
  return message;
}
