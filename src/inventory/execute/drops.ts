import { isStale } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import { mergePatch, remove } from '../../kube/write.js';
import type { Client } from '../../kube/client.js';
import { MARKS } from '../../manifest/annotations.js';
import { keyOf } from '../../manifest/identity.js';
import type { Verdict } from '../failure.js';
import type { Journal } from '../journal.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import { observeSurroundings } from '../observe/surroundings.js';
import { deleteStages, isContainer, isHome } from '../order.js';
import { rememberDependents } from '../plan/dependents.js';
import { planDrops, undeleted, type DropStep, type Pruning } from '../plan/pruning.js';
import { failed, outcome, type Outcome } from '../plan/step.js';
import { stillTerminating, waitsFor } from '../plan/waiting.js';
import type { Run } from '../run.js';
import { awaitGone } from './gone.js';
import { CONFLICTS } from './put.js';

/** Deletes stage by stage. What has finalizers is gone before the next stage, which may hold its controller. */
export async function dropAll(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  steps: readonly DropStep[],
): Promise<void> {
  const blockers: Ref[] = [];
  for (const stage of deleteStages(
    run.id,
    steps.filter(({ task }) => task),
  )) {
    // The ledger is inside its own Namespace, and must outlast every other entry.
    if (stage.some(({ ref }) => isHome(run.id, ref))) blockers.push(...pruning.stuck.values());
    if (blockers.length > 0) {
      for (const { ref, entry } of stage) journal.settle(failed(ref, entry, waitsFor(blockers)));
      continue;
    }
    await dropStage(run, journal, pruning, stage);
    for (const step of stage) {
      const change = journal.changeOf(step);
      if (change?.action !== 'failed') continue;
      pruning.stuck.set(keyOf(step.ref), step.ref);
      if (change.reason === 'terminating' || step.task?.live.finalizers.length) blockers.push(step.ref);
    }
  }
}

async function dropStage(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  stage: readonly DropStep[],
): Promise<void> {
  const { client } = run.api;
  const fail = ({ ref, entry }: DropStep, why: Verdict): Outcome =>
    entry ? undeleted(pruning.view, entry, why) : failed(ref, entry, why);
  const gone = ({ ref, change }: DropStep): Outcome => ({ ref, change, entry: undefined });
  const terminating: { step: DropStep; ref: Ref; live: Live }[] = [];

  // An earlier stage may have found a reason to keep something. And a container's contents can change
  // without any precondition noticing, so those are read again just in time.
  const containers = stage.filter(({ ref }) => isContainer(ref));
  let round = await judgeAgain(run, pruning, stage, containers);
  for (let conflicts = 0; round.length > 0; conflicts++) {
    const stale: DropStep[] = [];
    await client.each(round, (step) => {
      const { ref, task } = step;
      const send = async (): Promise<Outcome | undefined> => {
        if (!task)
          return conflicts > 0 && step.change.reason === 'already-gone' ? deletedAfterAll(step) : step;
        try {
          if (task.do === 'unmark') await unmark(client, ref, task.live);
          else if (
            task.do === 'delete' &&
            (task.live.terminating || !(await remove(client, ref, task.live)))
          ) {
            // The ledger's own Namespace is awaited once the ledger is gone.
            if (isHome(run.id, ref)) return gone(step);
            terminating.push({ step, ref, live: task.live });
            return undefined;
          }
          return gone(step);
        } catch (error) {
          if (!isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
          stale.push(step);
          return undefined;
        }
      };
      return journal.attempt(step, send, (why) => fail(step, why));
    });
    round = await judgeAgain(run, pruning, stale, stale);
  }
  for (const { step, ref, live } of await awaitGone(run, terminating, ({ step }) =>
    journal.settle(gone(step)),
  )) {
    journal.settle(fail(step, stillTerminating(ref, live)));
  }
}

/** Most likely by our own DELETE, whose reply was lost. */
const deletedAfterAll = ({ ref, change }: DropStep): Outcome =>
  outcome(ref, 'deleted', undefined, { uid: change.uid });

async function judgeAgain(
  run: Run,
  pruning: Pruning,
  steps: readonly DropStep[],
  toRead: readonly DropStep[],
): Promise<readonly DropStep[]> {
  if (steps.length === 0) return [];
  const refs = toRead.map(({ ref }) => ref);
  await observe(run, { entries: pruning.entries, dropped: refs }, pruning.view);
  await observeSurroundings(run.api, pruning, refs);
  const all = planDrops(pruning);
  const keys = new Set(steps.map(({ ref }) => keyOf(ref)));
  return rememberDependents(
    pruning.view,
    all.filter(({ ref }) => keys.has(keyOf(ref))),
    all,
  );
}

export async function unmark(client: Client, ref: Ref, { uid, resourceVersion }: Live): Promise<void> {
  const annotations = Object.fromEntries(MARKS.map((mark) => [mark, null]));
  await mergePatch(client, ref, { metadata: { uid, resourceVersion, annotations } });
}
