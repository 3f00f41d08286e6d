import type { Cluster } from '../cluster/cluster.js';
import type { Inventory } from '../cluster/inventory.js';
import type { AdoptOptions, ApplyOptions, ReadOptions } from '../inventory/options.js';
import { IncompleteError, type Result } from '../inventory/result.js';
import { InputError, messageOf } from '../manifest/errors.js';
import { openCluster } from './connection.js';
import type { Format, ReadFlags, RunFlags } from './flags.js';
import { formatData } from './print/data.js';
import { Progress } from './print/progress.js';
import { formatResult } from './print/result.js';
import { report, stderr, stdout } from './print/terminal.js';
import { abortOnSignal } from './signals.js';

/** Runs a verb with progress, and prints its result, also that of an unfinished run. */
export async function run(
  name: string,
  flags: RunFlags,
  verb: (inventory: Inventory, options: ApplyOptions & AdoptOptions) => Promise<Result>,
  format: (result: Result, output: Format) => string = formatResult,
): Promise<Result> {
  const { cluster, namespace } = openCluster(flags);
  const inventory = cluster.inventory({ namespace, name });
  const progress = new Progress(stderr, `${namespace}/${name}`);
  const signal = abortOnSignal();
  signal.addEventListener('abort', () => progress.interrupted());
  const print = (result: Result): void => {
    if (result.notice) report('notice', result.notice);
    stdout.write(format(result, flags.output));
  };
  try {
    const result = await verb(inventory, {
      ...flags,
      signal,
      timeoutMs: flags.timeout,
      absorbManagers: flags.absorbManager,
      lockTtlMs: flags.lockTtl,
      onEvent: (event) => progress.show(event),
    }).finally(() => progress.stop());
    print(result);
    return result;
  } catch (error) {
    if (error instanceof IncompleteError) print(error.result);
    throw error;
  }
}

/** Runs a query. It holds no lock, so a signal may simply end the process. */
export async function read<T>(
  flags: ReadFlags,
  query: (cluster: Cluster, options: ReadOptions & { namespace: string }) => Promise<T>,
): Promise<T> {
  const { cluster, namespace } = openCluster(flags);
  try {
    return await query(cluster, { namespace, timeoutMs: flags.timeout, concurrency: flags.concurrency });
  } catch (error) {
    // An empty list in its place would tell a script that there is nothing.
    const failure = { ok: false, error: messageOf(error) };
    if (!(error instanceof InputError)) stdout.write(formatData(failure, flags.output) ?? '');
    throw error;
  }
}
