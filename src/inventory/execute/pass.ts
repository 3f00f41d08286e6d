import { assertFits, withShortNotes } from '../../ledger/capacity.js';
import type { Entries } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import type { Snapshot } from '../../ledger/store.js';
import { messageOf } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { hasAction, type ObjectResult } from '../plan/operation.js';
import type { LeftLedger } from '../plan/overlap.js';
import { recordsAfter } from '../plan/progress.js';
import type { Change, Result } from '../result.js';
import type { Run } from '../run/run.js';
import { applyOne } from './apply-one.js';
import { writeHookSecret } from './delete-hooks.js';
import { Journal } from './journal.js';
import { createLedgerNamespace, entriesWithoutLedger } from './ledger-namespace.js';
import {
  differsFromStored,
  LedgerChangedError,
  LedgerWriter,
  needsWrite,
  type PassStatus,
} from './ledger-writer.js';
import { Report, resultOf, worded } from './report.js';
import { runSchedule } from './schedule.js';
import { intentOf, type Transaction, type Verb } from './transaction.js';
import { readUnlockedLedger } from './unlocked-ledger.js';

export type Prepare = (entries: Entries, ledger: Snapshot | undefined) => Promise<Transaction>;

export interface Pass {
  /** Of the run so far. */
  result: Result;
  status: PassStatus;
  /** What it expected the whole run to do. */
  plan: readonly Change[];
  /** How each operation ended. */
  results: ObjectResult[];
  /** Its rollout or deletion needs another pass, even if no object is waiting. */
  hasHooksLeft: boolean;
  /** It changed what the ledger says of the members or the hooks. */
  progressed: boolean;
  left: LeftLedger;
  resourceVersion: string | undefined;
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
    const { operations, schedule, growth } = transaction;
    const journal = new Journal(
      run,
      report,
      operations,
      intentOf(entries, transaction),
      schedule?.guardInput,
    );
    const intent = journal.toStore.entries;
    const future = growth?.entries?.map((entry) => [keyOf(entry), entry] as const) ?? [];
    assertFits(future.length > 0 ? new Map([...future, ...intent]) : intent, entries, growth);
    const plan = transaction.forecast ?? operations.map((one) => worded(run, one));
    if (announce) run.emit({ type: 'plan', changes: plan });
    if (run.dryRun) {
      const result = { ...resultOf(run, transaction.preview ?? plan), dryRun: true } as const;
      const nothing = { results: [], hasHooksLeft: false, progressed: false, resourceVersion: undefined };
      return { result, status: 'ok', plan, left: { entries, uid: undefined }, ...nothing };
    }
    try {
      return { plan, ...(await carryOut(run, verb, ledger, transaction, journal, report)) };
    } catch (error) {
      if (!(error instanceof LedgerChangedError)) throw error;
    }
  }
}

async function carryOut(
  run: Run,
  verb: Verb,
  ledger: Snapshot | undefined,
  transaction: Transaction,
  journal: Journal,
  report: Report,
): Promise<Omit<Pass, 'plan'>> {
  const { remaining, hookSecret, final = false } = transaction;
  let { records } = transaction;
  const writer = new LedgerWriter(run, ledger, namespaceCreator(run, transaction));
  const now = (): Ledger => {
    const { entries, ...remembered } = journal.toStore;
    const owner = run.owner ?? ledger?.owner;
    return { ...ledger, ...records, ...remembered, owner, entries: withShortNotes(entries, run.mask) };
  };
  // It is taken before the first write, so a pass that only waits takes none.
  const lock = async (): Promise<void> => {
    if (writer.held) return;
    await writer.lock(now());
    if (!final) report.identify();
    journal.startReporting();
  };

  try {
    if (hookSecret) {
      await lock();
      await writeHookSecret(writer.fenced, hookSecret);
      records = { ...records, deleteHooks: hookSecret.record };
    }
    await execute(writer.fenced, journal, lock, transaction);
  } catch (error) {
    if (!writer.held) throw error;
    journal.stop(error);
  }
  const cutShort = journal.close();
  const results = journal.all;
  if (remaining)
    records = { ...records, ...recordsAfter(records ?? {}, remaining, results, journal.toStore.entries) };
  const outcome = now();
  const hasHooksLeft =
    remaining?.of === 'rollout' ? outcome.rollout?.open !== undefined : !!remaining && !final;
  const isWaiting = hasHooksLeft || hasAction(results, 'waiting');
  const status = hasAction(results, 'failed') ? 'failed' : isWaiting ? 'waiting' : 'ok';
  if (needsWrite(ledger, outcome, status, final)) await lock();
  journal.startReporting();

  let result = report.endPass(results, cutShort ? messageOf(run.signal.reason) : undefined);
  let stored = ledger?.metadata;
  try {
    if (writer.held) stored = await writer.commit(outcome, { verb, status, result, report, final });
  } catch (error) {
    result = resultOf(run, result.changes, messageOf(error));
  }
  const progressed = !ledger || (writer.held && differsFromStored(ledger, outcome));
  const left = { ...outcome, uid: stored?.uid };
  return {
    result,
    status,
    results,
    hasHooksLeft,
    progressed,
    left,
    resourceVersion: stored?.resourceVersion,
  };
}

async function execute(
  locked: Run,
  journal: Journal,
  lock: () => Promise<void>,
  { schedule, operations }: Transaction,
): Promise<void> {
  if (schedule) return runSchedule(locked, journal, lock, schedule);
  if (operations.some(({ task }) => task)) await lock();
  await locked.api.client.each(operations, async (operation) => {
    const { task } = operation;
    if (task) await journal.attempt(operation, () => task(locked));
  });
}

function namespaceCreator(
  run: Run,
  { namespace, schedule }: Transaction,
): (() => Promise<unknown>) | undefined {
  if (namespace === 'bare') return () => createLedgerNamespace(run);
  // The one object that precedes its entry. Its mark lets `delete` find it all the same.
  return namespace && schedule && (() => applyOne(run, schedule, namespace));
}
