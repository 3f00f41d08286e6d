import type { Entries, Entry } from '../ledger/entry.js';
import { describe, keyOf } from '../manifest/identity.js';
import { endsTheRun, failureOf, StopError, type Verdict } from './failure.js';
import { failed, type Outcome, type Step } from './plan/step.js';
import type { Change } from './result.js';
import type { Run } from './run.js';

/** What a run has done so far. It starts as the intent, so it is safe to commit at any moment. */
export class Journal {
  private readonly ledger: Map<string, Entry>;
  private readonly settled = new Map<string, Change>();

  constructor(
    private readonly run: Run,
    private readonly steps: readonly Step[],
    intent: Entries,
  ) {
    this.ledger = new Map(intent);
    for (const step of steps) if (!step.task) this.settle(step);
  }

  get entries(): Entries {
    return this.ledger;
  }

  /** In the order of the plan. */
  get changes(): Change[] {
    return this.steps.flatMap(({ ref }) => this.settled.get(keyOf(ref)) ?? []);
  }

  changeOf({ ref }: Step): Change | undefined {
    return this.settled.get(keyOf(ref));
  }

  settle({ ref, change, entry }: Outcome): void {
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
    step: Step,
    task: () => Promise<Outcome | undefined>,
    fail: (why: Verdict) => Outcome = (why) => failed(step.ref, step.entry, why),
  ): Promise<void> {
    this.run.signal.throwIfAborted();
    try {
      const outcome = await task();
      if (outcome) this.settle(outcome);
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
    const unsettled = this.steps.filter((step) => !this.changeOf(step));
    for (const { ref, entry } of unsettled)
      this.settle(failed(ref, entry, failureOf(this.run.signal.reason)));
    return unsettled.length > 0;
  }
}
