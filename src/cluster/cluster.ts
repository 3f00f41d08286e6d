import { readOverview } from '../inventory/verbs/list-inventories.js';
import type { Membership, Overview, OverviewOptions } from '../inventory/listing/listing.js';
import type { ReadOptions } from '../inventory/options.js';
import { findMembership } from '../inventory/verbs/find-inventory.js';
import type { Client } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { Expiry } from '../ledger/expiry.js';
import { checkedId, type InventoryId } from '../ledger/format.js';
import type { Wording } from '../messages/remedy.js';
import type { UntrackedListing } from '../migrate/untracked.js';
import { attachConnection } from './connection.js';
import { inventoryAt, type Inventory } from './inventory.js';

export interface Cluster {
  /** Makes no request. `namespace` is the ledger's, and the default for objects that name none. */
  inventory(id: InventoryId): Inventory;
  /** The inventories of one namespace, of all, or of one owner, and why any needs attention. */
  list(options?: OverviewOptions): Promise<Overview>;
  /** The objects of one namespace, or of the whole cluster, that no ledger lists and no controller made. */
  untracked(options?: ReadOptions & { namespace?: string }): Promise<UntrackedListing>;
  /** Which inventory holds an object, given as `KIND/NAME`, or one of its owners. The namespace is `default` unless given. */
  owner(object: string, options?: ReadOptions & { namespace?: string }): Promise<Membership>;
}

export function clusterOf(client: Client, wording: Wording): Cluster {
  const connection = { client, wording, discovery: new Discovery(), expiry: new Expiry() };
  const cluster: Cluster = {
    inventory: (id) => inventoryAt({ ...connection, id: checkedId(id) }),
    list: (options = {}) => readOverview(connection, options),
    untracked: async (options = {}) =>
      (await import('../migrate/verbs.js')).untrackedListing(connection, options),
    owner: (object, options = {}) => findMembership(connection, object, options),
  };
  return attachConnection(cluster, connection);
}
