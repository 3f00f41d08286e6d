import { assertFits, withShortNotes } from '../../ledger/capacity.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import type { Snapshot } from '../../ledger/store.js';
import { messageOf } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { hasAction, type Operation, type Settled } from '../plan/operation.js';
import type { Change, Result } from '../result.js';
import { Journal } from './journal.js';
import { entriesWithoutLedger } from './ledger-namespace.js';
import {
  LedgerChangedError,
  LedgerWriter,
  needsWrite,
  differsFromStored,
  type Records,
} from './ledger-writer.js';
import { Report, resultOf, worded } from './report.js';
import type { Run } from '../run/run.js';
import { readUnlockedLedger } from './unlocked-ledger.js';

/** A verb's plan for one pass, and how to carry it out. Entries that have no operation stay as they are. */
export interface Transaction {
  operations: readonly Operation[];
  /** Changes or removes entries that are no part of the result. */
  amend?: (entry: Entry) => Entry | undefined;
  /** The ledger's other keys, as they are stored with the intent. Those left out stay as they are. */
  records?: Records;
  /** The same for the commit, where they depend on what was done. */
  recordsAfter?: (journal: Journal) => Records;
  /** Carries out the tasks. The run's writes are fenced by the lock. */
  execute: (run: Run, journal: Journal, lock: () => Promise<void>) => Promise<void>;
  /** `execute` calls `lock` before its first write, so a pass that only waits takes none. */
  locksOnDemand?: boolean;
  /** What the whole run is expected to do, where that is more than this pass. */
  forecast?: Change[];
  /** The changes of a dry run, where they are more than the forecast. */
  dryRun?: () => Promise<Change[]>;
  /** Creates the ledger's namespace, if the caller wants that. */
  createNamespace?: () => Promise<unknown>;
  /** Whether an entry will hold a digest once its object is written. */
  storesDigest?: (key: string) => boolean;
  /** Hooks are left for another pass. */
  more?: boolean;
  /** Remove the ledger if no entry is left. */
  final?: boolean;
}

export type Verb = 'apply' | 'delete' | 'record' | 'adopt' | 'release';
export type Prepare = (entries: Entries, ledger: Snapshot | undefined) => Promise<Transaction>;

export interface Pass {
  /** Of the run so far. */
  result: Result;
  /** How each operation ended. */
  settled: Settled[];
  more: boolean;
  /** The pass changed what the ledger says of the members or the hooks. */
  progressed: boolean;
  /** The id of the last run in the ledger, as the pass left it. */
  lastRunId: string | undefined;
}

/** For a verb that needs one pass. */
export async function transact(run: Run, verb: Verb, prepare: Prepare): Promise<Result> {
  return (await runPass(run, verb, prepare, new Report(run))).result;
}

/** Plans from the ledger, and carries that out under its lock. `prepare` runs again if the ledger changed meanwhile. */
export async function runPass(
  run: Run,
  verb: Verb,
  prepare: Prepare,
  report: Report,
  announce: boolean = true,
): Promise<Pass> {
  for (;;) {
    // A failure here comes again, where it matters, to whoever needs the catalog.
    const discovered = run.api.discovery.catalog(run.api.client).catch(() => undefined);
    const ledger = await readUnlockedLedger(run, verb === 'adopt');
    await discovered;
    const entries = ledger?.entries ?? (await entriesWithoutLedger(run));
    const transaction = await prepare(entries, ledger);
    const intent = intentOf(entries, transaction);
    assertFits(intent, entries, transaction.storesDigest);
    const planned = (): Change[] =>
      transaction.forecast ?? transaction.operations.map((one) => worded(run, one));
    if (announce) run.emit({ type: 'plan', changes: planned() });
    if (run.dryRun) {
      const result = { ...resultOf(run, (await transaction.dryRun?.()) ?? planned()), dryRun: true } as const;
      return { result, settled: [], more: false, progressed: false, lastRunId: undefined };
    }
    try {
      return await carryOut(
        run,
        verb,
        ledger,
        transaction,
        new Journal(run, report, transaction.operations, intent),
        report,
      );
    } catch (error) {
      if (!(error instanceof LedgerChangedError)) throw error;
    }
  }
}

function intentOf(entries: Entries, { operations, amend }: Transaction): Entries {
  const intent = new Map(entries);
  const put = (key: string, entry: Entry | undefined): unknown =>
    entry ? intent.set(key, entry) : intent.delete(key);
  if (amend) for (const [key, entry] of entries) put(key, amend(entry));
  for (const { ref, entry } of operations) put(keyOf(ref), entry);
  return intent;
}

async function carryOut(
  run: Run,
  verb: Verb,
  ledger: Snapshot | undefined,
  transaction: Transaction,
  journal: Journal,
  report: Report,
): Promise<Pass> {
  const { operations, records, recordsAfter, locksOnDemand, final = false, more = false } = transaction;
  const writer = new LedgerWriter(run, ledger, transaction.createNamespace);
  const now = (changed: Records | undefined): Ledger => ({
    ...ledger,
    ...records,
    ...changed,
    owner: run.owner ?? ledger?.owner,
    entries: withShortNotes(journal.entries),
  });
  const lock = async (): Promise<void> => {
    if (writer.held) return;
    await writer.lock(now(undefined));
    if (!final) report.identify();
    journal.startReporting();
  };

  if (!locksOnDemand && operations.some(({ task }) => task)) await lock();
  await transaction.execute(writer.fenced, journal, lock).catch((error: unknown) => {
    if (!writer.held) throw error;
    journal.stop(error);
  });
  const cutShort = journal.close();
  const settled = journal.all;
  const outcome = now(recordsAfter?.(journal));
  const status = hasAction(settled, 'failed')
    ? 'failed'
    : hasAction(settled, 'waiting') || more
      ? 'waiting'
      : 'ok';
  if (needsWrite(ledger, outcome, status, final)) await lock();
  journal.startReporting();

  const result = report.endPass(settled, cutShort ? messageOf(run.signal.reason) : undefined);
  const pass = {
    result,
    settled,
    more,
    progressed: !ledger || (writer.held && differsFromStored(ledger, outcome)),
    lastRunId: ledger?.lastRun?.id,
  };
  if (!writer.held) return pass;
  try {
    return { ...pass, lastRunId: await writer.commit(outcome, { verb, status, result, report, final }) };
  } catch (error) {
    return { ...pass, result: resultOf(run, result.changes, messageOf(error)) };
  }
}
