import { listInventories } from '../inventory/verbs/list-inventories.js';
import type { Summary } from '../inventory/listing/listing.js';
import type { ReadOptions } from '../inventory/options.js';
import { findInventory } from '../inventory/verbs/find-inventory.js';
import type { Client } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { Expiry } from '../ledger/expiry.js';
import { checkedId, type InventoryId } from '../ledger/format.js';
import type { Wording } from '../messages/remedy.js';
import { attachConnection } from './connection.js';
import { inventoryAt, type Inventory } from './inventory.js';

export interface Cluster {
  /** Makes no request. `namespace` is the ledger's, and the default for objects that name none. */
  inventory(id: InventoryId): Inventory;
  /**
   * The inventories of one namespace, or of all. With `owner`, a `KIND/NAME` in that namespace,
   * it gives those that an operator keeps for that object, wherever their ledgers are.
   */
  list(options?: ReadOptions & { namespace?: string; owner?: string }): Promise<{ inventories: Summary[] }>;
  /** Which inventory holds an object, given as `KIND/NAME`. The namespace is `default` unless given. */
  owner(
    object: string,
    options?: ReadOptions & { namespace?: string },
  ): Promise<{ inventory: InventoryId | null }>;
}

export function clusterOf(client: Client, wording: Wording): Cluster {
  const connection = { client, wording, discovery: new Discovery(), expiry: new Expiry() };
  const cluster: Cluster = {
    inventory: (id) => inventoryAt({ ...connection, id: checkedId(id) }),
    list: async (options = {}) => ({ inventories: await listInventories(connection, options) }),
    owner: async (object, options = {}) => ({ inventory: await findInventory(connection, object, options) }),
  };
  return attachConnection(cluster, connection);
}
