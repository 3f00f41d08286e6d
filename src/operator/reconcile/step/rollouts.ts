import { isWrite } from '../../../inventory/execute/report.js';
import type { Ledger } from '../../../ledger/format.js';
import { repairedDrift } from './fights.js';
import type { StepResult } from './result.js';

/** Tells the end of a rollout from that of a repair, or of a wait for a member that fell ill later. */
export class Rollouts {
  private finishedId: string | undefined;
  private lastWasApplied: boolean = false;

  /** Takes note of an apply that started from this ledger, and says whether it has finished a rollout. */
  finishedBy({ reason, changes }: StepResult, ledger: Ledger | undefined): boolean {
    const { rollout, lastRun } = ledger ?? {};
    // A step does not read the ledger that it leaves, so the next one learns the id.
    if (this.lastWasApplied) this.finishedId = rollout?.id;
    this.lastWasApplied = reason === 'Applied';
    const wasUnderWay =
      rollout?.id !== this.finishedId && (rollout?.open !== undefined || lastRun?.ok === false);
    return (
      this.lastWasApplied &&
      (wasUnderWay || changes.some((change) => isWrite(change) && !repairedDrift(change)))
    );
  }
}
