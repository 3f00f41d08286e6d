import { InvalidArgumentError, Option, type Command } from 'commander';
import type { ListenAddress } from '../../operator/process/options.js';
import { count, duration, examples, type ClusterFlags } from '../flags.js';
import { abortOnSignal } from '../signals.js';

interface OperatorFlags extends ClusterFlags {
  listen?: ListenAddress;
  selector?: string;
  concurrency?: number;
  timeout?: number;
  lockTtl?: number;
  leaseTtl?: number;
  logLevel: string;
}

function address(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (Number(port) <= 65535) return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new InvalidArgumentError('Give HOST:PORT, or :PORT for every interface.');
}

export function registerOperator(program: Command): void {
  const levels = ['debug', 'info', 'warn', 'error'];
  program
    .command('operator')
    .description('Run the Bundle operator, with its ledgers and its Lease in the namespace')
    .option('--listen <host:port>', 'serve /healthz, /readyz and /metrics', address)
    .option('-l, --selector <labels>', 'handle only these Bundles, under a Lease of their own')
    .option('--concurrency <count>', 'Bundles at a time (default: 8)', count)
    .option('--timeout <time>', 'for one step of one Bundle (default: 5m)', duration)
    .option('--lease-ttl <time>', 'how long a killed leader holds up the next (default: 15s)', duration)
    .option('--lock-ttl <time>', "how long a killed step's lock holds up the next (default: 15s)", duration)
    .addOption(new Option('--log-level <level>', 'what to log').choices(levels).default('info'))
    .addHelpText(
      'after',
      examples({
        'Handle every Bundle': 'inventory operator -n kube-inventory --listen :8080',
        'Handle one share of them': 'inventory operator -n kube-inventory --selector shard=a',
      }),
    )
    .action(async (_flags: unknown, command: Command) => {
      const flags = command.optsWithGlobals<OperatorFlags>();
      const signal = abortOnSignal();
      const { openCluster } = await import('../work.js');
      const { runBundleOperator } = await import('../../bundle/operator.js');
      const { cluster, namespace } = openCluster(flags);
      const { timeout: timeoutMs, lockTtl: lockTtlMs, leaseTtl: leaseTtlMs } = flags;
      await runBundleOperator(cluster, { ...flags, namespace, signal, timeoutMs, lockTtlMs, leaseTtlMs });
    });
}
