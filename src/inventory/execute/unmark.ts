import type { Client } from '../../kube/client.js';
import type { Ref } from '../../kube/resource.js';
import { mergePatch } from '../../kube/write.js';
import { nameOf } from '../../ledger/format.js';
import { KEPT_MARK, MARKS, REVIVED_MARK, SHARED_MARKS } from '../../manifest/annotations.js';
import { holderMarks } from '../member/holders.js';
import { patchMarkKey } from '../member/patches.js';
import { removePatch } from '../merge/patch.js';
import { isMarkedFor, type Live } from '../observe/live.js';
import { otherHoldersOf, type Observed } from '../observe/observed.js';
import { isStorage } from '../../manifest/identity.js';

type Annotations = Record<string, string | null>;

/** Takes our marks off an object that is left as it is, and its ownerReference to the ledger's owner. */
export async function unmark(
  client: Client,
  observed: Observed,
  ref: Ref,
  live: Live,
  { kept = false }: { kept?: boolean } = {},
): Promise<void> {
  const self = nameOf(observed.id);
  await writeMarks(client, observed, ref, live, {
    ...withoutOurs(observed, ref, live),
    // Storage is kept for the next install, whose refusal can then say where it came from.
    ...(kept && isStorage(ref) && isMarkedFor(live, observed.id) && { [KEPT_MARK]: self }),
    ...(live.patches?.has(self) && { [patchMarkKey(self)]: null }),
  });
}

/** Lets go of a shared object, which others may still join, or takes our patch back. */
export async function leave(client: Client, observed: Observed, ref: Ref, live: Live): Promise<void> {
  const isMarked = isMarkedFor(live, observed.id);
  const isPatched = live.patches?.has(nameOf(observed.id));
  if (isMarked)
    await writeMarks(
      client,
      observed,
      ref,
      live,
      live.holders ? forOthers(observed, ref, live) : withoutOurs(observed, ref, live),
    );
  else if (!isPatched)
    await writeMarks(client, observed, ref, live, {
      ...forOthers(observed, ref, live),
      [REVIVED_MARK]: live.resourceVersion,
    });
  if (isPatched) await removePatch(client, observed.id, ref);
}

/** What takes the marks off an object that is ours, or that we hold. */
export function withoutOurs(observed: Observed, ref: Ref, live: Live): Annotations {
  if (!isMarkedFor(live, observed.id)) return {};
  if (otherHoldersOf(observed, ref, live).length > 0) return forOthers(observed, ref, live);
  return Object.fromEntries([...MARKS, ...(live.holders ? SHARED_MARKS : [])].map((mark) => [mark, null]));
}

const forOthers = (observed: Observed, ref: Ref, live: Live): Annotations =>
  holderMarks(
    ref,
    otherHoldersOf(observed, ref, live).map((name) => [name, live.holders?.get(name) ?? '']),
  );

export async function writeMarks(
  client: Client,
  { owner }: Observed,
  ref: Ref,
  live: Live,
  marks: Annotations,
): Promise<void> {
  const { uid, resourceVersion } = live;
  const annotations = Object.keys(marks).length > 0 ? marks : undefined;
  const others = live.owners.filter((reference) => reference.uid !== owner?.uid);
  const ownerReferences = others.length < live.owners.length ? others : undefined;
  if (annotations ?? ownerReferences)
    await mergePatch(client, ref, { metadata: { uid, resourceVersion, annotations, ownerReferences } });
}
