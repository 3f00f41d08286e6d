import { backoffMs, type Backoff } from '../../kube/backoff.js';
import { readMany } from '../../kube/read-many.js';
import { sleep } from '../../kube/retry.js';
import type { Entries } from '../../ledger/entry.js';
import type { Snapshot } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import { failureOf, StopError, type Explanation } from '../failure.js';
import { isContainer } from '../member/containers.js';
import { liveOf } from '../observe/live.js';
import { failed, finishesWrite, givenUp, hasAction, type ObjectResult } from '../plan/operation.js';
import { afterFirstPass, afterWaiting, supersededBy, type Earlier } from '../plan/overlap.js';
import type { Result } from '../result.js';
import type { Run } from '../run/run.js';
import { explainAwaited, follow } from './follow.js';
import { runPass, type Pass, type Prepare } from './pass.js';
import { Report } from './report.js';
import type { Transaction, Verb } from './transaction.js';

/** The first pass has no `earlier`. Before any other, the run has unlocked, so other runs may have come between. */
export type PreparePass = (
  entries: Entries,
  ledger: Snapshot | undefined,
  earlier: Earlier | undefined,
) => Promise<Transaction>;

/** After passes that changed nothing: a retry, or a watch and a read that disagree. */
const PAUSE: Backoff = { firstMs: 25, longestMs: 1000 };

const isWaiting = ({ change }: ObjectResult): boolean => change.action === 'waiting';

/**
 * Each pass goes as far as the gates allow, commits and unlocks. The run then waits for what stands in its way, and
 * makes another pass, unless a later run has asked for something else meanwhile.
 */
export async function runPasses(run: Run, verb: Verb, prepare: PreparePass): Promise<Result> {
  const report = new Report(run);
  let pass = await runPass(run, verb, (entries, ledger) => prepare(entries, ledger, undefined), report);
  let earlier: Earlier | undefined;
  const prepareNext: Prepare = async (entries, ledger) => {
    await checkStillWanted(run, verb, pass, ledger);
    earlier = afterWaiting(earlier ?? afterFirstPass(pass.plan), pass.left.entries, entries);
    return prepare(entries, ledger, {
      ...earlier,
      isAlone: ledger?.metadata.resourceVersion === pass.resourceVersion,
    });
  };
  try {
    for (let idle = 0; await waitForNextPass(run, pass, backoffMs(PAUSE, idle));) {
      pass = await runPass(run, verb, prepareNext, report, false);
      idle = pass.progressed ? 0 : idle + 1;
    }
    if (run.waits && pass.result.ok && pass.status === 'waiting')
      throw new StopError(
        'blocked',
        'what is left waits for something that this run cannot watch; run it again',
      );
    return pass.result;
  } catch (error) {
    return giveUp(run, verb, pass, report, failureOf(error));
  }
}

/** False if there is to be no other pass. An operator's step waits only for the short delays of its own writes. */
async function waitForNextPass(run: Run, pass: Pass, pauseMs: number): Promise<boolean> {
  if (pass.result.error !== undefined) return false;
  const hasFailed = hasAction(pass.results, 'failed');
  const waiting = pass.results.filter(hasFailed ? finishesWrite : isWaiting);
  const awaited = waiting.flatMap((one) => one.awaited ?? []);
  if (awaited.length === 0) return pass.status === 'waiting' && pass.hasHooksLeft && pass.progressed;
  const retries = awaited.some(({ until }) => until === 'retry');
  if (!run.waits && !retries) return false;
  await follow(run, waiting, { ledgerVersion: pass.resourceVersion, retryMs: pauseMs });
  if (!pass.progressed && !retries) await sleep(pauseMs, run.signal);
  return true;
}

async function checkStillWanted(run: Run, verb: Verb, { left }: Pass, ledger?: Snapshot): Promise<void> {
  const other = supersededBy(left, ledger && { ...ledger, uid: ledger.metadata.uid });
  if (other === undefined || (!ledger && verb === 'delete' && (await areDeleted(run, left.entries)))) return;
  throw new StopError('superseded', `this ${verb} was superseded by ${other}`);
}

/** Another delete, a release and a rename all remove the ledger. Only the members tell which it was. */
async function areDeleted({ api }: Run, entries: Entries): Promise<boolean> {
  // A delete leaves a container that is in use, what is marked to be kept, and what is not ours alone.
  const members = [...entries.values()].filter((entry) => !isContainer(entry) && !entry.role);
  const reads = await readMany(api, members, 'metadata', liveOf);
  return members.every((entry) => {
    const read = reads.get(keyOf(entry));
    if (read?.state !== 'live') return read?.state === 'absent';
    return read.object.uid !== entry.uid || read.object.keep.delete !== undefined;
  });
}

/** Fails what was still waiting, and says so in the ledger unless another run has written it since. */
async function giveUp(run: Run, verb: Verb, pass: Pass, report: Report, cause: Explanation): Promise<Result> {
  const signal = run.commitSignal;
  const api = { ...run.api, client: run.api.client.with({ signal, writeSignal: signal }) };
  const superseded = cause.reason === 'superseded';
  const whys = await explainAwaited(
    api,
    superseded ? [] : pass.results.flatMap(({ awaited }) => awaited ?? []),
  );
  const operations = pass.results.map((objectResult) => {
    const { ref, entry, change } = objectResult;
    if (!isWaiting(objectResult) || !run.waits) return objectResult;
    const ended = superseded
      ? failed(ref, entry, cause)
      : givenUp({ ...objectResult, change: { ...change, message: whys.get(keyOf(ref)) ?? change.message } });
    const { action, reason, message, ...object } = change;
    return { ...ended, change: { ...object, ...ended.change } };
  });
  if (run.waits && !superseded) {
    const prepare: Prepare = (_, ledger) =>
      ledger && ledger.metadata.resourceVersion === pass.resourceVersion
        ? Promise.resolve({ operations })
        : Promise.reject(new Error('the ledger is not as this run left it'));
    const late = { ...run, api, signal, waits: false, ledgers: run.ledgers.with({ signal }) };
    // The result says that the run failed, whether or not the ledger could be told.
    await runPass(late, verb, prepare, report, false).catch(() => undefined);
  }
  return report.endPass(operations, cause.message);
}
