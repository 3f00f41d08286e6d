import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../index.js';
import { checksum } from '../checksum.js';
import type { BundleContext } from '../context.js';
import type { BundleSpec } from '../spec.js';
import type { RenderBounds } from '../workspace.js';
import type { CommitCache } from './commit-cache.js';
import { resolveGit } from './git.js';
import type { ResolvedSource } from './source.js';

export async function resolveSource(
  { source: { inline = '', configMap, git } }: BundleSpec,
  context: BundleContext,
  commits: CommitCache,
  bounds: RenderBounds,
): Promise<ResolvedSource> {
  if (git) {
    const name = git.secretName;
    const secret = name ? { name, data: await context.readKeys('Secret', name) } : undefined;
    return resolveGit(git, secret, commits, bounds);
  }
  if (!configMap) return fileSource('spec.source.inline', { inline }, 'inline');
  return fileSource(`ConfigMap ${configMap.name}`, await context.readKeys('ConfigMap', configMap.name));
}

/** Each key becomes a file, as in a mounted volume. */
function fileSource(label: string, files: Record<string, string | Buffer>, target = ''): ResolvedSource {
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
