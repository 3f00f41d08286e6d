import { isStale } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import { mergePatch, remove } from '../../kube/write.js';
import type { Client } from '../../kube/client.js';
import { MARKS } from '../../manifest/annotations.js';
import { keyOf } from '../../manifest/identity.js';
import type { Explanation } from '../run/failure.js';
import type { Journal } from '../run/journal.js';
import type { Live } from '../observe/live.js';
import { observe } from '../observe/observe.js';
import { observeCascade } from '../observe/cascade.js';
import { deleteStages, isContainer, isLedgerNamespace } from '../plan/order.js';
import { rememberDependents } from '../plan/dependents.js';
import { planPrunes, undeleted, type PruneOperation, type Pruning } from '../plan/prune.js';
import { failed, settled, type Settled } from '../plan/operation.js';
import { stillTerminating, waitsFor } from '../plan/waiting.js';
import type { Run } from '../run/run.js';
import { awaitGone } from './gone.js';
import { CONFLICTS } from './apply-one.js';

/** Deletes stage by stage. What has finalizers is gone before the next stage, which may hold its controller. */
export async function dropAll(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  operations: readonly PruneOperation[],
): Promise<void> {
  const blockers: Ref[] = [];
  for (const stage of deleteStages(
    run.id,
    operations.filter(({ task }) => task),
  )) {
    // The ledger is inside its own Namespace, and must outlast every other entry.
    if (stage.some(({ ref }) => isLedgerNamespace(run.id, ref))) blockers.push(...pruning.stuck.values());
    if (blockers.length > 0) {
      for (const { ref, entry } of stage) journal.settle(failed(ref, entry, waitsFor(blockers)));
      continue;
    }
    await dropStage(run, journal, pruning, stage);
    for (const operation of stage) {
      const change = journal.changeOf(operation);
      if (change?.action !== 'failed') continue;
      pruning.stuck.set(keyOf(operation.ref), operation.ref);
      if (change.reason === 'terminating' || operation.task?.live.finalizers.length)
        blockers.push(operation.ref);
    }
  }
}

async function dropStage(
  run: Run,
  journal: Journal,
  pruning: Pruning,
  stage: readonly PruneOperation[],
): Promise<void> {
  const { client } = run.api;
  const fail = ({ ref, entry }: PruneOperation, why: Explanation): Settled =>
    entry ? undeleted(pruning.observed, entry, why) : failed(ref, entry, why);
  const gone = ({ ref, change }: PruneOperation): Settled => ({ ref, change, entry: undefined });
  const terminating: { operation: PruneOperation; ref: Ref; live: Live }[] = [];

  // An earlier stage may have found a reason to keep something. And a container's contents can change
  // without any precondition noticing, so those are read again just in time.
  const containers = stage.filter(({ ref }) => isContainer(ref));
  let round = await judgeAgain(run, pruning, stage, containers);
  for (let conflicts = 0; round.length > 0; conflicts++) {
    const stale: PruneOperation[] = [];
    await client.each(round, (operation) => {
      const { ref, task } = operation;
      const send = async (): Promise<Settled | undefined> => {
        if (!task)
          return conflicts > 0 && operation.change.reason === 'already-gone'
            ? deletedAfterAll(operation)
            : operation;
        try {
          if (task.do === 'unmark') await unmark(client, ref, task.live);
          else if (
            task.do === 'delete' &&
            (task.live.terminating || !(await remove(client, ref, task.live)))
          ) {
            // The ledger's own Namespace is awaited once the ledger is gone.
            if (isLedgerNamespace(run.id, ref)) return gone(operation);
            terminating.push({ operation, ref, live: task.live });
            return undefined;
          }
          return gone(operation);
        } catch (error) {
          if (!isStale(error, ref.name) || conflicts >= CONFLICTS) throw error;
          stale.push(operation);
          return undefined;
        }
      };
      return journal.attempt(operation, send, (why) => fail(operation, why));
    });
    round = await judgeAgain(run, pruning, stale, stale);
  }
  for (const { operation, ref, live } of await awaitGone(run, terminating, ({ operation }) =>
    journal.settle(gone(operation)),
  )) {
    journal.settle(fail(operation, stillTerminating(ref, live)));
  }
}

/** Most likely by our own DELETE, whose reply was lost. */
const deletedAfterAll = ({ ref, change }: PruneOperation): Settled =>
  settled(ref, 'deleted', undefined, { uid: change.uid });

async function judgeAgain(
  run: Run,
  pruning: Pruning,
  operations: readonly PruneOperation[],
  toRead: readonly PruneOperation[],
): Promise<readonly PruneOperation[]> {
  if (operations.length === 0) return [];
  const refs = toRead.map(({ ref }) => ref);
  await observe(run, { entries: pruning.entries, dropped: refs }, pruning.observed);
  await observeCascade(run.api, pruning, refs);
  const all = planPrunes(pruning);
  const keys = new Set(operations.map(({ ref }) => keyOf(ref)));
  return rememberDependents(
    pruning.observed,
    all.filter(({ ref }) => keys.has(keyOf(ref))),
    all,
  );
}

export async function unmark(client: Client, ref: Ref, { uid, resourceVersion }: Live): Promise<void> {
  const annotations = Object.fromEntries(MARKS.map((mark) => [mark, null]));
  await mergePatch(client, ref, { metadata: { uid, resourceVersion, annotations } });
}
