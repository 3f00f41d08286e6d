import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { InputError, type Manifest } from '../../index.js';
import type { Tree, Workspace } from '../sources/workspace.js';
import { Budget } from './budget.js';
import { KUSTOMIZATION_FILES } from './kustomization.js';

const NEEDS_RENDERER = new Map([
  ['Chart.yaml', 'helm'],
  ...KUSTOMIZATION_FILES.map((name) => [name, 'kustomize'] as const),
]);

/** The objects in the target file, or in the manifest files in and below the target folder, by name. */
export async function readManifests(tree: Tree, { signal, limits }: Workspace): Promise<Manifest[]> {
  const [read, parsed] = [new Budget(limits), new Budget(limits)];
  const seen = new Set<string>();
  const manifests: Manifest[][] = [];

  async function visit(path: string, wanted: boolean): Promise<void> {
    signal.throwIfAborted();
    const [real, stats] = await Promise.all([realpath(path), stat(path)]);
    if (seen.has(real) || !(wanted || stats.isDirectory())) return;
    seen.add(real);
    if (!stats.isDirectory()) {
      read.spend(stats.size);
      manifests.push(parsed.parse(await readFile(path, 'utf8'), relative(tree.root, path)));
      return;
    }
    const names = (await readdir(path)).filter((name) => !name.startsWith('.')).sort();
    for (const [name, renderer] of NEEDS_RENDERER) {
      if (!names.includes(name)) continue;
      const file = relative(tree.root, join(path, name));
      throw new InputError(`${file} is not a manifest: set spec.render.${renderer}, or another path`);
    }
    for (const name of names) {
      await visit(
        join(path, name),
        /\.(ya?ml|json)$/i.test(name) || (!!tree.handPicked && !name.includes('.')),
      );
    }
  }

  await visit(tree.target, true);
  return manifests.flat();
}
