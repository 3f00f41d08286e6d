import { mkdir, mkdtemp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Download } from '../../../helm/dependencies.js';
import { InputError } from '../../../index.js';
import { inWorkspace, type RenderBounds } from '../../../sandbox/workspace.js';
import type { ChartSource } from '../../spec.js';
import type { SourceFiles, SourceSecret } from '../source.js';
import { checkedAddress, credentialsFor, hostOf } from './access.js';
import { chartKey, type ChartStore } from './store.js';

export async function resolveChart(
  { repository, name, version = '' }: ChartSource,
  secret: SourceSecret | undefined,
  charts: ChartStore,
  bounds: RenderBounds,
): Promise<SourceFiles> {
  const address = checkedAddress({
    repository,
    name,
    version,
    ...credentialsFor(repository, secret, hostOf(repository)),
  });
  if (secret && !address.login && !address.ca)
    throw new InputError(`Secret ${secret.name} has no key password`);
  const found = await charts.resolve(address, bounds);
  return {
    revision: `${found.version}@${found.digest}`,
    key: chartKey(address, found.digest),
    checkOut: async ({ home }) => {
      const root = join(home, 'source');
      await mkdir(root);
      return {
        root,
        target: await charts.save(address, found, root, bounds),
        label: `the chart ${name} ${found.version}`,
      };
    },
  };
}

/** Downloads a chart's dependencies. Only one on the host of the source's `url` gets the source's login. */
export function dependencyDownload(
  url: string | undefined,
  secret: SourceSecret | undefined,
  charts: ChartStore,
  bounds: RenderBounds,
): Download {
  return async (dependency) => {
    const address = checkedAddress({
      ...dependency,
      ...credentialsFor(dependency.repository, secret, hostOf(url ?? '')),
    });
    const found = await charts.resolve(address, bounds);
    return inWorkspace(bounds, async ({ home }) =>
      readFile(await charts.save(address, found, await mkdtemp(join(home, 'dependency-')), bounds)),
    );
  };
}
