import { Gauge, Registry } from 'prom-client';
import type { ControllerEvent } from '../operator/index.js';

/** The one metric that the Bundle operator adds to those of `runOperator`. */
export function countBundles(): { registry: Registry; observe: (event: ControllerEvent) => void } {
  const registry = new Registry();
  const reasons = new Map<string | undefined, string>();
  new Gauge({
    name: 'kube_inventory_bundles',
    help: 'Bundles, by the reason of their Ready condition',
    labelNames: ['reason'],
    registers: [registry],
    collect() {
      this.reset();
      for (const reason of reasons.values()) this.inc({ reason });
    },
  });
  const observe = (event: ControllerEvent): void => {
    if (event.type === 'standby') reasons.clear();
    if (event.type === 'gone') reasons.delete(event.owner.uid);
    if (event.type === 'step')
      reasons.set(event.owner.uid, event.outcome.conditions?.[0]?.reason ?? 'Skipped');
  };
  return { registry, observe };
}
