import { isAbsent } from '../../kube/errors.js';
import { assertFits, shortNote, withShortNotes } from '../../ledger/capacity.js';
import { sameEntries, type Entries, type Entry } from '../../ledger/entry.js';
import { Lock, LockLostError } from '../../ledger/lock.js';
import type { Snapshot } from '../../ledger/store.js';
import { InputError, messageOf } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { StopError } from './failure.js';
import { entriesWithoutLedger } from './ledger-namespace.js';
import { Journal } from './journal.js';
import type { Operation } from '../plan/operation.js';
import { summarize, type Change, type Result } from '../result.js';
import type { Run } from './run.js';
import { readUnlockedLedger } from './unlocked-ledger.js';

/** A verb's plan, and how to carry it out. Entries that have no step stay as they are. */
export interface Transaction {
  operations: readonly Operation[];
  /** Changes entries that are no part of the result. */
  amend?: (entry: Entry) => Entry;
  /** Carries out the tasks. The run's writes are fenced by the lock. */
  execute: (run: Run, journal: Journal) => Promise<void>;
  /** The changes of a dry run, where they are more than the plan's. */
  rehearse?: () => Promise<Change[]>;
  /** Creates the ledger's namespace, if the caller wants that. */
  createNamespace?: () => Promise<unknown>;
  /** Remove the ledger if no entry is left. */
  final?: boolean;
}

export type Verb = 'apply' | 'delete' | 'record' | 'adopt' | 'release';

/** plan → lock + intent → execute → commit + unlock. `prepare` runs again whenever the ledger changed under it. */
export async function transact(
  run: Run,
  verb: Verb,
  prepare: (entries: Entries, ledger: Snapshot | undefined) => Promise<Transaction>,
): Promise<Result> {
  for (;;) {
    // A failure here comes again, where it matters, to whoever needs the catalog.
    const discovered = run.api.discovery.catalog(run.api.client).catch(() => undefined);
    const ledger = await readUnlockedLedger(run, verb === 'adopt');
    await discovered;
    const entries = ledger?.entries ?? (await entriesWithoutLedger(run));
    const transaction = await prepare(entries, ledger);
    const { operations } = transaction;
    const intent = intentOf(entries, transaction);
    const writes = needsWrite(ledger, intent, transaction);
    if (writes) assertFits(intent, entries);
    const planned = operations.map(({ change }) => change);
    run.emit({ type: 'plan', changes: planned });
    if (run.dryRun) return { ...resultOf(run, (await transaction.rehearse?.()) ?? planned), dryRun: true };
    if (!writes) return resultOf(run, new Journal(run, operations, intent).changes);

    const lock = await acquire(run, ledger, intent, transaction);
    if (lock) return carryOut(run, verb, lock, intent, transaction);
  }
}

function intentOf(entries: Entries, { operations, amend }: Transaction): Entries {
  const intent = new Map(amend ? [...entries].map(([key, entry]) => [key, amend(entry)]) : entries);
  for (const { ref, entry } of operations) {
    if (entry) intent.set(keyOf(ref), entry);
    else intent.delete(keyOf(ref));
  }
  return withShortNotes(intent);
}

function needsWrite(
  ledger: Snapshot | undefined,
  intent: Entries,
  { operations, final }: Transaction,
): boolean {
  if (operations.some(({ task }) => task)) return true;
  const ok = operations.every(({ change }) => change.action !== 'failed');
  if (!ledger) return ok ? !final : intent.size > 0;
  if (ledger.lock ?? ledger.damage ?? (final && intent.size === 0)) return true;
  return ledger.lastRun?.ok !== ok || !sameEntries(ledger.entries, intent);
}

async function acquire(
  run: Run,
  ledger: Snapshot | undefined,
  entries: Entries,
  { createNamespace }: Transaction,
): Promise<Lock | undefined> {
  const { id, owner, lockTtlMs } = run;
  const intent = { entries, owner: owner ?? ledger?.owner, lastRun: ledger?.lastRun };
  const lock = new Lock(run.ledgers.with({ signal: run.commitSignal }), id, intent, lockTtlMs, (error) =>
    run.stop(new StopError('lock-lost', error.message)),
  );
  run.signal.throwIfAborted();
  try {
    return (await lock.acquire(ledger)) ? lock : undefined;
  } catch (error) {
    if (!isAbsent(error, id.namespace)) throw error;
    if (!createNamespace)
      throw new InputError(
        `the namespace ${id.namespace} does not exist${owner ? '' : '. To create it, pass --create-namespace'}`,
      );
    await createNamespace();
    return (await lock.acquire(ledger)) ? lock : undefined;
  }
}

async function carryOut(
  run: Run,
  verb: Verb,
  lock: Lock,
  intent: Entries,
  transaction: Transaction,
): Promise<Result> {
  const journal = new Journal(run, transaction.operations, intent);
  const api = { ...run.api, client: run.api.client.with({ fence: lock.fence }) };
  await transaction.execute({ ...run, api }, journal).catch((error: unknown) => journal.stop(error));
  const cutShort = journal.close();
  const result = resultOf(run, journal.changes, cutShort ? messageOf(run.signal.reason) : undefined);
  try {
    const removed = transaction.final && journal.entries.size === 0 && (await lock.remove());
    if (!removed) {
      const message = result.ok ? undefined : shortNote(summarize(result));
      const lastRun = { verb, ok: result.ok, at: new Date().toISOString(), message };
      await lock.commit(withShortNotes(journal.entries), lastRun);
    }
    return result;
  } catch (error) {
    const cause = messageOf(error);
    return resultOf(
      run,
      result.changes,
      error instanceof LockLostError ? cause : `the ledger was not committed: ${cause}`,
    );
  }
}

export function resultOf({ id }: Run, changes: Change[], error?: string): Result {
  const ok = error === undefined && changes.every(({ action }) => action !== 'failed');
  return { inventory: id, ok, changes, ...(error !== undefined && { error }) };
}
