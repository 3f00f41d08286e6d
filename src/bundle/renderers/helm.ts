import { readdir, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError, type Manifest } from '../../index.js';
import { run } from '../sources/program.js';
import type { Tree, Workspace } from '../sources/workspace.js';
import type { Bundle, HelmOptions } from '../spec.js';
import { Budget } from './budget.js';
import { withoutQuotations } from './redact.js';

/** Values shorter than this are words and numbers that any message may contain. */
const SHORTEST_SECRET = 4;

export async function renderHelm(
  tree: Tree,
  { values = {}, releaseName, kubeVersion, apiVersions = [] }: HelmOptions,
  { name, namespace }: Bundle['metadata'],
  workspace: Workspace,
): Promise<Manifest[]> {
  const chart = await findChart(tree);
  const valuesFile = join(workspace.home, 'values.json');
  const hidden: string[] = [];
  const json = JSON.stringify(values, (_, value: unknown) => {
    if (typeof value === 'string' && value.length >= SHORTEST_SECRET) {
      hidden.push(value, Buffer.from(value).toString('base64'));
    }
    // helm reads every number as a float.
    return typeof value === 'bigint' ? Number(value) : value;
  });
  await writeFile(valuesFile, json);
  hidden.sort((a, b) => b.length - a.length);

  const flags = [
    `--namespace=${namespace}`,
    `--values=${valuesFile}`,
    '--include-crds',
    '--skip-tests',
    // helm follows a $ref in values.schema.json to any URL or file.
    '--skip-schema-validation',
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
  ];
  const output = await run(
    {
      command: ['helm', 'template', ...flags, '--', releaseName ?? name, chart],
      redact: (stderr) =>
        withoutQuotations(hidden.reduce((text, value) => text.replaceAll(value, '***'), stderr)),
    },
    workspace,
  );
  return new Budget(workspace.limits).parse(output, 'helm output').filter(isWantedWhileInstalled);
}

/** A chart's folder, its archive, or a folder that holds one archive. */
async function findChart({ target, label }: Tree): Promise<string> {
  if ((await stat(target)).isDirectory()) {
    const names = await readdir(target);
    if (names.includes('Chart.yaml')) return target;
    const [archive, another] = names.filter((name) => name.endsWith('.tgz'));
    if (archive && !another) return join(target, archive);
  } else if (target.endsWith('.tgz')) {
    return target;
  }
  throw new InputError(`helm needs a Chart.yaml or one .tgz chart, and ${label} has neither`);
}

/** Applied as a member, a pre-delete hook would tear down what was just installed. */
function isWantedWhileInstalled({ metadata }: Manifest): boolean {
  const hook = metadata.annotations?.['helm.sh/hook'];
  return hook === undefined || /install|upgrade/i.test(hook);
}
