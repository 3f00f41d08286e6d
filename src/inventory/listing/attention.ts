import { describe } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import type { EntryStatus, Summary } from './listing.js';

const NAMED = 3;

/** Whether an entry passes a check. A Job that has completed need not exist any more. */
export const isInPlace = ({ state }: EntryStatus): boolean => state === 'present' || state === 'completed';

/** Why someone should look at an inventory. A member that is still on its way to ready is no reason. `down` has UIDs. */
export function attentionFor(
  { error, ownerProblem, lastRun }: Summary,
  entries: readonly EntryStatus[],
  down: ReadonlySet<string | undefined>,
): string[] {
  const run =
    lastRun?.ok === false &&
    `the last ${lastRun.verb} ${lastRun.waiting ? 'is waiting' : 'failed'}${lastRun.message ? `: ${lastRun.message}` : ''}`;
  const members = entries.flatMap((entry) => {
    const word = troubleOf(entry);
    return word ? `${describe(entry)} ${word}` : [];
  });
  const workloads = entries
    .filter(({ uid, health }) => down.has(uid) && health === 'waiting')
    .map((entry) => `${describe(entry)} lacks pods: ${entry.healthMessage ?? ''}`);
  const reasons = [
    error,
    ownerProblem?.message,
    run,
    listSome(members, NAMED),
    listSome(workloads, NAMED, '; '),
  ];
  return reasons.flatMap((reason) => reason || []);
}

function troubleOf(entry: EntryStatus): string | undefined {
  const { state, health, held } = entry;
  // With no health, only the ledger was read, and a run that is under way looks like one that was killed.
  if (health && !isInPlace(entry)) return state === 'unknown' ? 'cannot be read' : `is ${state}`;
  if (health === 'failed') return 'has failed';
  return held && 'is held';
}
