import type { ReadResult } from '../../kube/read-many.js';
import type { Entry } from '../../ledger/entry.js';
import type { InventoryId, Ledger } from '../../ledger/format.js';
import { describe, keyOf } from '../../manifest/identity.js';
import type { Health } from '../health/rules.js';
import { observeMarks } from '../observe/observe.js';
import { memberUid, type Observed } from '../observe/observed.js';
import { objectId } from '../result.js';
import type { Connection } from '../run/target.js';
import { diagnose, type Finding } from './diagnose.js';
import { withEndedJobs } from './ended-jobs.js';
import { examine, type Examined } from './examine.js';
import { blockersAmong, withoutGateError } from './gates.js';
import type { EntryStatus } from './listing.js';
import { memberState } from '../health/member-state.js';
import { phaseOf } from '../plan/phase.js';
import { inventoriesIn } from '../member/mark.js';

/** A ledger's entries, each with its live state and health unless `ledgerOnly`. */
export async function entryStatuses(
  connection: Connection,
  id: InventoryId,
  ledger: Ledger,
  { ledgerOnly, examined }: { ledgerOnly?: boolean; examined?: ReadonlyMap<string, ReadResult<Examined>> },
): Promise<EntryStatus[]> {
  const reads = examined ?? (await examine(connection, ledgerOnly ? [] : [...ledger.entries.values()]));
  const observed = await observeMarks(connection.client, id, reads);

  const all = [...ledger.entries].map(([key, entry]) => ({
    entry: withoutGateError(entry),
    read: reads.get(key),
  }));
  const listed = (await withEndedJobs(connection, all))
    // A hook's object is meant to go once it has run.
    .filter(({ entry, read }) => !(entry.hook && !entry.error && read?.state === 'absent'))
    .map(({ entry, read }) => ({ entry, read, health: read && healthOfEntry(observed, entry, read) }));
  const unready = listed.filter(({ entry, health }) => health && (health.is !== 'ready' || entry.outdated));
  const verb = phaseOf(ledger) === 'deleting' ? 'delete' : 'apply';
  const circumstances = {
    observed,
    wording: connection.wording,
    again: ledger.owner ? `let the operator reconcile ${describe(ledger.owner)}` : `${verb} again`,
    blockersOf: blockersAmong(
      ledger.entries,
      unready.map(({ entry }) => entry),
    ),
  };
  return listed.map(({ entry, read, health }) => {
    const live = read?.state === 'live' ? read.object : undefined;
    return statusOf(ledger, entry, diagnose(entry, read, circumstances), { health, live });
  });
}

function healthOfEntry(observed: Observed, entry: Entry, read: ReadResult<Examined>): Health {
  const { error, phase, completed, once, hook } = entry;
  const facts = {
    uid: memberUid(observed, entry),
    completed: hook || phase ? undefined : completed,
    once: read.state === 'absent' && (error ?? phase) ? undefined : once,
  };
  const state = memberState(facts, read);
  switch (state.is) {
    case 'unreadable':
      return { is: 'waiting', why: 'it cannot be read' };
    case 'missing':
    case 'replaced':
      return state.is === 'missing' && !error && phase === 'pending'
        ? { is: 'waiting', why: 'it is not created yet' }
        : { is: 'failed', why: error ?? state.why };
    case 'ready':
      // A hook that timed out may have finished since, but the run that it was for has not.
      return hook && error ? { is: 'failed', why: error } : state;
    default:
      return { is: state.is, why: state.why };
  }
}

function statusOf(
  { entries }: Ledger,
  entry: Entry,
  finding: Finding,
  { health, live }: { health: Health | undefined; live: Examined | undefined },
): EntryStatus {
  const { phase, error, held, outdated, wave, hook, role } = entry;
  // The finding says what holds the object now, which replaces what held it when the run ended.
  const isRepeated =
    error === finding.message || (finding.state === 'terminating' && entry.reason === 'terminating');
  const notes = [finding.message, error && !isRepeated && `last error: ${error}`, held && `held: ${held}`];
  const status: EntryStatus = {
    ...objectId(entry, entry.uid),
    ...finding,
    message: notes.filter(Boolean).join('; ') || undefined,
    health: health?.is,
    assumed: health?.is === 'ready' ? health.assumed : undefined,
    healthMessage: health && health.is !== 'ready' ? health.why : undefined,
    ...{ phase, held, outdated, wave, hook, createdAt: live?.createdAt, role },
    holders: role === 'shared' && live?.holders ? inventoriesIn(live.holders) : undefined,
    error: entries.get(keyOf(entry))?.error,
    dependsOn: entry.dependsOn?.flatMap((key) => entries.get(key) ?? []).map(describe),
  };
  return Object.fromEntries(
    Object.entries(status).filter(([, value]) => value !== undefined),
  ) as unknown as EntryStatus;
}
