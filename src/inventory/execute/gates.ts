import type { Ref } from '../../kube/resource.js';
import { keyOf } from '../../manifest/identity.js';
import { assess } from './assess.js';
import { isUnfinished } from '../plan/operation.js';
import type { PruneOperation } from '../plan/prune.js';
import { refsOf, type Gate } from '../plan/schedule.js';
import { waitsFor } from '../health/waiting.js';
import type { Wanted, WantedSet } from '../member/wanted.js';
import type { Explanation } from '../failure.js';
import type { Journal } from './journal.js';
import type { Run } from '../run/run.js';
import { unservedCrds } from './crds.js';

export interface ClosedGate {
  until: Gate['until'];
  why: Explanation;
}

/** The gates that one pass has come to. Health is read only when something behind a gate is to be written. */
export class Gates {
  private closed?: ClosedGate;
  private unchecked: Wanted[] = [];
  private readonly assessed = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly journal: Journal,
    private readonly wanted: WantedSet,
  ) {}

  async reach(gate: Gate): Promise<void> {
    if (this.closed) return;
    if (gate.until === 'ready') {
      for (const object of gate.objects) this.unchecked.push(object);
      if (gate.always) await this.firstClosed();
    } else if (gate.until === 'served') {
      const unserved = await unservedCrds(this.run, this.journal, gate.objects);
      for (const settled of unserved) this.journal.settle(settled);
      this.close(gate.until, refsOf(unserved.filter(({ awaited }) => awaited)));
    } else if (gate.until === 'gone') {
      const left = gate.objects.filter(
        (operation) => this.isUnfinished(operation.ref) && (gate.strict || this.needsLaterStages(operation)),
      );
      this.close(
        gate.until,
        left.map(({ ref }) => ref),
      );
    } else
      this.close(
        gate.until,
        gate.objects.filter((ref) => gate.until === 'hooks' || this.isUnfinished(ref)),
      );
  }

  async firstClosed(): Promise<ClosedGate | undefined> {
    if (!this.closed) this.close('ready', await this.unready(this.unchecked.splice(0)));
    return this.closed;
  }

  /** By identity: why each of these objects must wait for what it depends on, if it must. */
  async heldByDependencies(refs: readonly Ref[]): Promise<Map<string, Explanation>> {
    const dependenciesOf = (ref: Ref): Wanted[] =>
      this.wanted.get(keyOf(ref))?.order?.dependsOn?.flatMap((key) => this.wanted.get(key) ?? []) ?? [];
    const unready = new Set(await this.unready([...new Set(refs.flatMap(dependenciesOf))]));
    return new Map(
      refs.flatMap((ref) => {
        const blockers = dependenciesOf(ref).filter((dependency) => unready.has(dependency.ref));
        return blockers.length > 0 ? [[keyOf(ref), waitsFor(blockers.map((one) => one.ref))]] : [];
      }),
    );
  }

  private async unready(objects: readonly Wanted[]): Promise<Ref[]> {
    const members = objects.flatMap(({ ref, manifest }) => {
      const settled = this.journal.resultOf(ref);
      const isNew = this.assessed.size < this.assessed.add(keyOf(ref)).size;
      return settled && isNew && !isUnfinished(settled.change)
        ? [{ settled, annotations: manifest.metadata.annotations }]
        : [];
    });
    if (members.length > 0)
      for (const settled of await assess(this.run.api, members, !this.run.waits))
        this.journal.settle(settled);
    return objects.map(({ ref }) => ref).filter((ref) => this.isUnfinished(ref));
  }

  private close(until: Gate['until'], blockers: readonly Ref[]): void {
    if (blockers.length > 0) this.closed = { until, why: waitsFor(blockers) };
  }

  private isUnfinished(ref: Ref): boolean {
    const change = this.journal.changeOf({ ref });
    return change !== undefined && isUnfinished(change);
  }

  /** A later stage may hold its controller, the webhook that it is read through, or what it depends on. */
  private needsLaterStages(operation: PruneOperation): boolean {
    const { reason } = this.journal.changeOf(operation) ?? {};
    const { ref, task, entry } = operation;
    if (entry?.dependsOn ?? task?.live.finalizers.length) return true;
    if (!task) return reason !== 'blocked' && !operation.servedElsewhere;
    // A conversion webhook that is down shows only as an internal error.
    return (
      reason === 'terminating' ||
      reason === 'unavailable' ||
      (reason === 'rejected' && ref.group.includes('.'))
    );
  }
}
