import type { Api } from '../kube/sight.js';
import type { Expiry } from '../ledger/expiry.js';
import type { InventoryId } from '../ledger/format.js';

/** What the inventories of one process share. */
export interface Shared extends Api {
  expiry: Expiry;
}

/** One inventory on one cluster. */
export interface Target extends Shared {
  id: InventoryId;
}
