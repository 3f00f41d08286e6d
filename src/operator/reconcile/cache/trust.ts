// How far a step may rely on the cache, which can prove that there is nothing to do, and nothing else.
import { fingerprintOf } from '../../../inventory/member/fingerprint.js';
import type { Change } from '../../../inventory/result.js';
import type { Stored } from '../../../kube/resource.js';
import type { Entry } from '../../../ledger/entry.js';
import { ledgerRef, type Snapshot } from '../../../ledger/store.js';
import { keyOf } from '../../../manifest/identity.js';
import type { Cache } from '../api/loop-link.js';
import type { Settings } from '../api/options.js';
import { hashSettings, trustedForMs } from '../owner/settings.js';
import type { ReconcileContext } from '../step/context.js';
import type { SettledStep } from '../step/memory.js';
import type { Shortcuts } from '../step/read-log.js';
import type { StepResult } from '../step/result.js';

/** The loop's cache, unless it is time for this owner to read the cluster again. */
export function cacheFor({ loop, state }: ReconcileContext, settings: Settings): Cache | undefined {
  const readAt = Math.max(state.readAt, loop?.cache.startedAt ?? 0);
  return performance.now() - readAt < trustedForMs(settings) ? loop?.cache : undefined;
}

/** What holds a member, such as a Namespace's contents, is not watched. */
const isHeld = ({ action, reason }: Change): boolean => action === 'held' && reason !== 'no-prune';

/** All is applied, or the author's code waits or is stalled. */
export const isAtRest = ({ reason, changes, paused, repair, rendered }: StepResult): boolean =>
  (paused ? (repair?.ended ?? 'done') === 'done' : reason === 'Applied') &&
  !rendered?.recorded &&
  !changes.some(isHeld);

/** No gate, hook or prune is left that could open on the strength of a cached object. */
const leavesNoWrite = (change: Change): boolean =>
  !change.hook &&
  change.action !== 'failed' &&
  (change.action === 'waiting' ? change.reason === 'not-ready' : !isHeld(change));

/** What a step tells the next one. Undefined if it has left a write undone. */
export function settledBy(
  context: ReconcileContext,
  settings: Settings,
  result: StepResult,
): SettledStep | undefined {
  const { reads, intent, owner, id, state } = context;
  const atRest = isAtRest(result);
  if (!atRest && (result.error || !result.changes.every(leavesNoWrite))) return undefined;
  const ledger = reads.about(ledgerRef(id))?.object?.metadata ?? reads.metadataOf(ledgerRef(id));
  return {
    atRest: atRest && !state.fights.news,
    spec: intent.spec,
    settings: hashSettings(owner, settings),
    rendering: result.rendered && result.digest,
    ledgerVersion: ledger?.resourceVersion,
  };
}

export const isAsRecorded = (entry: Entry, object: Stored | undefined): boolean =>
  object !== undefined &&
  !entry.phase &&
  !object.metadata.deletionTimestamp &&
  entry.uid === object.metadata.uid &&
  (entry.fingerprint === undefined || entry.fingerprint === fingerprintOf(object.metadata));

/**
 * Spares a step that will write the reads of the members that it will not: those whose manifest, entry and cached
 * object are all as the last step left them.
 */
export function shortcutsFor(
  context: ReconcileContext,
  settings: Settings,
  ledger: Snapshot | undefined,
  rendering: string | undefined,
): Shortcuts {
  const { loop, owner, thisStep } = context;
  // The members of a new owner are all to be found absent, which one short list for each kind can do.
  if (!ledger?.entries.size)
    return { count: (endpoint, namespace) => loop?.cache.count(endpoint, namespace) };
  const [cache, last] = [cacheFor(context, settings), thisStep.follows];
  const isSame =
    rendering &&
    last?.rendering === rendering &&
    last.ledgerVersion === ledger.metadata.resourceVersion &&
    last.settings === hashSettings(owner, settings);
  if (!cache || !isSame) return {};
  return {
    get(ref, depth, account) {
      const entry = ledger.entries.get(keyOf(ref));
      const answer = entry?.fingerprint === undefined ? undefined : cache.get(ref, depth, account);
      return entry && answer && isAsRecorded(entry, answer.object) ? answer : undefined;
    },
  };
}
