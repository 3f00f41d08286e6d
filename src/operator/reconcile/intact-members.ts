import { fingerprintOf } from '../../inventory/member/fingerprint.js';
import type { Change } from '../../inventory/result.js';
import type { Stored } from '../../kube/resource.js';
import type { Entries } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { fromJson, toJson } from '../../manifest/json.js';
import type { IntactMembers } from './cache.js';
import type { ReconcileContext } from './context.js';
import { identityOfChange } from './fights.js';
import type { Interests } from './loop-link.js';
import type { Settings } from './options.js';
import { hashSettings, trustedForMs } from './settings.js';
import type { StepResult } from './step-result.js';

/** With more changed members than this, a list is cheaper than reading each. */
const MOST_CHANGED = 50;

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
  const members = objects.flatMap((interest): IntactMembers['members'] => {
    if (interest.role !== 'member' && interest.role !== 'health') return [];
    const { object, depth } = reads.readOf(interest) ?? {};
    if (!object || !intact.has(keyOf(interest))) return [];
    // Only an interest in its health follows more of it than our own fields.
    const whole = depth === 'whole' && interest.role === 'health';
    return [
      {
        interest,
        depth: whole ? 'whole' : 'metadata',
        json: toJson(whole ? object : { metadata: object.metadata }),
      },
    ];
  });
  const basis = { settings: hashSettings(context.owner, settings), rendering: rendering.digest };
  const size = members.reduce((sum, { json }) => sum + json.length, 1);
  cache.intactMembers.set(
    handle.id.uid,
    { ...basis, members, readAt, oldestReadAt: reads.oldestReadAt },
    { size },
  );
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

  const known = last.members.flatMap(({ interest, depth, json }) => {
    const entry = entries.get(keyOf(interest));
    if (!entry || entry.phase || !loop.unchanged({ objects: [interest], readAt: last.readAt })) return [];
    const object = fromJson(json) as Stored;
    const asRecorded =
      entry.uid === object.metadata.uid && entry.fingerprint === fingerprintOf(object.metadata);
    return asRecorded ? [{ identity: interest, object, depth }] : [];
  });
  if (known.length > 0 && entries.size - known.length <= MOST_CHANGED)
    reads.answerWith(known, last.oldestReadAt);
}
