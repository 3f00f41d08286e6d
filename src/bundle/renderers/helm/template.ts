import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Manifest } from '../../../index.js';
import type { BundleContext, ChartCapabilities } from '../../context.js';
import { mebibytes } from '../../limits.js';
import { BoundedParser } from '../../parse/parser.js';
import { runProgram } from '../../program.js';
import { hideValuesIn } from '../../redact.js';
import { filesBelow, folderSize, type Workspace } from '../../workspace.js';
import type { Chart } from './chart.js';
import { helmErrorWithout } from './errors.js';
import { openHelmGateway } from './gateway.js';
import { lookedUpObjects, secretValuesOf, type LookedUp } from './lookups.js';
import type { ValuesLayer } from './values.js';

export interface ChartRelease {
  name: string;
  namespace: string;
  chart: Chart;
  values: ValuesLayer[];
  /** Values from Secrets, which no error may quote. */
  secretValues: string[];
  /** The Bundle's own values, which are left out of helm's errors. */
  ownValues: string[];
  /** Absent unless the Bundle allows `lookup`. */
  get?: BundleContext['get'];
}

export interface TemplatedChart {
  objects: Manifest[];
  /** Those of the objects that come from a `crds/` folder. */
  crds: Manifest[];
  lookedUp: LookedUp[];
}

/** Runs `helm template` against a cluster with these capabilities. */
export async function templateChart(
  { name, namespace, chart, values, secretValues, ownValues, get }: ChartRelease,
  capabilities: ChartCapabilities,
  workspace: Workspace,
): Promise<TemplatedChart> {
  const { outputBytes } = workspace.limits;
  const folder = await mkdtemp(join(workspace.home, 'helm-'));
  const valuesFile = (index: number): string => join(folder, `values-${index}.yaml`);
  const [kubeconfig, written] = [join(folder, 'kubeconfig'), join(folder, 'written')];
  // One level down, because some versions of helm accept a chart that is named "..".
  const output = join(written, 'output');
  await mkdir(output, { recursive: true });
  for (const [index, { text }] of values.entries()) await writeFile(valuesFile(index), text);

  const flags = [
    `--namespace=${namespace}`,
    ...values.map((_, index) => `--values=${valuesFile(index)}`),
    '--include-crds',
    '--skip-tests',
    // helm follows a $ref in values.schema.json to any URL or file.
    '--skip-schema-validation',
    `--kubeconfig=${kubeconfig}`,
    '--dry-run=server',
    // Helm 3 needs this too before it asks the server for capabilities, and Helm 4 refuses the pair.
    ...((await isHelm3(workspace)) ? ['--validate'] : []),
    // helm checks what it prints against the server, and would refuse a kind whose CRD is yet to come.
    // It does not check what it writes to files.
    `--output-dir=${output}`,
    '--disable-openapi-validation',
  ];
  const gateway = await openHelmGateway(capabilities, get);
  const secrets = (): string[] => [...secretValues, ...secretValuesOf(lookedUpObjects(gateway.found))];
  const redact = (stderr: string): string => {
    const named = values.reduce(
      (text, { label }, index) => text.replaceAll(valuesFile(index), () => label),
      stderr,
    );
    return helmErrorWithout([...secrets(), ...ownValues], named.replaceAll(folder, ''), chart.text);
  };
  const checkSize = async (): Promise<string | undefined> =>
    (await folderSize(written)) > outputBytes ? `printed more than ${mebibytes(outputBytes)}` : undefined;
  try {
    await writeFile(kubeconfig, kubeconfigFor(gateway.url), { mode: 0o600 });
    await runProgram(
      { command: ['helm', 'template', ...flags, '--', name, chart.path], redact, checkSize },
      workspace,
    );
  } catch (error) {
    workspace.signal.throwIfAborted();
    throw gateway.failure ? hideValuesIn(gateway.failure, secrets()) : error;
  } finally {
    gateway.close();
  }

  const parser = new BoundedParser(workspace);
  const files: { path: string; objects: Manifest[] }[] = [];
  try {
    for (const file of await filesBelow(written)) {
      const path = relative(output, file);
      files.push({ path, objects: await parser.manifests(await readFile(file, 'utf8'), `rendered ${path}`) });
    }
  } catch (error) {
    throw hideValuesIn(error, secrets());
  }
  return {
    objects: files.flatMap(({ objects }) => objects),
    crds: files.flatMap(({ path, objects }) => (path.includes('/templates/') ? [] : objects)),
    lookedUp: lookedUpObjects(gateway.found),
  };
}

async function isHelm3(workspace: Workspace): Promise<boolean> {
  return (await runProgram({ command: ['helm', 'version', '--short'] }, workspace)).startsWith('v3.');
}

function kubeconfigFor(server: string): string {
  return JSON.stringify({
    clusters: [{ name: 'gateway', cluster: { server } }],
    contexts: [{ name: 'gateway', context: { cluster: 'gateway' } }],
    'current-context': 'gateway',
  });
}
