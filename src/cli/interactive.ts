import { createInterface } from 'node:readline';
import type { InventoryEvent } from '../inventory/options.js';
import { IncompleteError, objectId, type Change, type ObjectId, type Result } from '../inventory/result.js';
import { ExplainedError } from '../inventory/failure.js';
import type { Ref } from '../kube/resource.js';
import { isLedgerObject } from '../ledger/store.js';
import { describe, splitApiVersion } from '../manifest/identity.js';
import { listSome } from '../messages/list.js';
import { formatPlan } from './print/result.js';
import { report, stderr } from './print/terminal.js';

type DryRun = (onEvent: (event: InventoryEvent) => void) => Promise<Result>;

const keyOfId = (object: ObjectId): string =>
  `${splitApiVersion(object.apiVersion).group} ${describe(object)}`;

const isWork = ({ action }: Change): boolean => action !== 'unchanged';
const deletes = ({ action, reason }: Change): boolean =>
  (action === 'deleted' && reason !== 'already-gone') || reason === 'recreated';

/** What a run would do. A dry run that fails on some object is still a plan, since the real run may not. */
export async function planOf(dryRun: DryRun): Promise<Result> {
  let forecast: readonly Change[] = [];
  const plan = await dryRun((event) => {
    if (event.type === 'plan') forecast = event.changes;
  }).catch((error: unknown) => {
    if (error instanceof IncompleteError && error.result.error === undefined) return error.result;
    throw error;
  });
  const planned = new Map(forecast.map((change) => [keyOfId(change), change]));
  // If those objects do apply, the prunes that they have held up follow.
  const changes = plan.changes.map((change) =>
    change.reason === 'apply-failed' ? (planned.get(keyOfId(change)) ?? change) : change,
  );
  return { ...plan, changes };
}

/** What the user has seen and agreed to. Other runs may change the inventory until this one takes the lock. */
export class Approval {
  private readonly hooks: Set<string>;
  /** By object: the UID that may be deleted. */
  private readonly doomed: Map<string, string | undefined>;

  private constructor(
    private readonly plan: Result,
    private readonly asked: boolean,
    private readonly retires: boolean,
  ) {
    this.hooks = new Set(plan.changes.filter(({ hook }) => hook).map(keyOfId));
    this.doomed = new Map(plan.changes.filter(deletes).map((change) => [keyOfId(change), change.uid]));
  }

  /** Shows the plan and asks, unless it has nothing to do. Rejects on anything but a yes. */
  static async ask(
    plan: Result,
    { retire = false }: { retire?: boolean },
    signal: AbortSignal,
  ): Promise<Approval> {
    const { changes, notice } = plan;
    const isIdle = changes.length > 0 ? !changes.some(isWork) : notice !== undefined;
    if (isIdle && !retire) return new Approval(plan, false, false);
    stderr.write(`\n${formatPlan(plan, retire)}`);
    if (notice) report('notice', notice);
    stderr.write('Do you want to continue? (y/N): ');
    if (!/^y(es)?$/i.test((await readLine(signal)).trim())) throw new Error('cancelled: nothing was written');
    return new Approval(plan, true, retire);
  }

  /** Why the real run must not start on this plan, if it goes further than the one that was shown. */
  objectionTo(changes: readonly Change[]): string | undefined {
    // Before its hooks have run, a delete forecasts that every member goes. `beforeDelete` guards those shown to stay.
    const shown = new Set(this.plan.changes.map(keyOfId));
    const unseen = changes.filter((change) =>
      this.asked
        ? (deletes(change) || (change.hook && isWork(change))) && !shown.has(keyOfId(change))
        : isWork(change),
    );
    if (unseen.length === 0) return undefined;
    const list = listSome(
      unseen.map((change) => `${describe(change)} would be ${change.action}`),
      5,
    );
    return `the plan has changed since it was made, so nothing was written: ${list}. Run the command again`;
  }

  /** For the deletes that no plan foresees, such as a recreate after someone's edit. */
  readonly beforeDelete = (ref: Ref, uid: string): void => {
    // An adoption deletes nothing but the old tool's record, which the plan has as its steps.
    if (this.retires || isLedgerObject(this.plan.inventory, ref) || this.covers(objectId(ref, uid))) return;
    throw new ExplainedError(
      'conflict',
      'deleting it was not in the plan that was shown. Run the command again',
    );
  };

  private covers(object: ObjectId): boolean {
    const key = keyOfId(object);
    return this.hooks.has(key) || (this.doomed.has(key) && this.doomed.get(key) === object.uid);
  }
}

/** Empty if stdin ends first, or on an interrupt. */
async function readLine(signal: AbortSignal): Promise<string> {
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  const first = await lines[Symbol.asyncIterator]().next();
  lines.close();
  // Only a terminal echoes the answer and its line break.
  if (first.done || !process.stdin.isTTY) stderr.write('\n');
  return first.done ? '' : first.value;
}
