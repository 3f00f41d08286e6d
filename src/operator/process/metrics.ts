import { collectDefaultMetrics, Counter, Gauge, Histogram, register, Registry } from 'prom-client';
import type { ObjectId } from '../../inventory/result.js';
import type { ControllerEvent } from '../controller/options.js';
import type { MetricsRegistry } from './options.js';

export interface OperatorMetrics {
  /** For `/metrics`. */
  text: () => Promise<string>;
  /** Gives the function that takes one more controller's events. */
  follow: () => (event: ControllerEvent) => void;
}

/** What one controller knows while it leads. */
interface Seen {
  /** By UID, since a new owner may have the name of one whose end is not reported yet. */
  owners: Map<string | undefined, { owner: ObjectId; ready: boolean }>;
  orphans: number;
}

export function createMetrics(authors: MetricsRegistry = register): OperatorMetrics {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
    name: `kube_inventory_${name}`,
    help,
    registers: [registry],
  });

  const controllers: Seen[] = [];
  new Gauge({
    ...named('owner_ready', '1 for an owner whose Ready condition is True, and 0 for any other'),
    labelNames: ['kind', 'namespace', 'name'],
    collect() {
      this.reset();
      for (const { owner, ready } of controllers.flatMap(({ owners }) => [...owners.values()]))
        this.set({ kind: owner.kind, namespace: owner.namespace ?? '', name: owner.name }, Number(ready));
    },
  });
  new Gauge({
    ...named('orphaned_ledgers', 'Ledgers whose owner went without its finalizer'),
    collect() {
      this.set(controllers.reduce((sum, { orphans }) => sum + orphans, 0));
    },
  });
  const steps = new Counter({ ...named('steps_total', 'Steps, by how they ended'), labelNames: ['reason'] });
  const durations = new Histogram({
    ...named('step_duration_seconds', 'How long a step takes, its render included'),
    buckets: [0.01, 0.05, 0.25, 1, 5, 30, 120],
  });
  const changes = new Counter({
    ...named('changes_total', 'What steps did to members'),
    labelNames: ['action'],
  });
  const warnings = new Counter(named('warnings_total', 'Failed attempts to watch, or to hold the Lease'));
  const leader = new Gauge(named('leader', '1 in the replica that holds the Lease'));

  const observe = (seen: Seen, event: ControllerEvent): void => {
    switch (event.type) {
      case 'standby':
        seen.owners.clear();
        seen.orphans = 0;
        leader.set(0);
        break;
      case 'leading':
        leader.set(1);
        break;
      case 'warning':
        warnings.inc();
        break;
      case 'orphans':
        seen.orphans = event.orphans.length;
        break;
      case 'gone':
        seen.owners.delete(event.owner.uid);
        break;
      case 'step': {
        const { owner, outcome, durationMs } = event;
        const [ready] = outcome.conditions ?? [];
        seen.owners.set(owner.uid, { owner, ready: ready?.status === 'True' });
        steps.inc({ reason: ready?.reason ?? 'Skipped' });
        durations.observe(durationMs / 1000);
        for (const { action, wrote } of outcome.changes ?? [])
          changes.inc({ action: action === 'waiting' ? (wrote ?? action) : action });
      }
    }
  };
  return {
    follow() {
      const seen: Seen = { owners: new Map(), orphans: 0 };
      controllers.push(seen);
      return (event) => observe(seen, event);
    },
    async text() {
      // The author may collect Node's metrics too, and Prometheus refuses a metric that comes twice.
      for (const { name } of registry.getMetricsAsArray())
        if (authors.getSingleMetric(name)) registry.removeSingleMetric(name);
      return (await registry.metrics()) + (await authors.metrics());
    },
  };
}
