import { listInventories } from '../inventory/inventories.js';
import type { Summary } from '../inventory/listing.js';
import type { ReadOptions } from '../inventory/options.js';
import { findHolder } from '../inventory/owner.js';
import type { Shared } from '../inventory/target.js';
import { Client } from '../kube/client.js';
import type { KubeConfigLike } from '../kube/credentials.js';
import { Discovery } from '../kube/discovery.js';
import { Expiry } from '../ledger/expiry.js';
import { checkedId, type InventoryId } from '../ledger/format.js';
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
  /** @internal */
  readonly shared: Shared;
}

/** Call it once in a process: it holds the connections, the discovery cache and the request queue. */
export function connect(kubeConfig: KubeConfigLike): Cluster {
  const shared = { client: Client.create(kubeConfig), discovery: new Discovery(), expiry: new Expiry() };
  return {
    shared,
    inventory: (id) => inventoryAt({ ...shared, id: checkedId(id) }),
    list: async (options = {}) => ({ inventories: await listInventories(shared, options) }),
    owner: async (object, options = {}) => ({ inventory: await findHolder(shared, object, options) }),
  };
}
