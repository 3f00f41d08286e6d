import type { Health } from '../health.js';

const setOf = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

const FAILED = setOf('failed failure fail error errored invalid aborted rejected denied fatal');

/** Work that is under way, and trouble that may pass. */
const WAITING = setOf(`
  new init pending waiting wait queued progress progressing inprogress processing reconciling retry retrying
  backoff creating initializing initialising provisioning installing deploying starting preparing building
  bootstrapping configuring setting pulling submitted scheduling binding connecting issuing validating
  applying updating upgrading rolling scaling resizing restarting migrating syncing restoring recovering
  promoting finalizing finalising replacing stopping deleting terminating uninstalling draining
  degraded failing unhealthy unavailable unready unreachable unschedulable unknown missing lost down offline
  disconnected blocked stalled stuck expired timeout red critical crash partial partially incomplete
  unrecoverable unable cannot errors err problem broken orphaned
`);

const READY = setOf(`
  ready healthy available running active succeeded successful successfully success completed complete done
  finished deployed installed provisioned reconciled synced applied created bound established connected
  online ok green valid exists found
`);

/** The lower-case words of `NotReady`, `NOT_READY`, `TLSReady` or `not ready`. */
export const wordsOf = (text: string): string[] =>
  (text.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? []).map((word) => word.toLowerCase());

/** What a phase, a state or a reason says, if its words are known. What follows a colon or comma is detail. */
export function meaningOf(text: string): Health['is'] | undefined {
  const words = wordsOf(text.slice(0, 100).split(/[:,.]/, 1).join(''));
  const has = (known: ReadonlySet<string>): boolean => words.some((word) => known.has(word));
  // `NotReady` waits, but `NoErrors` and `NotDegraded` say nothing.
  if (words.includes('not') || words.includes('no')) return has(READY) ? 'waiting' : undefined;
  if (has(FAILED)) {
    const mayPass = words.some((word) => word.startsWith('retry') || ['transient', 'pending'].includes(word));
    return mayPass || has(READY) ? 'waiting' : 'failed';
  }
  // In `RollingUpdateCompleted` and `NewReplicaSetAvailable` the last word decides, but not in `WaitingForAvailable`.
  const hasEnded = /^(?!wait|pending|partial).* (complete|succe|done|finished|available)\w*$/.test(
    words.join(' '),
  );
  if (has(WAITING)) return hasEnded ? 'ready' : 'waiting';
  return has(READY) ? 'ready' : undefined;
}
