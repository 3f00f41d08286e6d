import { connectionOf } from '../cluster/connection.js';
import type { ChartContext } from '../helm/options.js';
import { renderChart } from '../helm/render-chart.js';
import type { ApplyOptions } from '../inventory/options.js';
import { nextRollout } from '../inventory/plan/phase.js';
import type { Result } from '../inventory/result.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { checkedId, type InventoryId } from '../ledger/format.js';
import { readLedger } from '../ledger/store.js';
import { messageOf } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { textAt, type Manifest } from '../manifest/object.js';
import { readSource, type SourceApi, type SourceQuery } from '../operator/reconcile/step/sources.js';
import { getPath } from '../operator/reconcile/user/api-get.js';
import type { ChartFlags } from './chart-flags.js';
import { chartKeyRef, newChartKey, readChartKey, saveChartKey } from '../ledger/chart-key.js';
import { openCluster } from './connection.js';
import type { RunFlags } from './flags.js';
import { report } from './print/terminal.js';
import { abortOnSignal } from './signals.js';
import { checkDefaultRelease, splitInputs, withRelease } from './chart-release.js';

const DEFAULT_TIMEOUT_MS = 5 * 60_000;
const UNCOMPARED =
  "so this run cannot tell whether the chart's inputs have changed, and takes its random values for changes";

type Flags = RunFlags & ChartFlags & { readOnly?: boolean };

export interface CommandChart {
  objects: Manifest[];
  /** Calls a verb with the options that belong to these objects. */
  use(options: ApplyOptions, verb: (options: ApplyOptions) => Promise<Result>): Promise<Result>;
}

/** Renders `--chart` for an inventory. It writes nothing. */
export async function renderForCommand(name: string, chart: string, flags: Flags): Promise<CommandChart> {
  const { cluster, namespace } = openCluster(flags);
  const id = checkedId({ namespace, name });
  const connection = connectionOf(cluster);
  const signal = AbortSignal.any([abortOnSignal(), AbortSignal.timeout(flags.timeout ?? DEFAULT_TIMEOUT_MS)]);
  const client = connection.client.with({ signal });

  const { discovery } = connection;
  const api = { client, discovery, catalog: () => discovery.catalog(client) };

  const ledger = await readLedger(client, id);
  if (flags.releaseName === undefined) await checkDefaultRelease(api, ledger, name);
  const stored = await readChartKey(client, id, ledger).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    return 'forbidden' as const;
  });
  const { inputs } = splitInputs(ledger);
  if (stored === 'forbidden')
    report('warning', `${describe(chartKeyRef(id))} may not be read, ${UNCOMPARED}`);
  else if (!stored && inputs !== undefined)
    report('warning', `${describe(chartKeyRef(id))} is missing, ${UNCOMPARED}`);
  const key = stored instanceof Buffer ? stored : newChartKey();

  const context: ChartContext = {
    ...id,
    ...clusterView(api, id, flags),
    signal,
    inventory: {
      ...id,
      nextRollout: nextRollout(ledger),
      inputs,
      adopts: Boolean(flags.adopt) || Boolean(flags.takeOver),
    },
    seed: () => Promise.resolve(key),
    event: ({ message }) => report('warning', message),
  };
  const { repo, chartVersion: version, plainHttp, releaseName, values: valuesFiles, set, setString } = flags;
  const rendered = await renderChart(context, {
    chart,
    repo,
    version,
    plainHttp,
    releaseName,
    valuesFiles,
    set,
    setString,
  });
  const { objects, sensitive } = rendered;
  const newInputs = withRelease(rendered.inputs, releaseName ?? name);
  return {
    objects,
    use: (given, verb) => {
      const options = { ...given, sensitive, inputs: stored === 'forbidden' ? undefined : newInputs };
      return (stored ?? options.dryRun)
        ? verb(options)
        : savingKey(connection.client, id, key, newInputs, options, verb);
    },
  };
}

function clusterView(
  api: SourceApi,
  id: InventoryId,
  { readOnly }: Flags,
): Pick<ChartContext, 'read' | 'get' | 'capabilities'> {
  const ask = async <T>(query: SourceQuery): Promise<T> => {
    const source = await readSource(api, query, 'whole');
    if ('error' in source) throw source.error;
    return source.value as T;
  };
  const named = new Set<string>();
  return {
    read: ({ apiVersion, kind, namespace = id.namespace, name }) =>
      ask({ verb: 'read', apiVersion, kind, namespace, name }),
    capabilities: () => ask({ verb: 'capabilities' }),
    get: async (path) => {
      const answer = await getPath(api.client, path);
      if (!readOnly || answer.status !== 403) return answer;
      if (!named.has(path) && !path.includes('?'))
        report('warning', `the chart's lookup finds nothing: ${textAt(answer.body, 'message') ?? path}`);
      named.add(path);
      return { ...answer, status: 404 };
    },
  };
}

/** Stores a new key as soon as the run has written the ledger: a refused run leaves none, and one that is killed later has it. */
async function savingKey(
  client: Client,
  id: InventoryId,
  key: Buffer,
  inputs: string,
  options: ApplyOptions,
  verb: (options: ApplyOptions) => Promise<Result>,
): Promise<Result> {
  const save = (): Promise<boolean> =>
    saveChartKey(client.with({ signal: AbortSignal.timeout(10_000) }), id, key, inputs);
  let planned = false;
  let early: Promise<boolean> | undefined;
  try {
    return await verb({
      ...options,
      onEvent: (event) => {
        options.onEvent?.(event);
        planned ||= event.type === 'plan';
        const hasWritten =
          event.type === 'waiting' || (event.type === 'change' && event.change.action !== 'unchanged');
        if (planned && hasWritten) early ??= save().catch(() => false);
      },
    });
  } finally {
    if (!(await early)) {
      await save().catch((error: unknown) =>
        report(
          'warning',
          `the next apply takes the chart's random values for changes, since its key could not be stored: ${messageOf(error)}`,
        ),
      );
    }
  }
}
