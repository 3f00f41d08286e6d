import { createHash } from 'node:crypto';
import type { Cluster } from '../index.js';
import { runOperator, type OperatorOptions } from '../operator/index.js';
import { countBundles } from './metrics.js';
import { bundleReconciler } from './reconciler.js';
import { BundleRenderer } from './render.js';

/** `namespace` is for the ledgers too. */
export interface BundleOperatorOptions extends Pick<OperatorOptions, 'namespace' | 'signal' | 'listen'> {
  logLevel: string;
  selector?: string;
  concurrency?: number;
  timeoutMs?: number;
  lockTtlMs?: number;
  leaseTtlMs?: number;
}

export async function runBundleOperator(cluster: Cluster, options: BundleOperatorOptions): Promise<void> {
  const { namespace, signal, listen, selector, concurrency, timeoutMs, lockTtlMs } = options;
  const renderer = new BundleRenderer();
  const { registry, observe } = countBundles();
  try {
    await runOperator(cluster, {
      name: leaseName(selector),
      namespace,
      signal,
      listen,
      registry,
      logLevel: options.logLevel as OperatorOptions['logLevel'],
      leaseDurationMs: options.leaseTtlMs,
      controllers: [
        {
          apiVersion: 'kube-inventory.dev/v1alpha1',
          kind: 'Bundle',
          reconcile: bundleReconciler(cluster, renderer, { ledgerNamespace: namespace, lockTtlMs }),
          selector,
          concurrency,
          timeoutMs,
          onEvent: (event) => {
            if (event.type === 'gone' && event.owner.uid) renderer.forget(event.owner.uid);
            observe(event);
          },
        },
      ],
    });
  } finally {
    renderer.close();
  }
}

function leaseName(selector: string | undefined): string {
  const suffix = selector ? `-${createHash('sha256').update(selector).digest('hex').slice(0, 10)}` : '';
  return `kube-inventory${suffix}`;
}
