import { createHash } from 'node:crypto';
import type { Cluster } from '../index.js';
import { runController } from '../operator/index.js';
import { serveEndpoints, type ListenAddress } from './endpoints.js';
import { OperatorLog } from './logs.js';
import { createMetrics } from './metrics.js';
import { bundleReconciler } from './reconciler.js';
import { BundleRenderer } from './render.js';

export interface OperatorOptions {
  /** For the ledgers and the Lease. */
  namespace: string;
  signal: AbortSignal;
  logLevel: string;
  listen?: ListenAddress;
  selector?: string;
  concurrency?: number;
  timeoutMs?: number;
  lockTtlMs?: number;
  leaseTtlMs?: number;
}

export async function runOperator(cluster: Cluster, options: OperatorOptions): Promise<void> {
  const { namespace, signal, listen, selector, concurrency, timeoutMs, lockTtlMs } = options;
  const renderer = new BundleRenderer();
  const reconcile = bundleReconciler(cluster, renderer, { ledgerNamespace: namespace, lockTtlMs });
  const logs = new OperatorLog(options.logLevel);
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
        if (event.type === 'gone' && event.owner.uid) renderer.forget(event.owner.uid);
        logs.observe(event);
        metrics.observe(event);
      },
    });
    logs.info('stopped');
  } finally {
    renderer.close();
    server?.close().closeAllConnections();
  }
}

function leaseName(selector: string | undefined): string {
  const suffix = selector ? `-${createHash('sha256').update(selector).digest('hex').slice(0, 10)}` : '';
  return `kube-inventory${suffix}`;
}
