import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { fingerprintOf } from '../../../inventory/member/fingerprint.js';
import type { Change } from '../../../inventory/result.js';
import type { Stored } from '../../../kube/resource.js';
import type { Entries } from '../../../ledger/entry.js';
import { keyOf } from '../../../manifest/identity.js';
import { fromJson, toJson } from '../../../manifest/json.js';
import type { IntactMembers } from '../step/memory.js';
import type { ReconcileContext } from '../step/context.js';
import { identityOfChange } from '../step/fights.js';
import type { Interests } from '../api/loop-link.js';
import type { Settings } from '../api/options.js';
import { hashSettings, trustedForMs } from '../owner/settings.js';
import type { StepResult } from '../step/result.js';

/** With more changed members than this, a list is cheaper than reading each. */
const MOST_CHANGED = 50;

/** A string, because a small Buffer would keep all of zlib's output chunk in memory. */
const compress = (objects: readonly object[]): string =>
  deflateRawSync(toJson(objects), { level: 1 }).toString('latin1');
const decompress = (text: string): Stored[] =>
  fromJson(inflateRawSync(Buffer.from(text, 'latin1')).toString()) as Stored[];

/** No gate, hook or prune is left that could open on the strength of a remembered object. */
const leavesNoWrite = ({ action, reason, hook }: Change): boolean =>
  !hook &&
  action !== 'failed' &&
  (action === 'waiting' ? reason === 'not-ready' : action !== 'held' || reason === 'no-prune');

/** Remembers the members that a step read and left alone, so that a change to one costs a read of that one. */
export function rememberIntactMembers(
  context: ReconcileContext,
  settings: Settings,
  { changes, error, rendered }: StepResult,
  { objects, readAt }: Interests,
): void {
  const { cache, handle, reads } = context;
  const rendering = cache.renderings.get(handle.id.uid);
  cache.intactMembers.delete(handle.id.uid);
  if (error || !rendering || rendering.output !== rendered || !changes.every(leavesNoWrite)) return;

  const intact = new Set(
    changes
      .filter(({ action }) => action === 'unchanged')
      .map(identityOfChange)
      .map(keyOf),
  );
  const kept = objects.flatMap((interest) => {
    if (interest.role !== 'member' && interest.role !== 'health') return [];
    const { object, depth } = reads.readOf(interest) ?? {};
    if (!object || !intact.has(keyOf(interest))) return [];
    // Only an interest in its health follows more of it than our own fields.
    const whole = depth === 'whole' && interest.role === 'health';
    const member = { interest, depth: whole ? 'whole' : 'metadata' } as const;
    return [{ member, object: whole ? object : { metadata: object.metadata } }];
  });
  const remembered: IntactMembers = {
    settings: hashSettings(context.owner, settings),
    rendering: rendering.digest,
    members: kept.map(({ member }) => member),
    objects: compress(kept.map(({ object }) => object)),
    readAt,
    oldestReadAt: reads.oldestReadAt,
  };
  cache.intactMembers.set(handle.id.uid, remembered, { size: remembered.objects.length });
}

/**
 * Lets the step skip reading the members that it will not write: those whose manifest, entry and live object
 * are all as they were when the last step found nothing to do for them.
 */
export function recallIntactMembers(
  { cache, handle, loop, owner, reads }: ReconcileContext,
  settings: Settings,
  renderDigest: string,
  entries: Entries | undefined,
): void {
  const last = cache.intactMembers.get(handle.id.uid);
  if (!loop || last?.rendering !== renderDigest || last.settings !== hashSettings(owner, settings)) return;
  if (!entries || performance.now() - last.oldestReadAt >= trustedForMs(settings)) return;

  const objects = decompress(last.objects);
  const known = last.members.flatMap(({ interest, depth }, index) => {
    const entry = entries.get(keyOf(interest));
    const object = objects[index];
    if (!object || !entry || entry.phase) return [];
    if (!loop.unchanged({ objects: [interest], readAt: last.readAt })) return [];
    const asRecorded =
      entry.uid === object.metadata.uid && entry.fingerprint === fingerprintOf(object.metadata);
    return asRecorded ? [{ identity: interest, object, depth }] : [];
  });
  if (known.length > 0 && entries.size - known.length <= MOST_CHANGED)
    reads.answerWith(known, last.oldestReadAt);
}
