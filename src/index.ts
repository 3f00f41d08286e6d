export type { Cluster } from './cluster/cluster.js';
export { connect } from './cluster/connect.js';
export type { Inventory } from './cluster/inventory.js';
export { healthOf, type ObjectHealth } from './inventory/health/public.js';
export type {
  EntryStatus,
  Listing,
  ListOptions,
  Membership,
  Overview,
  OverviewOptions,
  OwnerProblem,
  State,
  Summary,
} from './inventory/listing/listing.js';
export type {
  AdoptOptions,
  ApplyOptions,
  DeleteOptions,
  DiffOptions,
  InventoryEvent,
  ReadOptions,
  RecordOptions,
  RunOptions,
  WaitOptions,
} from './inventory/options.js';
export {
  IncompleteError,
  type Action,
  type Change,
  type FieldChange,
  type ObjectId,
  type Reason,
  type Result,
  type Skipped,
} from './inventory/result.js';
export type { KubeConfigLike } from './kube/credentials.js';
export type { InventoryId, PastRun } from './ledger/format.js';
export { InputError } from './manifest/errors.js';
export type { Manifest, ObjectInput } from './manifest/object.js';
export { originOf, setOrigin } from './manifest/origin.js';
export { parseManifests } from './manifest/parse.js';
export type { ExportOptions } from './migrate/export.js';
export type { AdoptSource } from './migrate/source.js';
export type { Untracked, UntrackedListing } from './migrate/untracked.js';
