// `helm dependency build` would write into the source, follow a file:// to any folder, and need each
// repository to be added first. So each missing dependency is pulled on its own, into a copy of the chart.
import { cp, mkdir, mkdtemp, readdir, readFile, realpath, stat, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { InputError } from '../manifest/errors.js';
import { textAt, valueAt } from '../manifest/object.js';
import { BoundedParser } from '../sandbox/parse/parser.js';
import { isInside, type Checkout, type Workspace } from '../sandbox/workspace.js';
import { fileInArchive, findChart, readChart, type Chart } from './chart.js';

const MOST_DEPENDENCIES = 100;

export interface ChartDependency {
  name: string;
  repository: string;
  /** A version or a range. */
  version: string;
}

/** Gives the archive of a dependency that is in a repository or a registry. */
export type Download = (dependency: ChartDependency) => Promise<Buffer>;

/** The checkout's chart if it has all its dependencies, and otherwise a copy which has. */
export async function chartWithDependencies(
  checkout: Checkout,
  download: Download,
  workspace: Workspace,
): Promise<Chart> {
  const { root } = checkout;
  let added = 0;

  async function complete(chart: string): Promise<string> {
    const missing = (await stat(chart)).isDirectory() ? await missingFrom(chart, workspace) : [];
    if (missing.length === 0) return chart;
    const copy = await copyOf(chart, await mkdtemp(join(workspace.home, 'chart-')));
    await mkdir(join(copy, 'charts'), { recursive: true });
    for (const [index, dependency] of missing.entries()) {
      if (++added > MOST_DEPENDENCIES) {
        throw new InputError(
          `the chart lacks more than ${MOST_DEPENDENCIES} dependencies, or depends on itself`,
        );
      }
      const place = join(copy, 'charts', `dependency-${index}`);
      try {
        if (dependency.repository.startsWith('file://'))
          await copyOf(await complete(await locate(chart, dependency)), place);
        else await writeFile(`${place}.tgz`, await download(dependency));
      } catch (error) {
        if (error instanceof InputError)
          error.message = `dependency ${JSON.stringify(dependency.name)}: ${error.message}`;
        throw error;
      }
    }
    return copy;
  }

  async function copyOf(chart: string, place: string): Promise<string> {
    // Reading it checks its symlinks, which the copy follows.
    await readChart(chart, root, workspace);
    await cp(chart, place, {
      recursive: true,
      dereference: true,
      filter: (file) => file !== join(chart, '.git'),
    });
    return place;
  }

  async function locate(chart: string, { repository }: ChartDependency): Promise<string> {
    const named = resolve(chart, repository.slice('file://'.length));
    const allowed = (path: string): boolean => !!workspace.trusted || isInside(root, path);
    const real = allowed(named) ? await realpath(named).catch(() => '') : '';
    if (real && allowed(real) && (await stat(real)).isDirectory()) return real;
    throw new InputError(
      `${JSON.stringify(repository)} is not a folder${workspace.trusted ? '' : ' in the source'}`,
    );
  }

  const found = await findChart(checkout);
  const path = await complete(found);
  return readChart(path, path === found ? root : path, workspace);
}

/** What helm would refuse, such as a Chart.yaml that is no YAML, is passed over: helm says it better. */
async function missingFrom(chart: string, workspace: Workspace): Promise<ChartDependency[]> {
  const parser = new BoundedParser(workspace);
  const parse = async (content: Buffer | undefined): Promise<unknown> =>
    (await parser.documents(content?.toString() ?? '', 'Chart.yaml', 'text').catch(() => []))[0];
  const read = async (...path: string[]): Promise<unknown> =>
    parse(await readFile(join(chart, ...path)).catch(() => undefined));
  // Charts of API version v1 list them in a file of their own.
  const listedIn = async (file: string, oldFile: string): Promise<ChartDependency[]> =>
    [valueAt(await read(file), 'dependencies') ?? valueAt(await read(oldFile), 'dependencies') ?? []]
      .flat()
      .map((item) => ({
        name: textAt(item, 'name') ?? '',
        repository: textAt(item, 'repository') ?? '',
        version: textAt(item, 'version') ?? '',
      }));

  const wanted = (await listedIn('Chart.yaml', 'requirements.yaml')).filter(({ repository }) => repository);
  if (wanted.length === 0) return [];
  const present = new Set<string | undefined>();
  for (const name of await readdir(join(chart, 'charts')).catch(() => [])) {
    const metadata = name.endsWith('.tgz')
      ? await parse(await fileInArchive(join(chart, 'charts', name), 'Chart.yaml', workspace))
      : await read('charts', name, 'Chart.yaml');
    present.add(textAt(metadata, 'name'));
  }
  const locked = await listedIn('Chart.lock', 'requirements.lock');
  const isSame = (a: ChartDependency) => (b: ChartDependency) =>
    a.name === b.name && a.repository === b.repository;
  const missing = wanted
    .filter(({ name }) => !present.has(name))
    .map((one, _, all) => pinned(one, locked.filter(isSame(one))[all.filter(isSame(one)).indexOf(one)]));
  // Aliases of one chart share its archive.
  return [...new Map(missing.map((one) => [JSON.stringify(one), one])).values()];
}

/** Asks for the locked version within the range, so that helm refuses a lock that Chart.yaml has outgrown. */
function pinned(dependency: ChartDependency, lock: ChartDependency | undefined): ChartDependency {
  if (!lock || lock.version === dependency.version) return dependency;
  const ranges = dependency.version
    .split('||')
    .map((range) => [range.trim(), lock.version].filter(Boolean).join(', '));
  return { ...dependency, version: ranges.join(' || ') };
}
