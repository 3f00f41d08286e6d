import { sleep } from '../../kube/retry.js';
import type { Entries } from '../../ledger/entry.js';
import type { Snapshot } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import { explainAwaited, follow } from './follow.js';
import { failed, givenUp, type Settled } from '../plan/operation.js';
import type { Result } from '../result.js';
import { failureOf, StopError, type Explanation } from '../failure.js';
import { Report } from './report.js';
import type { Run } from '../run/run.js';
import { runPass, type Pass, type Transaction, type Verb } from './transaction.js';

/** `resumed` is true after the first pass. */
export type PreparePass = (
  entries: Entries,
  ledger: Snapshot | undefined,
  resumed: boolean,
) => Promise<Transaction>;

/** Between passes that change nothing, in case a watch and a read keep disagreeing. */
const PAUSE_MS = 250;

const isWaiting = ({ change }: Settled): boolean => change.action === 'waiting';

/**
 * Each pass goes as far as the gates allow, commits and unlocks. A run that waits then watches what it
 * is waiting for, and makes another pass. It holds no lock meanwhile, so a fix can be applied.
 */
export async function runPasses(run: Run, verb: Verb, prepare: PreparePass): Promise<Result> {
  const report = new Report(run);
  let pass = await runPass(run, verb, (entries, ledger) => prepare(entries, ledger, false), report);
  try {
    while (pass.result.ok) {
      const waiting = pass.settled.filter(isWaiting);
      const watches = waiting.some(({ awaited }) => awaited);
      if (watches ? !run.waits : !(pass.more && pass.progressed)) break;
      if (watches) await follow(run, waiting);
      if (!pass.progressed) await sleep(PAUSE_MS, run.signal);
      pass = await runPass(run, verb, (entries, ledger) => prepare(entries, ledger, true), report, false);
    }
    if (run.waits && pass.result.ok && (pass.more || pass.settled.some(isWaiting)))
      throw new StopError(
        'blocked',
        'what is left waits for something that this run cannot watch; run it again',
      );
    return pass.result;
  } catch (error) {
    return giveUp(run, verb, pass, report, failureOf(error));
  }
}

/** Fails what was still waiting, and says so in the ledger unless another run has written it since. */
async function giveUp(run: Run, verb: Verb, pass: Pass, report: Report, cause: Explanation): Promise<Result> {
  const signal = run.commitSignal;
  const api = { ...run.api, client: run.api.client.with({ signal, writeSignal: signal }) };
  const superseded = cause.reason === 'superseded';
  const whys = await explainAwaited(
    api,
    superseded ? [] : pass.settled.flatMap(({ awaited }) => awaited ?? []),
  );
  const operations = pass.settled.map((settled) => {
    const { ref, entry, change } = settled;
    if (!isWaiting(settled) || !run.waits) return settled;
    const ended = superseded
      ? failed(ref, entry, cause)
      : givenUp({ ...settled, change: { ...change, message: whys.get(keyOf(ref)) ?? change.message } });
    const { action, reason, message, ...object } = change;
    return { ...ended, change: { ...object, ...ended.change } };
  });
  const prepare = (_: Entries, ledger: Snapshot | undefined): Promise<Transaction> =>
    superseded || !run.waits || !ledger || ledger.lastRun?.id !== pass.lastRunId
      ? Promise.reject(new Error('the ledger is not as this run left it'))
      : Promise.resolve({ operations, execute: () => Promise.resolve() });
  const late = { ...run, api, signal, waits: false, ledgers: run.ledgers.with({ signal }) };
  // The result says that the run failed, whether or not the ledger could be told.
  await runPass(late, verb, prepare, report, false).catch(() => undefined);
  return report.endPass(operations, cause.message);
}
