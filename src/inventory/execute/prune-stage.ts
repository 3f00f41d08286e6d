import { isStale } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import { MAX_CONFLICTS } from '../../kube/retry.js';
import { remove } from '../../kube/write.js';
import { isNamespace, keyOf } from '../../manifest/identity.js';
import type { GuardInput } from '../guards/guard.js';
import { isLimit } from '../guards/limits.js';
import { isContainer, isLedgerNamespace } from '../member/containers.js';
import { observeCascade } from '../observe/cascade.js';
import { observe } from '../observe/observe.js';
import type { Present } from '../observe/observed.js';
import { failed, isUnfinished, resultFor, type ObjectResult } from '../plan/operation.js';
import { planPrunes, undeleted, type PruneOperation } from '../plan/prune.js';
import { stillTerminating } from '../health/waiting.js';
import type { Explanation } from '../failure.js';
import type { Journal } from './journal.js';
import type { Run } from '../run/run.js';
import { stillPresent, waitingUntilGone } from './gone.js';
import type { WriteContext } from './recreate.js';
import { leave, unmark } from './unmark.js';
import { pauseAfter } from './turns.js';

type Terminating = Present & { operation: PruneOperation };

const gone = ({ ref, change }: PruneOperation): ObjectResult => ({ ref, change, entry: undefined });

/** Deletes the objects of prune stages, each judged again on what the earlier stages have shown. */
export class Pruner {
  private input: GuardInput;
  /** By identity: the operations as they were last judged, if anything was read since the plan. */
  private judged = new Map<string, PruneOperation>();

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
    private readonly lock: () => Promise<void>,
    private readonly context: WriteContext,
  ) {
    this.input = context.guardInput;
  }

  /** Ends when every DELETE is sent. What is still terminating then is reported as waiting. */
  async prune(operations: readonly PruneOperation[]): Promise<void> {
    const due: PruneOperation[] = [];
    for (const operation of operations) {
      const { ref, task } = operation;
      if (task?.do === 'delete' && task.live.terminating && !isLedgerNamespace(this.run.id, ref))
        this.stillThere({ operation, ref, live: task.live });
      else due.push(operation);
    }
    if (due.length === 0) return;
    await this.lock();
    const terminating: Terminating[] = [];
    for (const batch of this.batches(due)) {
      // A container's contents can change without any precondition noticing, so they are read again just in time.
      await this.judgeAgain([
        ...batch.filter(({ ref }) => isContainer(ref)),
        ...this.namespacesHolding(batch),
      ]);
      let round = this.asJudged(batch);
      for (let conflicts = 0; round.length > 0; conflicts++) {
        const stale = await this.send(round, conflicts, terminating);
        if (stale.some(({ entry }) => entry?.role)) await pauseAfter(this.run, conflicts + 1);
        await this.judgeAgain(stale);
        round = this.asJudged(stale);
      }
    }
    const left = new Map((await stillPresent(this.run.api, terminating)).map((one) => [one.operation, one]));
    for (const { operation } of terminating) {
      const object = left.get(operation);
      if (object) this.stillThere(object);
      else this.journal.set(gone(operation));
    }
  }

  /** So that the time from the look into a container to its DELETE does not grow with their number. */
  private batches(operations: PruneOperation[]): PruneOperation[][] {
    if (!operations.some(({ ref }) => isContainer(ref))) return [operations];
    const isSlow = ({ ref }: PruneOperation): boolean =>
      isNamespace(ref) && !this.input.observed.contents.get(keyOf(ref))?.clusterWide;
    const [quick, size] = [
      operations.filter((operation) => !isSlow(operation)),
      this.run.api.client.scope.concurrency,
    ];
    const together = Array.from({ length: Math.ceil(quick.length / size) }, (_, at) =>
      quick.slice(at * size, (at + 1) * size),
    );
    return [...together, ...operations.filter(isSlow).map((operation) => [operation])];
  }

  /** Gives the operations whose objects changed after they were judged. */
  private async send(
    operations: readonly PruneOperation[],
    conflicts: number,
    terminating: Terminating[],
  ): Promise<PruneOperation[]> {
    const { client } = this.run.api;
    const stale: PruneOperation[] = [];
    const sendOne = async (operation: PruneOperation): Promise<ObjectResult | undefined> => {
      const { ref, task, change } = operation;
      // After a conflict, it was most likely our own DELETE, whose reply was lost.
      if (!task)
        return conflicts > 0 && change.reason === 'already-gone'
          ? resultFor(ref, 'deleted', undefined, { uid: change.uid })
          : operation;
      try {
        if (task.do === 'unmark')
          await unmark(client, this.input.observed, ref, task.live, { kept: change.reason === 'keep' });
        if (task.do === 'leave') await leave(client, this.input.observed, ref, task.live);
        const lingers =
          task.do === 'delete' && (task.live.terminating || !(await remove(client, ref, task.live)));
        if (task.do === 'delete') this.run.patience.restart('quota', ref.namespace);
        // The ledger's own Namespace is awaited once the ledger is gone.
        if (!lingers || isLedgerNamespace(this.run.id, ref)) return gone(operation);
        terminating.push({ operation, ref, live: task.live });
      } catch (error) {
        if (!isStale(error, ref.name) || conflicts >= MAX_CONFLICTS) throw error;
        stale.push(operation);
      }
      return undefined;
    };
    await client.each(operations, (operation) =>
      this.journal.attempt(
        operation,
        () => sendOne(operation),
        (why) => this.failure(operation, why),
      ),
    );
    return stale;
  }

  /** A limit that was released in vain would keep its Namespace from being deleted. */
  private namespacesHolding(operations: readonly PruneOperation[]): { ref: Ref }[] {
    const limits = operations.filter(({ ref, change }) => isLimit(ref) && change.reason === 'in-use');
    const names = new Set(limits.map(({ ref }) => ref.namespace));
    return this.input.dropped.flatMap((ref) => (isNamespace(ref) && names.has(ref.name) ? [{ ref }] : []));
  }

  private asJudged(operations: readonly PruneOperation[]): PruneOperation[] {
    return operations.map((operation) => this.judged.get(keyOf(operation.ref)) ?? operation);
  }

  /** Reads these objects again, and judges all: one that turns out to stay protects its owners and containers. */
  private async judgeAgain(toRead: readonly { ref: Ref }[]): Promise<void> {
    if (toRead.length === 0) return;
    const { run, journal } = this;
    const { entries } = this.context;
    const refs = toRead.map(({ ref }) => ref);
    const read = await observe(run, { entries, dropped: refs }, this.input.observed);
    const observed = await observeCascade(run.api, { ...this.input, entries, observed: read }, refs);
    const isStuck = (ref: Ref): boolean => {
      const change = journal.changeOf({ ref });
      return change !== undefined && isUnfinished(change);
    };
    this.input = {
      ...this.input,
      observed,
      stuck: new Map(this.input.dropped.filter(isStuck).map((entry) => [keyOf(entry), entry])),
    };
    journal.guardInput = this.input;
    this.judged = new Map(planPrunes(this.input).map((one) => [keyOf(one.ref), one]));
  }

  private stillThere({ operation, ref, live }: Terminating): void {
    const otherwise = this.failure(operation, stillTerminating(ref, live));
    const { entry, change: begun } = operation;
    this.journal.set({
      ...waitingUntilGone(ref, entry, live),
      remedy: otherwise.remedy,
      otherwise,
      begun,
    });
  }

  private failure({ ref, entry }: PruneOperation, why: Explanation): ObjectResult {
    return entry ? undeleted(this.run.id, entry, why) : failed(ref, entry, why);
  }
}
