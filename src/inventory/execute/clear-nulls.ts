import type { Client } from '../../kube/client.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { retryOnConflict } from '../../kube/retry.js';
import { mergePatch } from '../../kube/write.js';
import { describe } from '../../manifest/identity.js';
import { valueAt, type JsonObject, type Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { describeNullField, foreignNullFields, removalPatch } from '../member/null-fields.js';

/** After an apply, removes the values that others have put where the manifest says null. Mostly there are none. */
export async function clearNulls(
  client: Client,
  ref: Ref,
  manifest: Manifest,
  applied: Stored,
): Promise<Stored> {
  if (foreignNullFields(manifest, applied).length === 0) return applied;
  return retryOnConflict(ref.name, async () => {
    const live = await client.reader.get(ref, 'whole');
    const fields = live?.metadata.uid === applied.metadata.uid ? foreignNullFields(manifest, live) : [];
    if (!live || fields.length === 0) return applied;
    const patch = removalPatch(live, fields);
    const { uid, resourceVersion } = live.metadata;
    const metadata = { ...(valueAt(patch, 'metadata') as JsonObject), uid, resourceVersion };
    const stored = await mergePatch(client, ref, { ...patch, metadata }, { depth: 'whole' });
    // The server puts a default straight back.
    if (stored.metadata.resourceVersion === resourceVersion) return stored;
    const removed = listSome(fields.map(describeNullField), 5);
    client.scope.warn?.(`${describe(ref)}: removed what the manifest sets to null: ${removed}`);
    return stored;
  });
}
