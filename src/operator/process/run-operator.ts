import type { Cluster } from '../../cluster/cluster.js';
import { allowManyListeners } from '../../kube/signals.js';
import { runController } from '../controller/controller.js';
import type { ControllerEvent } from '../controller/options.js';
import { checkOperatorOptions, listenAddressOf, type OperatorOptions } from './options.js';

const STOP_SIGNALS = ['SIGTERM', 'SIGINT'];

/**
 * A whole operator: its controllers under one Lease, logs, probes and metrics. It resolves after SIGTERM, SIGINT or
 * `signal`, once the steps have ended and the Lease is released. It rejects only if a controller cannot start.
 */
export async function runOperator(cluster: Cluster, options: OperatorOptions): Promise<void> {
  checkOperatorOptions(options);
  const stopper = new AbortController();
  const stop = (): void => stopper.abort();
  // Only the first signal is caught, so a second ends the process.
  for (const name of STOP_SIGNALS) process.once(name, stop);
  options.signal?.addEventListener('abort', stop);
  try {
    if (!options.signal?.aborted) await runUntil(stopper, cluster, options);
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
    options.signal?.removeEventListener('abort', stop);
  }
}

async function runUntil(stopper: AbortController, cluster: Cluster, options: OperatorOptions): Promise<void> {
  const { name, namespace, controllers, listen } = options;
  const address = listen === undefined ? undefined : listenAddressOf(listen);
  // A program that never calls this loads neither pino nor prom-client.
  const { ControllerLog, jsonLogger } = await import('./logs.js');
  const { createMetrics } = await import('./metrics.js');
  const { serveEndpoints } = await import('./endpoints.js');

  const logger = options.logger ?? jsonLogger(options.logLevel);
  const metrics = createMetrics(options.registry);
  const starting = new Set(controllers);
  const isReady = (): boolean => starting.size === 0;
  const server = address && (await serveEndpoints(address, metrics.text, isReady));
  const signal = allowManyListeners(stopper.signal);
  const lease = { namespace, name, durationMs: options.leaseDurationMs };

  const run = async (controller: OperatorOptions['controllers'][number]): Promise<void> => {
    try {
      const [log, count] = [new ControllerLog(logger, controller.kind), metrics.follow()];
      const onEvent = (event: ControllerEvent): unknown => {
        // A standby is ready too, or a rolling update would wait for the leader that it is to replace.
        if (event.type === 'leading' || event.type === 'standby') starting.delete(controller);
        count(event);
        log.observe(event);
        return controller.onEvent?.(event);
      };
      await runController(cluster, { ...controller, signal, lease, onEvent });
    } finally {
      // One that cannot start stops the others.
      stopper.abort();
    }
  };
  try {
    const selector = controllers.flatMap((controller) => controller.selector ?? []).join(' ') || undefined;
    logger.info({ name, namespace, selector, listen: server?.address() }, 'starting');
    const running = controllers.map(run);
    await Promise.allSettled(running);
    await Promise.all(running);
    logger.info({}, 'stopped');
  } finally {
    server?.close().closeAllConnections();
  }
}
