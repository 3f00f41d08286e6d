import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import type { Manifest } from '../manifest/object.js';
import { mebibytes } from '../sandbox/limits.js';
import { BoundedParser } from '../sandbox/parse/parser.js';
import { runProgram } from '../sandbox/program.js';
import { hideValuesIn } from '../sandbox/redact.js';
import { filesBelow, folderSize, type Workspace } from '../sandbox/workspace.js';
import type { ChartCapabilities } from './capabilities.js';
import type { Chart } from './chart.js';
import { helmErrorWithout } from './errors.js';
import { openHelmGateway } from './gateway.js';
import { lookedUpObjects, secretValuesOf, type LookedUp } from './lookups.js';
import { releaseObjects, type RenderedFile } from './objects.js';

/** One `--values` file. A later one overrides an earlier one. */
export interface ValuesLayer {
  /** Names it in messages. */
  label: string;
  text: string;
  secret?: boolean;
}

export interface ChartRelease {
  name: string;
  namespace: string;
  chart: Chart;
  values: ValuesLayer[];
  /** Each is a whole `--set=…` or `--set-string=…`. */
  setFlags: string[];
  /** Values from Secrets, which no error may quote. */
  secretValues: string[];
  /** The other values that were given inline, which are left out of an untrusted chart's errors. */
  ownValues: string[];
}

/** What a chart is told about the cluster and about itself. */
export interface ChartView {
  capabilities: ChartCapabilities;
  isUpgrade: boolean;
  /** Answers `lookup`, with undefined if nothing is at that path. Without it, no lookup finds anything. */
  get?: (path: string) => Promise<unknown>;
}

export interface TemplatedChart {
  objects: Manifest[];
  /** Those of the objects that come from a `crds/` folder. */
  crds: Manifest[];
  calledLookup: boolean;
  lookedUp: LookedUp[];
}

/** Runs `helm template`. */
export async function templateChart(
  { name, namespace, chart, values, setFlags, secretValues, ownValues }: ChartRelease,
  { capabilities, isUpgrade, get }: ChartView,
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
    ...setFlags,
    ...(isUpgrade ? ['--is-upgrade'] : []),
    '--include-crds',
    // helm follows a $ref in values.schema.json to any URL or file.
    ...(workspace.trusted ? [] : ['--skip-schema-validation']),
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
    const said = named.replaceAll(folder, '');
    if (workspace.trusted && secrets().length === 0) return said.replace(/^(Error: |Use --debug.*)/gm, '');
    return helmErrorWithout([...secrets(), ...ownValues], said, chart.text);
  };
  const checkSize = async (): Promise<string | undefined> =>
    (await folderSize(written)) > outputBytes ? `printed more than ${mebibytes(outputBytes)}` : undefined;
  try {
    await writeFile(kubeconfig, kubeconfigFor(gateway.url), { mode: 0o600 });
    await runProgram(
      {
        command: ['helm', 'template', ...flags, '--', name, chart.path],
        env: gatewayOnly(folder),
        redact,
        checkSize,
      },
      workspace,
    );
  } catch (error) {
    workspace.signal.throwIfAborted();
    throw gateway.failure ? hideValuesIn(gateway.failure, secrets()) : error;
  } finally {
    gateway.close();
  }

  const parser = new BoundedParser(workspace);
  const files: RenderedFile[] = [];
  try {
    for (const file of await filesBelow(written)) {
      const path = relative(output, file).replaceAll(sep, '/');
      files.push({ path, objects: await parser.manifests(await readFile(file, 'utf8'), `rendered ${path}`) });
    }
  } catch (error) {
    throw hideValuesIn(error, secrets());
  }
  return {
    ...releaseObjects(files),
    calledLookup: gateway.asked,
    lookedUp: lookedUpObjects(gateway.found),
  };
}

async function isHelm3(workspace: Workspace): Promise<boolean> {
  return (await runProgram({ command: ['helm', 'version', '--short'] }, workspace)).startsWith('v3.');
}

/** The caller's own settings could send helm past the gateway, to a cluster that the objects are not for. */
function gatewayOnly(folder: string): Record<string, string | undefined> {
  const overrides = Object.keys(process.env).filter((name) => /^HELM_(KUBE|DRIVER)/.test(name));
  return {
    ...Object.fromEntries(overrides.map((name) => [name, undefined])),
    KUBECACHEDIR: join(folder, 'cache'),
  };
}

function kubeconfigFor(server: string): string {
  return JSON.stringify({
    clusters: [{ name: 'gateway', cluster: { server } }],
    contexts: [{ name: 'gateway', context: { cluster: 'gateway' } }],
    'current-context': 'gateway',
  });
}
