import type { Entries, Entry } from '../../ledger/entry.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { endsTheRun, failureOf, StopError, type Explanation } from './failure.js';
import { failed, type Settled, type Operation } from '../plan/operation.js';
import type { Change } from '../result.js';
import type { Run } from './run.js';

/** What a run has done so far. It starts as the intent, so it is safe to commit at any moment. */
export class Journal {
  private readonly ledger: Map<string, Entry>;
  private readonly settled = new Map<string, Change>();

  constructor(
    private readonly run: Run,
    private readonly operations: readonly Operation[],
    intent: Entries,
  ) {
    this.ledger = new Map(intent);
    for (const operation of operations) if (!operation.task) this.settle(operation);
  }

  get entries(): Entries {
    return this.ledger;
  }

  /** In the order of the plan. */
  get changes(): Change[] {
    return this.operations.flatMap(({ ref }) => this.settled.get(keyOf(ref)) ?? []);
  }

  changeOf({ ref }: Operation): Change | undefined {
    return this.settled.get(keyOf(ref));
  }

  settle({ ref, change, entry }: Settled): void {
    const key = keyOf(ref);
    if (entry) this.ledger.set(key, entry);
    else this.ledger.delete(key);
    this.settled.set(key, change);
    this.run.emit({ type: 'change', change });
    if (change.reason === 'in-use') {
      const { action, reason, message = '', ...object } = change;
      this.run.emit({ type: 'warning', object, message: `${describe(ref)} is not deleted: ${message}` });
    }
  }

  /** Runs one step's task. A failure stays that step's own, unless all the others would share it. */
  async attempt(
    operation: Operation,
    task: () => Promise<Settled | undefined>,
    fail: (why: Explanation) => Settled = (why) => failed(operation.ref, operation.entry, why),
  ): Promise<void> {
    this.run.signal.throwIfAborted();
    try {
      const settled = await task();
      if (settled) this.settle(settled);
    } catch (error) {
      if (endsTheRun(error)) this.stop(error);
      this.settle(fail(failureOf(error)));
    }
  }

  stop(cause: unknown): void {
    const { reason, message } = failureOf(cause);
    this.run.stop(cause instanceof StopError ? cause : new StopError(reason, message, { cause }));
  }

  /** Fails the steps that the run did not reach, and says whether there were any. */
  close(): boolean {
    const unsettled = this.operations.filter((operation) => !this.changeOf(operation));
    for (const { ref, entry } of unsettled)
      this.settle(failed(ref, entry, failureOf(this.run.signal.reason)));
    return unsettled.length > 0;
  }
}
