import { mkdtemp, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../manifest/errors.js';
import { mebibytes } from '../sandbox/limits.js';
import { runProgram, type Invocation } from '../sandbox/program.js';
import { folderSize, type Workspace } from '../sandbox/workspace.js';
import type { ChartOptions } from './options.js';

export type RemoteChart = Pick<ChartOptions, 'chart' | 'repo' | 'version' | 'plainHttp'>;

export interface PulledChart {
  archive: string;
  /** Of the manifest, for a chart from a registry. */
  digest?: string;
}

/** Downloads a chart with the helm settings and logins that the workspace has. */
export async function pullChart(
  { chart, repo, version, plainHttp }: RemoteChart,
  workspace: Workspace,
): Promise<PulledChart> {
  const flags = [...(version ? [`--version=${version}`] : []), ...(plainHttp ? ['--plain-http'] : [])];
  if (!repo) return helmPull(chart, flags, workspace);
  if (repo.startsWith('oci://')) return helmPull(`${withoutSlash(repo)}/${chart}`, flags, workspace);
  // `--repo` ignores the login and the CA that `helm repo add` has stored for that URL.
  const name = await addedRepository(repo, workspace);
  if (!name) return helmPull(chart, [...flags, `--repo=${repo}`], workspace);
  await runProgram({ command: ['helm', 'repo', 'update', '--', name], label: 'helm repo update' }, workspace);
  return helmPull(`${name}/${chart}`, flags, workspace);
}

export async function helmPull(
  reference: string,
  flags: readonly string[],
  workspace: Workspace,
  options: Pick<Invocation, 'env' | 'redact'> = {},
): Promise<PulledChart> {
  const { checkoutBytes } = workspace.limits;
  const folder = await mkdtemp(join(workspace.home, 'pull-'));
  const printed = await runProgram(
    {
      command: ['helm', 'pull', ...flags, `--destination=${folder}`, '--', reference],
      withStderr: true,
      checkSize: async () =>
        (await folderSize(folder)) > checkoutBytes
          ? `downloaded more than ${mebibytes(checkoutBytes)}`
          : undefined,
      ...options,
    },
    workspace,
  );
  const [name] = await readdir(folder);
  if (!name) throw new InputError('helm pull saved no chart');
  return { archive: join(folder, name), digest: /^Digest: (sha256:[\da-f]{64})$/m.exec(printed)?.[1] };
}

export const withoutSlash = (url: string): string => url.replace(/\/+$/, '');

/** The name of a repository that helm knows. A dependency may give it as `@NAME` or `alias:NAME`. */
async function addedRepository(repo: string, workspace: Workspace): Promise<string | undefined> {
  const alias = /^(?:@|alias:)(.+)/.exec(repo)?.[1];
  if (alias) return alias;
  // Helm 3 fails if it knows none.
  const listed = await runProgram({ command: ['helm', 'repo', 'list', '--output=json'] }, workspace).catch(
    () => '[]',
  );
  const added = JSON.parse(listed) as { name: string; url: string }[];
  return added.find(({ url }) => withoutSlash(url) === withoutSlash(repo))?.name;
}
