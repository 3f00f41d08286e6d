import type { Ref } from '../../kube/resource.js';
import { READY_WHEN } from '../../manifest/annotations.js';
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

const assumedReady = ({ group, kind }: Ref): string =>
  `${kind}.${group} is assumed to be ready, since its status does not say. To wait for it, set ${READY_WHEN} on it; the value "exists" ends this warning`;

/** The gates that one pass has come to. Health is read only when something behind a gate is to be written. */
export class Gates {
  private closed?: ClosedGate;
  private unchecked: Wanted[] = [];
  private readonly assessed = new Set<string>();
  /** Objects that have no change outstanding, nor has anything that they depend on. */
  private readonly steady = new Set<Wanted>();
  private readonly assumed: Ref[] = [];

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
      for (const objectResult of unserved) this.journal.set(objectResult);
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
    const direct = new Set(refs.flatMap((ref) => this.dependenciesOf(ref)));
    const unready = new Set(await this.unready([...direct]));
    // Further up the chain, only a change that is outstanding counts.
    const chain = this.chainOf([...direct].filter(({ ref }) => !unready.has(ref)));
    const changing = new Set(await this.unready(chain.filter(({ ref }) => this.isChanging(ref))));
    if (changing.size === 0) for (const object of chain) this.steady.add(object);
    return new Map(
      refs.flatMap((ref) => {
        const dependencies = this.dependenciesOf(ref);
        let blockers = refsOf(dependencies).filter((one) => unready.has(one));
        if (blockers.length === 0)
          blockers = refsOf(this.chainOf(dependencies)).filter((one) => changing.has(one));
        return blockers.length > 0 ? [[keyOf(ref), waitsFor(blockers)]] : [];
      }),
    );
  }

  /** To be called when something goes through a gate. */
  warnOfAssumed(): void {
    for (const ref of this.assumed.splice(0)) this.run.warn(assumedReady(ref));
  }

  private dependenciesOf(ref: Ref): Wanted[] {
    return this.wanted.get(keyOf(ref))?.order?.dependsOn?.flatMap((key) => this.wanted.get(key) ?? []) ?? [];
  }

  /** These objects and all that they depend on, as far as it is not known to be steady. */
  private chainOf(objects: readonly Wanted[]): Wanted[] {
    const chain = new Set(objects);
    for (const object of chain) {
      if (this.steady.has(object)) chain.delete(object);
      else for (const dependency of this.dependenciesOf(object.ref)) chain.add(dependency);
    }
    return [...chain];
  }

  private isChanging(ref: Ref): boolean {
    const { outdated, phase, rollingOut } = this.journal.resultOf(ref)?.entry ?? {};
    return (outdated ?? phase ?? rollingOut) !== undefined;
  }

  private async unready(objects: readonly Wanted[]): Promise<Ref[]> {
    const members = objects.flatMap(({ ref, manifest }) => {
      const objectResult = this.journal.resultOf(ref);
      const isNew = this.assessed.size < this.assessed.add(keyOf(ref)).size;
      return objectResult && isNew && !isUnfinished(objectResult.change)
        ? [{ objectResult, annotations: manifest.metadata.annotations }]
        : [];
    });
    for (const objectResult of members.length > 0
      ? await assess(this.run.api, members, !this.run.waits)
      : []) {
      this.journal.set(objectResult);
      if (!objectResult.assumed) continue;
      if (objectResult.change.action === 'unchanged') this.assumed.push(objectResult.ref);
      else this.run.warn(assumedReady(objectResult.ref));
    }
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
