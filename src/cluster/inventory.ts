import { apply } from '../inventory/verbs/apply.js';
import { deleteInventory } from '../inventory/verbs/delete.js';
import { diff } from '../inventory/verbs/diff.js';
import { namingClaims } from '../inventory/verbs/left-claims.js';
import { listEntries } from '../inventory/verbs/list.js';
import type { Listing, ListOptions } from '../inventory/listing/listing.js';
import type {
  AdoptOptions,
  ApplyOptions,
  DeleteOptions,
  DiffOptions,
  RecordOptions,
  RunOptions,
  WaitOptions,
} from '../inventory/options.js';
import { record } from '../inventory/verbs/record.js';
import { release } from '../inventory/verbs/release.js';
import { waitForMembers } from '../inventory/verbs/wait.js';
import type { Result } from '../inventory/result.js';
import type { Target } from '../inventory/run/target.js';
import type { Manifest, ObjectInput } from '../manifest/object.js';
import type { ExportOptions } from '../migrate/export.js';
import type { AdoptSource } from '../migrate/source.js';

/**
 * A named set of objects and its ledger. A verb rejects with `InputError` if it wrote nothing because the
 * input was refused, and with `IncompleteError` if it left anything undone.
 */
export interface Inventory {
  /**
   * Applies the objects, records them, and prunes the members that are not among them.
   * Given a promise, it connects and reads the ledger while that settles.
   */
  apply(
    objects: readonly ObjectInput[] | Promise<readonly ObjectInput[]>,
    options?: ApplyOptions,
  ): Promise<Result>;
  /** What `apply` would do, field by field. Writes nothing. */
  diff(
    objects: readonly ObjectInput[] | Promise<readonly ObjectInput[]>,
    options?: DiffOptions,
  ): Promise<Result>;
  /** Deletes every member, waits until each is gone, then removes the ledger. */
  delete(options?: DeleteOptions): Promise<Result>;
  /** Waits until every member is ready. It needs no manifests, and writes nothing. */
  wait(options?: WaitOptions): Promise<Result>;
  /** The entries, with the live state of each. */
  list(options?: ListOptions): Promise<Listing>;
  /** Records objects that something else applied. Writes nothing to them. */
  record(objects: readonly ObjectInput[], options?: RecordOptions): Promise<Result>;
  /** Takes over live objects. Restarts and recreates nothing. */
  adopt(source: AdoptSource, options?: AdoptOptions): Promise<Result>;
  /** The members as clean manifests, which change nothing when they are applied. Writes nothing. */
  export(options?: ExportOptions): Promise<Manifest[]>;
  /** Stops tracking members, given as `KIND/NAME`, and leaves them running. `all` also removes the ledger. */
  release(members: readonly string[] | 'all', options?: RunOptions): Promise<Result>;
}

export function inventoryAt(target: Target): Inventory {
  return {
    apply: (objects, options = {}) => namingClaims(target, options, apply(target, objects, options)),
    diff: (objects, options = {}) => namingClaims(target, options, diff(target, objects, options)),
    delete: (options = {}) => namingClaims(target, options, deleteInventory(target, options)),
    wait: (options = {}) => waitForMembers(target, options),
    list: (options = {}) => listEntries(target, options),
    record: (objects, options = {}) => namingClaims(target, options, record(target, objects, options)),
    adopt: async (source, options = {}) =>
      (await import('../migrate/verbs.js')).migrate(target, source, options),
    export: async (options = {}) => (await import('../migrate/verbs.js')).exportMembers(target, options),
    release: (members, options = {}) => release(target, members, options),
  };
}
