import { createHash } from 'node:crypto';
import type { Cluster } from '../index.js';
import { runController } from '../operator/index.js';
import { serveEndpoints, type Address } from './endpoints.js';
import { Logs } from './logs.js';
import { createMetrics } from './metrics.js';
import { bundleReconciler } from './reconciler.js';

export interface OperatorOptions {
  /** For the ledgers and the Lease. */
  namespace: string;
  signal: AbortSignal;
  logLevel: string;
  listen?: Address;
  selector?: string;
  concurrency?: number;
  timeoutMs?: number;
  lockTtlMs?: number;
  leaseTtlMs?: number;
}

export async function runOperator(cluster: Cluster, options: OperatorOptions): Promise<void> {
  const { namespace, signal, listen, selector, concurrency, timeoutMs } = options;
  const reconcile = bundleReconciler(cluster, namespace, options.lockTtlMs);
  const logs = new Logs(options.logLevel);
  const metrics = createMetrics();
  let ready = false;
  const server = listen && (await serveEndpoints(listen, metrics.registry, () => ready));
  logs.info('starting', { namespace, selector, listen: server?.address() });
  try {
    await runController(cluster, {
      apiVersion: 'kube-inventory.dev/v1alpha1',
      kind: 'Bundle',
      reconcile,
      signal,
      selector,
      concurrency,
      timeoutMs,
      lease: { namespace, name: leaseName(selector), durationMs: options.leaseTtlMs },
      onEvent: (event) => {
        // A standby is ready too, or a rolling update would wait for the leader that it is to replace.
        ready ||= event.type === 'leading' || event.type === 'standby';
        logs.observe(event);
        metrics.observe(event);
      },
    });
    logs.info('stopped');
  } finally {
    server?.close().closeAllConnections();
  }
}

function leaseName(selector: string | undefined): string {
  const suffix = selector ? `-${createHash('sha256').update(selector).digest('hex').slice(0, 10)}` : '';
  return `kube-inventory${suffix}`;
}
