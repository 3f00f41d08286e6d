import type { Cluster } from '../cluster/cluster.js';
import type { Inventory } from '../cluster/inventory.js';
import type { AdoptOptions, DiffOptions, InventoryEvent, ReadOptions } from '../inventory/options.js';
import { IncompleteError, type Result } from '../inventory/result.js';
import { InputError, messageOf } from '../manifest/errors.js';
import { openCluster } from './connection.js';
import type { Format, ReadFlags, RunFlags } from './flags.js';
import { Approval, planOf } from './interactive.js';
import { formatData } from './print/data.js';
import { Progress } from './print/progress.js';
import { formatResult } from './print/result.js';
import { report, stderr, stdout } from './print/terminal.js';
import { abortOnSignal } from './signals.js';

type Options = DiffOptions & AdoptOptions;
type Verb = (inventory: Inventory, options: Options) => Promise<Result>;
type Formatter = (result: Result, output: Format) => string;

/** Runs a verb that writes. With `--interactive` it is called twice: for the plan, and after a yes. */
export async function run(name: string, flags: RunFlags, verb: Verb): Promise<Result> {
  const { cluster, guarded, namespace, where } = openCluster(flags);
  const id = { namespace, name };
  const progress = new Progress(stderr, `${namespace}/${name}`, where);
  const options = optionsOf(flags, progress);
  if (!flags.interactive || flags.dryRun)
    return printed(progress.during(verb(cluster.inventory(id), options)), flags).finally(progress.close);

  const plan = await planOf((onPlan) => {
    const onEvent = (event: InventoryEvent): void => {
      onPlan(event);
      if (event.type === 'warning') progress.show(event);
    };
    return progress.during(verb(cluster.inventory(id), { ...options, dryRun: true, onEvent }));
  });
  progress.nameCluster();
  const approval = await Approval.ask(plan, flags, options.signal);

  let objection: string | undefined;
  const onEvent = (event: InventoryEvent): void => {
    if (event.type === 'plan') objection ??= approval.objectionTo(event.changes);
    // That stops the run, and a plan comes before the first write.
    if (objection) throw new Error(objection);
    progress.show(event);
  };
  const running = verb(guarded(approval.beforeDelete).inventory(id), { ...options, onEvent });
  const checked = progress.during(running).catch((error: unknown) => {
    throw objection
      ? new IncompleteError({ inventory: id, ok: false, changes: [], error: objection })
      : error;
  });
  return printed(checked, flags);
}

/** Runs a verb that reports on each member, and writes nothing. */
export function inspect(name: string, flags: RunFlags, verb: Verb, format: Formatter): Promise<Result> {
  const { cluster, namespace } = openCluster(flags);
  const inventory = cluster.inventory({ namespace, name });
  const progress = new Progress(stderr, `${namespace}/${name}`);
  return printed(progress.during(verb(inventory, optionsOf(flags, progress))), flags, format);
}

function optionsOf(flags: RunFlags, progress: Progress): Options & { signal: AbortSignal } {
  const signal = abortOnSignal();
  signal.addEventListener('abort', () => progress.interrupted());
  return {
    ...flags,
    signal,
    timeoutMs: flags.timeout,
    absorbManagers: flags.absorbManager,
    lockTtlMs: flags.lockTtl,
    onEvent: (event) => progress.show(event),
  };
}

/** Prints the result, also that of an unfinished run. */
async function printed(
  running: Promise<Result>,
  { output }: RunFlags,
  format: Formatter = formatResult,
): Promise<Result> {
  const print = (result: Result): Result => {
    if (result.notice) report('notice', result.notice);
    stdout.write(format(result, output));
    return result;
  };
  return running.then(print, (error: unknown) => {
    if (error instanceof IncompleteError) print(error.result);
    throw error;
  });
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
