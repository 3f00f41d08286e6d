import { readMany } from '../../kube/read-many.js';
import { sleep } from '../../kube/retry.js';
import type { Entry } from '../../ledger/entry.js';
import { nameOf } from '../../ledger/format.js';
import { readLedger, type Snapshot } from '../../ledger/store.js';
import { keyOf } from '../../manifest/identity.js';
import { assess, type InPlace } from '../execute/assess.js';
import { explainAwaited, follow } from '../execute/follow.js';
import { isRunnable } from '../member/hooks.js';
import { readCompletions } from '../observe/completions.js';
import { liveOf } from '../observe/live.js';
import { observeMarks } from '../observe/observe.js';
import { memberUid } from '../observe/observed.js';
import type { WaitOptions } from '../options.js';
import { failed, givenUp, hasAction, resultFor, waiting, type ObjectResult } from '../plan/operation.js';
import type { Result } from '../result.js';
import { failureOf } from '../failure.js';
import { resultOf } from '../execute/report.js';
import { withRun, type Run } from '../run/run.js';
import type { Target } from '../run/target.js';
import { READY } from '../health/health.js';
import { memberState } from '../health/member-state.js';

const POLL_MS = 500;

/** Waits until every member is ready. It only reads, and holds no lock. */
export function waitForMembers(target: Target, options: WaitOptions): Promise<Result> {
  return withRun(target, options, async (run) => {
    let members = await look(run);
    let error: string | undefined;
    try {
      while (hasAction(members, 'waiting') && !hasAction(members, 'failed')) {
        const unready = members.filter(({ change }) => change.action === 'waiting');
        // Only the ledger tells when another run has applied a member.
        await (unready.every(({ awaited }) => awaited) ? follow(run, unready) : sleep(POLL_MS, run.signal));
        members = await look(run);
      }
    } catch (cause) {
      error = failureOf(cause).message;
    }
    const api = { ...run.api, client: run.api.client.with({ signal: run.commitSignal }) };
    const whys = await explainAwaited(
      api,
      members.flatMap(({ awaited }) => awaited ?? []),
    );
    const changes = members.map((one) => {
      const change = { ...one.change, message: whys.get(keyOf(one.ref)) ?? one.change.message };
      return (change.action === 'waiting' ? givenUp({ ...one, change }) : one).change;
    });
    return resultOf(run, changes, error);
  });
}

async function look({ api, ledgers, id }: Run): Promise<ObjectResult[]> {
  const ledger = await readLedger(ledgers, id);
  if (!ledger) throw new Error(`there is no inventory ${nameOf(id)}`);
  // A hook matters only while its rollout is under way, and a member that is being pruned not at all.
  const isAwaited = ({ hook, runFor, held, phase }: Entry): boolean =>
    hook === undefined
      ? held === undefined && phase !== 'deleting'
      : ledger.rollout?.open !== undefined && runFor === ledger.rollout.id;
  const entries = [...ledger.entries.values()].filter(isAwaited);
  const reads = await readMany(api, entries, 'metadata', (object, ref) => ({
    ...liveOf(object, ref),
    annotations: object.metadata.annotations,
    // `assess` reads those whole whose status counts.
    health: READY,
  }));
  const observed = await observeMarks(ledgers, id, reads);
  const isGone = (entry: Entry): boolean => reads.get(keyOf(entry))?.state === 'absent';
  const ends = await readCompletions(
    api,
    entries.filter((entry) => isRunnable(entry) && !entry.completed && isGone(entry)),
  );

  const inPlace: InPlace[] = [];
  const members = entries.map((entry): ObjectResult => {
    const read = reads.get(keyOf(entry));
    const ready = resultFor(entry, 'unchanged', entry);
    const notReady = (message: string): ObjectResult =>
      failed(entry, entry, { reason: 'not-ready', message });
    if (entry.outdated ?? entry.phase) return unapplied(ledger, entry);
    if (read?.state === 'unknown') return failed(entry, entry, failureOf(read.error));
    const end = ends.get(keyOf(entry));
    const [uid, completed] = [memberUid(observed, entry), end?.is === 'ready' ? true : entry.completed];
    const state = memberState({ ...entry, uid, completed }, read);
    if (state.is === 'missing')
      return notReady(end?.is === 'failed' ? end.why : (entry.error ?? 'it is missing'));
    if (state.is === 'replaced') return notReady(state.why);
    if (read?.state !== 'live' || uid === '') return ready;
    if (read.object.terminating && !isRunnable(entry)) return notReady('it is being deleted');
    inPlace.push({
      objectResult: { ...ready, ref: read.ref, entry: { ...entry, uid } },
      annotations: read.object.annotations,
    });
    return ready;
  });
  const assessed = new Map((await assess(api, inPlace, false)).map((one) => [keyOf(one.ref), one]));
  return members.map((one) => assessed.get(keyOf(one.ref)) ?? one);
}

function unapplied({ lock, lastRun }: Snapshot, entry: Entry): ObjectResult {
  const message = `its manifest is not applied yet${entry.error ? `: ${entry.error}` : ''}`;
  return (lock ?? lastRun?.waiting)
    ? waiting(entry, entry, { reason: 'blocked', message })
    : failed(entry, entry, { reason: 'blocked', message });
}
