import { readFile, realpath, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { decodeText } from '../manifest/encoding.js';
import { InputError } from '../manifest/errors.js';
import { isJsonObject, type Manifest } from '../manifest/object.js';
import { causeOf } from '../messages/file-error.js';
import { RENDER_LIMITS, TRUSTED_LIMITS } from '../sandbox/limits.js';
import { inWorkspace, type Workspace } from '../sandbox/workspace.js';
import { readChart, type Chart } from './chart.js';
import { chartWithDependencies, type Download } from './dependencies.js';
import { jsonWithBigints } from './json.js';
import { secretValuesOf } from './lookups.js';
import { warnOfHelmRelease } from './old-release.js';
import type { ChartContext, ChartOptions, RenderedChart } from './options.js';
import { pullChart } from './pull.js';
import { renderRelease } from './release.js';
import { quotableForms } from '../messages/mask.js';
import type { ValuesLayer } from './template.js';

/** Renders a Helm chart for an operator's `render`. It needs `helm` on PATH, and makes no Helm release. */
export async function renderChart(context: ChartContext, options: ChartOptions): Promise<RenderedChart> {
  const {
    releaseName: name = context.name,
    namespace = context.namespace,
    lookup = true,
    confined,
  } = options;
  const values = await readValues(options);
  const setFlags = [
    ...(options.set ?? []).map((text) => `--set=${text}`),
    ...(options.setString ?? []).map((text) => `--set-string=${text}`),
  ];
  const bounds = {
    signal: context.signal,
    limits: confined ? RENDER_LIMITS : TRUSTED_LIMITS,
    trusted: !confined,
  };
  const rendered = await inWorkspace(bounds, async (workspace) => {
    const chart = await loadChart(options, workspace);
    const secretValues = quotableForms(options.sensitive);
    const ownValues = quotableForms(options.values);
    return renderRelease(
      context,
      { name, namespace, chart, values, setFlags, secretValues, ownValues, lookup },
      workspace,
    );
  });
  await warnOfHelmRelease(context, { namespace, name });

  const inSecrets = givenSecrets(
    [...values.map(({ text }) => text), ...setFlags].join('\n'),
    rendered.objects,
  );
  return { ...rendered, sensitive: [...rendered.sensitive, ...quotableForms(inSecrets)] };
}

const NAMED_AS_SECRET = /(?:password|token|secret|key|credentials?)["']?\s*[:=]\s*["']?([^\s"',}]+)/gi;

/**
 * Nothing says which of the given values are secret, except that the chart puts them into a Secret. A part of a
 * Secret's value, as in a URL, must be named like a secret too: the rest of a config file is none.
 */
function givenSecrets(given: string, objects: readonly Manifest[]): string[] {
  const stored = secretValuesOf(objects);
  const named = [...given.matchAll(NAMED_AS_SECRET)].map(([, value = '']) => value);
  return [
    ...stored.filter((value) => given.includes(value)),
    ...named.filter((part) => stored.some((value) => value.includes(part))),
  ];
}

async function readValues({ valuesFiles = [], values }: ChartOptions): Promise<ValuesLayer[]> {
  const layers: ValuesLayer[] = [];
  for (const label of valuesFiles) {
    const text = await (label === '-' ? buffer(process.stdin) : readFile(label))
      .then(decodeText)
      .catch((error: unknown) => {
        throw new InputError(`${label}: ${causeOf(error)}`);
      });
    layers.push({ label, text });
  }
  if (values === undefined || values === null) return layers;
  if (!isJsonObject(values)) throw new InputError("a chart's values must be an object");
  return [...layers, { label: 'values', text: jsonWithBigints(values) }];
}

async function loadChart(options: ChartOptions, workspace: Workspace): Promise<Chart> {
  const { chart, repo, version, plainHttp } = options;
  const local = repo ? undefined : await realpath(chart).catch(() => undefined);
  if (!local) {
    if (!repo && !/^\w[-\w.]*(:\/\/.+|\/[-\w.]+)$/.test(chart)) {
      throw new InputError(
        `the chart ${chart} does not exist. For a chart in a repository, give the repository's URL too`,
      );
    }
    // It is saved under the last part of its URL, which may be any name.
    const { archive } = await pullChart(options, workspace);
    const path = join(dirname(archive), 'chart.tgz');
    await rename(archive, path);
    return readChart(path, path, workspace);
  }
  if (version) throw new InputError(`the chart ${chart} is on disk, so it has no versions to choose from`);

  const download: Download = async ({ name, repository, version }) =>
    readFile((await pullChart({ chart: name, repo: repository, version, plainHttp }, workspace)).archive);
  return chartWithDependencies({ root: local, target: local, label: chart }, download, workspace);
}
