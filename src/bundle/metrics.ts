import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { ControllerEvent } from '../operator/index.js';

/** No label names a Bundle, so the number of series does not grow with them. */
export function createMetrics(): { registry: Registry; observe: (event: ControllerEvent) => void } {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
    name: `kube_inventory_${name}`,
    help,
    registers: [registry],
  });

  const reasons = new Map<string | undefined, string>();
  const labelNames = ['reason'];
  new Gauge({
    ...named('bundles', 'Bundles, by the reason of their Ready condition'),
    labelNames,
    collect() {
      this.reset();
      for (const reason of reasons.values()) this.inc({ reason });
    },
  });
  const steps = new Counter({ ...named('steps_total', 'Steps, by how they ended'), labelNames });
  const durations = new Histogram({
    ...named('step_duration_seconds', 'How long a step takes, its render included'),
    buckets: [0.01, 0.05, 0.25, 1, 5, 30, 120],
  });
  const changes = new Counter({
    ...named('changes_total', 'What steps did to members'),
    labelNames: ['action'],
  });
  const warnings = new Counter(named('warnings_total', 'Failed attempts to watch, or to hold the Lease'));
  const orphans = new Gauge(named('orphaned_ledgers', 'Ledgers whose Bundle went without its finalizer'));
  const leader = new Gauge(named('leader', '1 in the replica that holds the Lease'));

  const observe = (event: ControllerEvent): void => {
    switch (event.type) {
      case 'standby':
        reasons.clear();
        orphans.set(0);
        leader.set(0);
        break;
      case 'leading':
        leader.set(1);
        break;
      case 'warning':
        warnings.inc();
        break;
      case 'orphans':
        orphans.set(event.orphans.length);
        break;
      case 'gone':
        reasons.delete(event.owner.uid);
        break;
      case 'step': {
        const reason = event.outcome.conditions?.[0]?.reason ?? 'Skipped';
        reasons.set(event.owner.uid, reason);
        steps.inc({ reason });
        durations.observe(event.durationMs / 1000);
        for (const { action } of event.outcome.changes ?? []) changes.inc({ action });
      }
    }
  };
  return { registry, observe };
}
