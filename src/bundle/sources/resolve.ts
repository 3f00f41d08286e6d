import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../index.js';
import type { Context } from '../../operator/index.js';
import { checksum } from '../../sandbox/checksum.js';
import type { RenderBounds } from '../../sandbox/workspace.js';
import { readKeys } from '../keys.js';
import type { BundleSpec } from '../spec.js';
import { dependencyDownload, resolveChart } from './chart/resolve.js';
import type { ChartStore } from './chart/store.js';
import type { DownloadCache } from './download-cache.js';
import { resolveGit } from './git.js';
import type { ResolvedSource, SourceFiles } from './source.js';

export async function resolveSource(
  { source: { inline = '', configMap, git, chart } }: BundleSpec,
  context: Context,
  { downloads, charts }: { downloads: DownloadCache; charts: ChartStore },
  bounds: RenderBounds,
): Promise<ResolvedSource> {
  const name = (git ?? chart)?.secretName;
  const secret = name ? { name, data: await readKeys(context, 'Secret', name) } : undefined;
  const resolve = async (): Promise<SourceFiles> => {
    if (git) return resolveGit(git, secret, downloads, bounds);
    if (chart) return resolveChart(chart, secret, charts, bounds);
    if (!configMap) return fileSource('spec.source.inline', { inline }, 'inline');
    return fileSource(`ConfigMap ${configMap.name}`, await readKeys(context, 'ConfigMap', configMap.name));
  };
  return {
    ...(await resolve()),
    download: dependencyDownload(git?.url ?? chart?.repository, secret, charts, bounds),
  };
}

/** Each key becomes a file, as in a mounted volume. */
function fileSource(label: string, files: Record<string, string | Buffer>, target = ''): SourceFiles {
  const entries = Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1));
  const hash = checksum(entries.flat());
  return {
    revision: `sha256:${hash.slice(0, 32)}`,
    key: `${label} ${hash}`,
    checkOut: async ({ home, signal }) => {
      const root = join(home, 'source');
      await mkdir(root);
      for (const [name, content] of entries) {
        if (!/^(?!\.\.|\.$)[-.\w]+$/.test(name)) {
          throw new InputError(`${label}: ${JSON.stringify(name)} is not a file name`);
        }
        await writeFile(join(root, name), content, { signal });
      }
      return { root, target: join(root, target), label, extensionOptional: true };
    },
  };
}
