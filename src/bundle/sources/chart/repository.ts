import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { helmPull, type PulledChart } from '../../../helm/pull.js';
import { InputError } from '../../../index.js';
import { mebibytes } from '../../../sandbox/limits.js';
import { runProgram } from '../../../sandbox/program.js';
import { folderSize, type Workspace } from '../../../sandbox/workspace.js';
import { helmAccess, REPO_NAME, type ChartAddress } from './access.js';

/** A chart repository whose index helm has just downloaded. helm parses it, in a process of its own. */
export interface Repository {
  index: Buffer;
  /** The highest version in the address's range. */
  findVersion(): Promise<string>;
  pull(version: string): Promise<PulledChart>;
}

export async function openRepository(address: ChartAddress, workspace: Workspace): Promise<Repository> {
  const { repository, name, version: range } = address;
  const access = await helmAccess(address, workspace);
  const indexes = join(workspace.home, 'indexes');
  await mkdir(indexes);
  const { checkoutBytes } = workspace.limits;
  await runProgram(
    {
      command: ['helm', 'repo', 'update'],
      label: 'helm repo update',
      ...access,
      // Helm 3 exits with 0 all the same.
      failureIn: (stdout) => /chart repository \(.*\):\s*(.+)/.exec(stdout)?.[1],
      checkSize: async () =>
        (await folderSize(indexes)) > checkoutBytes
          ? `downloaded more than ${mebibytes(checkoutBytes)}`
          : undefined,
    },
    workspace,
  );

  async function findVersion(): Promise<string> {
    const reference = `${REPO_NAME}/${name}`;
    const flags = ['--output=json', ...(range ? [`--version=${range}`] : [])];
    const command = ['helm', 'search', 'repo', ...flags, '--', reference] as const;
    const found = JSON.parse(await runProgram({ command: [...command], ...access }, workspace)) as Record<
      string,
      string
    >[];
    const version = found.find((chart) => chart.name === reference)?.version;
    if (version) return version;
    throw new InputError(`${repository} has no chart ${name}${range && ` of version ${range}`}`);
  }

  return {
    index: await readFile(join(indexes, `${REPO_NAME}-index.yaml`)),
    findVersion,
    pull: (version) => helmPull(`${REPO_NAME}/${name}`, [`--version=${version}`], workspace, access),
  };
}
