import type { ObjectInput } from '../manifest/object.js';

/** Which live objects to adopt. */
export type AdoptSource =
  /** Their manifests, or a dump of them. */
  | readonly ObjectInput[]
  /** `KIND/NAME` in any of kubectl's spellings, or `KIND/NAMESPACE/NAME`. */
  | { names: readonly string[] }
  /** A label selector. */
  | { selector: string }
  /** Another tool's record, as `TOOL:NAME`, or another inventory, as `inventory:NAME`. */
  | { from: string }
  /** Those in the ledger's namespace that nothing manages, and any that have this inventory's mark and no entry. */
  | { untracked: true };
