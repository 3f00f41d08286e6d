import type { Client } from '../../kube/client.js';
import type { Ref } from '../../kube/resource.js';
import { mergePatch } from '../../kube/write.js';
import { nameOf } from '../../ledger/format.js';
import { KEPT_MARK, MARKS } from '../../manifest/annotations.js';
import { isStorage } from '../../manifest/identity.js';
import type { Live } from '../observe/live.js';
import type { Observed } from '../observe/observed.js';

/** Takes our marks off an object that is left running, and its ownerReference to the ledger's owner. */
export async function unmark(
  client: Client,
  { id, owner }: Pick<Observed, 'id' | 'owner'>,
  ref: Ref,
  live: Live,
  { kept = false }: { kept?: boolean } = {},
): Promise<void> {
  const { uid, resourceVersion } = live;
  // Storage is kept for the next install, whose refusal can then say where it came from.
  const note = kept && isStorage(ref) && { [KEPT_MARK]: nameOf(id) };
  const annotations =
    live.markedBy === nameOf(id)
      ? { ...Object.fromEntries(MARKS.map((mark) => [mark, null])), ...note }
      : undefined;
  const others = live.owners.filter((reference) => reference.uid !== owner?.uid);
  const ownerReferences = others.length < live.owners.length ? others : undefined;
  if (annotations ?? ownerReferences)
    await mergePatch(client, ref, { metadata: { uid, resourceVersion, annotations, ownerReferences } });
}
