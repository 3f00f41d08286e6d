import { markedBy } from '../inventory/member/mark.js';
import { readSchema } from '../inventory/observe/schema.js';
import type { InventoryEvent, ReadOptions } from '../inventory/options.js';
import { objectId } from '../inventory/result.js';
import { withConnection } from '../inventory/run/run.js';
import type { Target } from '../inventory/run/target.js';
import { readMany } from '../kube/read-many.js';
import type { Ref, Stored } from '../kube/resource.js';
import type { Entry } from '../ledger/entry.js';
import { nameOf, type InventoryId } from '../ledger/format.js';
import { readLedger } from '../ledger/store.js';
import { messageOf } from '../manifest/errors.js';
import { describe, isCrd, isNamespace, keyOf } from '../manifest/identity.js';
import type { Manifest } from '../manifest/object.js';
import { cleanManifest } from './clean-manifest.js';

export interface ExportOptions extends ReadOptions {
  /** Include each Secret's values. Without them, a Secret gets `ignore-fields: /data`. */
  showSecrets?: boolean;
  /** Gets a warning for each entry that is left out. */
  onEvent?: (event: InventoryEvent) => void;
}

export function exportMembers(target: Target, options: ExportOptions): Promise<Manifest[]> {
  const { id } = target;
  const { showSecrets = false, onEvent } = options;
  return withConnection(target, options, async (api) => {
    const ledger = await readLedger(api.client, id);
    if (!ledger) throw new Error(`there is no inventory ${id.name} in namespace ${id.namespace}`);
    const rank = (entry: Entry): number => (isNamespace(entry) ? 0 : isCrd(entry) ? 1 : 2);
    const entries = [...ledger.entries.values()].sort((a, b) => rank(a) - rank(b));
    const reads = await readMany(api, entries, 'whole', (object) => object);

    const manifests: Manifest[] = [];
    for (const entry of entries) {
      const read = reads.get(keyOf(entry));
      // An apply of all the others would prune it.
      if (read?.state === 'unknown')
        throw new Error(
          `${describe(entry)} cannot be read, so nothing is exported: ${messageOf(read.error)}`,
        );
      const why = read?.state === 'live' ? whyLeftOut(id, entry, read.ref, read.object) : 'it does not exist';
      if (why !== undefined || read?.state !== 'live') {
        const message = `${describe(entry)} is left out, so an apply of this export drops it: ${why ?? ''}`;
        onEvent?.({ type: 'warning', object: objectId(entry, entry.uid), message });
        continue;
      }
      const { ref, object } = read;
      manifests.push(cleanManifest(ref, object, await readSchema(api.client, ref), showSecrets));
    }
    if (ledger.deleteHooks)
      onEvent?.({
        type: 'warning',
        message: 'the delete hooks are left out, so an apply of this export drops them',
      });
    return manifests;
  });
}

function whyLeftOut(id: InventoryId, entry: Entry, ref: Ref, { metadata }: Stored): string | undefined {
  const mark = markedBy(ref, metadata);
  if (mark !== nameOf(id) && entry.uid !== metadata.uid) return 'another object has taken its name';
  if (mark !== undefined && mark !== nameOf(id)) return `it has the mark of ${mark}`;
  if (metadata.deletionTimestamp) return 'it is being deleted';
  return entry.hook === undefined ? undefined : 'it is a hook';
}
