import type { Ref } from '../../kube/resource.js';
import type { Entries, Entry } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { GuardInput } from '../guards/guard.js';
import { droppedKindsToStore, putEntry, releasedBy, withDependents } from '../plan/dependents.js';
import {
  failed,
  finishesWrite,
  givenUp,
  hasAction,
  type Operation,
  type ObjectResult,
} from '../plan/operation.js';
import type { Action, Change } from '../result.js';
import { endsTheRun, failureOf, StopError, type Explanation } from '../failure.js';
import type { Report } from './report.js';
import type { Run } from '../run/run.js';

const WROTE: Partial<Record<Action, Change['wrote']>> = { created: 'created', updated: 'updated' };

/** What one pass has done so far. It starts as the intent, so it is safe to commit at any moment. */
export class Journal {
  private readonly ledger: Map<string, Entry>;
  private readonly planned: Map<string, Change>;
  private readonly results = new Map<string, ObjectResult>();
  /** Nothing is reported before the plan is known to stand: it is made again if the lock is not won. */
  private unreported: ObjectResult[] | undefined = [];

  constructor(
    private readonly run: Run,
    private readonly report: Report,
    private readonly operations: readonly Operation[],
    intent: Entries,
    /** What the prunes were last judged on, if the verb prunes. */
    public guardInput: GuardInput | undefined,
  ) {
    this.ledger = new Map(intent);
    this.planned = new Map(operations.map(({ ref, change }) => [keyOf(ref), change]));
    for (const operation of operations) if (!operation.task) this.set(operation);
  }

  /** What a write of the ledger would store now: the entries, and what must outlast the members that leave. */
  get toStore(): Pick<Ledger, 'entries' | 'droppedKinds'> {
    const { guardInput, ledger } = this;
    if (!guardInput) return { entries: ledger };
    const leaving = releasedBy(this.operations.map((one) => this.resultOf(one.ref) ?? one));
    const entries = withDependents(guardInput.observed, ledger, leaving);
    return { entries, droppedKinds: droppedKindsToStore(guardInput, entries) };
  }

  /** In the order of the plan. */
  get all(): ObjectResult[] {
    return this.operations.flatMap(({ ref }) => this.resultOf(ref) ?? []);
  }

  resultOf(ref: Ref): ObjectResult | undefined {
    return this.results.get(keyOf(ref));
  }

  changeOf({ ref }: { ref: Ref }): Change | undefined {
    return this.resultOf(ref)?.change;
  }

  /** A later result for the same object replaces an earlier one, as when it is written and then not ready. */
  set(result: ObjectResult): void {
    const key = keyOf(result.ref);
    const { hook, wave, dependsOn } = this.planned.get(key) ?? {};
    const order = { ...(hook && { hook }), ...(wave && { wave }), ...(dependsOn && { dependsOn }) };
    const wrote = WROTE[result.change.action] ?? this.results.get(key)?.change.wrote;
    const objectResult = { ...result, change: { ...result.change, ...order, ...(wrote && { wrote }) } };
    putEntry(this.ledger, key, objectResult.entry);
    this.results.set(key, objectResult);
    if (!this.unreported?.push(objectResult)) this.report.note(objectResult);
  }

  startReporting(): void {
    for (const objectResult of this.unreported ?? []) this.report.note(objectResult);
    this.unreported = undefined;
  }

  /** Runs one operation's task. A failure stays that operation's own, unless all the others would share it. */
  async attempt(
    { ref, entry }: Operation,
    task: () => Promise<ObjectResult | undefined>,
    fail: (why: Explanation) => ObjectResult = (why) => failed(ref, entry, why),
  ): Promise<void> {
    this.run.signal.throwIfAborted();
    try {
      const objectResult = await task();
      if (objectResult) this.set(objectResult);
    } catch (error) {
      if (endsTheRun(error)) this.stop(error);
      this.set(fail(failureOf(error)));
    }
  }

  stop(cause: unknown): void {
    const { reason, message } = failureOf(cause);
    this.run.stop(cause instanceof StopError ? cause : new StopError(reason, message, { cause }));
  }

  /**
   * Fails the operations that the run did not reach, and says whether there were any. A run that waits
   * ends at its first failure, once the writes that it has begun are over. What is waiting is then given up too.
   */
  close(): boolean {
    const unreached = this.operations.filter(({ ref }) => !this.resultOf(ref));
    for (const { ref, entry } of unreached) this.set(failed(ref, entry, failureOf(this.run.signal.reason)));
    const { all } = this;
    if (
      this.run.waits &&
      (this.run.signal.aborted || (hasAction(all, 'failed') && !all.some(finishesWrite)))
    ) {
      for (const objectResult of all)
        if (objectResult.change.action === 'waiting') this.set(givenUp(objectResult));
    }
    return unreached.length > 0;
  }
}
