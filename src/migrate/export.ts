import { isRunnable } from '../inventory/member/hooks.js';
import { markedAs, markedBy } from '../inventory/member/mark.js';
import { readSchema } from '../inventory/merge/schema.js';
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
import { omit, valueAt, type JsonObject, type Manifest } from '../manifest/object.js';
import { listSome } from '../messages/list.js';
import { cleanManifest } from './clean-manifest.js';
import { withinExport, type Exported } from './export-order.js';
import { writtenFields } from './written-fields.js';
import { holdersOf } from '../inventory/member/holders.js';
import { patchedValues } from '../inventory/merge/patch.js';
import { PATCH, WAVE } from '../manifest/annotations.js';

export interface ExportOptions extends ReadOptions {
  /** Include each Secret's values. Without them, a Secret gets `ignore-fields: /data`. */
  showSecrets?: boolean;
  /** Gets a warning for each hook, and for each entry or list item that is left out. */
  onEvent?: (event: InventoryEvent) => void;
}

export function exportMembers(target: Target, options: ExportOptions): Promise<Manifest[]> {
  const { id } = target;
  const { showSecrets = false, onEvent } = options;
  const warn = (message: string, entry?: Entry): void =>
    onEvent?.({ type: 'warning', ...(entry && { object: objectId(entry, entry.uid) }), message });
  return withConnection(target, options, async (api) => {
    const ledger = await readLedger(api.client, id);
    if (!ledger) throw new Error(`there is no inventory ${id.name} in namespace ${id.namespace}`);
    const rank = (entry: Entry): number => (isNamespace(entry) ? 0 : isCrd(entry) ? 1 : 2);
    const entries = [...ledger.entries.values()].sort((a, b) => rank(a) - rank(b));
    const reads = await readMany(api, entries, 'whole', (object) => object);

    const exported: Exported[] = [];
    for (const entry of entries) {
      const read = reads.get(keyOf(entry));
      // An apply of all the others would prune it.
      if (read?.state === 'unknown')
        throw new Error(
          `${describe(entry)} cannot be read, so nothing is exported: ${messageOf(read.error)}`,
        );
      const why = read?.state === 'live' ? whyLeftOut(id, entry, read.ref, read.object) : 'it does not exist';
      if (why !== undefined || read?.state !== 'live') {
        warn(`${describe(entry)} is left out, so an apply of this export drops it: ${why ?? ''}`, entry);
        continue;
      }
      const { ref, object } = read;
      const { fields, repeated } =
        entry.role === 'patch'
          ? { fields: asPatch(entry, patchedValues(id, ref, object)), repeated: [] }
          : writtenFields(ref, object, await readSchema(api.client, ref));
      exported.push({
        entry: { ...entry, ...ref },
        manifest: cleanManifest(ref, object, fields, showSecrets),
      });
      if (entry.hook !== undefined)
        warn(`${describe(ref)} is a hook, and is exported as an ordinary member`, entry);
      if (repeated.length > 0) {
        warn(
          `${describe(ref)} has list items with the same key, which an apply cannot hold: ${listSome(repeated, 5)}. ` +
            'They are left out, and stay on the live object. Add one of each to the manifest, which may restart pods',
          entry,
        );
      }
    }
    if (ledger.deleteHooks && !ledger.deleteHooks.adopted)
      warn('the delete hooks are left out, so an apply of this export drops them');
    return withinExport(exported, await api.discovery.catalog(api.client), warn);
  });
}

/** These annotations of a patch are not written to its object. */
function asPatch({ wave }: Entry, fields: JsonObject): JsonObject {
  const own = omit(valueAt(fields, 'metadata', 'annotations'), []);
  const annotations = { ...own, [PATCH]: 'true', ...(wave && { [WAVE]: String(wave) }) };
  return { ...fields, metadata: { ...omit(fields.metadata, []), annotations } };
}

function whyLeftOut(id: InventoryId, entry: Entry, ref: Ref, { metadata }: Stored): string | undefined {
  const mark = markedAs(id, ref, metadata) ? nameOf(id) : markedBy(ref, metadata);
  if (entry.role === 'patch') return mark === nameOf(id) ? undefined : 'its patch is not applied';
  if (entry.role && holdersOf(ref, metadata) && !metadata.deletionTimestamp) return undefined;
  if (mark !== nameOf(id) && entry.uid !== metadata.uid) return 'another object has taken its name';
  if (mark !== undefined && mark !== nameOf(id)) return `it has the mark of ${mark}`;
  if (metadata.deletionTimestamp) return 'it is being deleted';
  // Any other hook may hold data, such as a generated password, and must not be pruned.
  return entry.hook !== undefined && isRunnable(ref) ? 'it is a hook' : undefined;
}
