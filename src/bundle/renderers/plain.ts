import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { InputError, type Manifest } from '../../index.js';
import type { Checkout, Workspace } from '../../sandbox/workspace.js';
import { RenderBudget } from '../../sandbox/parse/budget.js';
import { BoundedParser } from '../../sandbox/parse/parser.js';
import { KUSTOMIZATION_FILES } from './kustomize/confine.js';

const NEEDS_RENDERER = new Map([
  ['Chart.yaml', 'helm'],
  ...KUSTOMIZATION_FILES.map((name) => [name, 'kustomize'] as const),
]);

/** The objects in the target file, or in the manifest files in and below the target folder, in order of name. */
export async function readPlainManifests(checkout: Checkout, workspace: Workspace): Promise<Manifest[]> {
  const fileBytes = new RenderBudget(workspace.limits);
  const parser = new BoundedParser(workspace);
  const seen = new Set<string>();
  const manifests: Manifest[][] = [];

  async function visit(path: string, isManifest: boolean): Promise<void> {
    workspace.signal.throwIfAborted();
    const [real, stats] = await Promise.all([realpath(path), stat(path)]);
    if (seen.has(real) || !(isManifest || stats.isDirectory())) return;
    seen.add(real);
    if (!stats.isDirectory()) {
      fileBytes.spend(stats.size);
      manifests.push(await parser.manifests(await readFile(path, 'utf8'), relative(checkout.root, path)));
      return;
    }
    const names = (await readdir(path)).filter((name) => !name.startsWith('.')).sort();
    for (const [name, renderer] of NEEDS_RENDERER) {
      if (!names.includes(name)) continue;
      const file = relative(checkout.root, join(path, name));
      throw new InputError(`${file} is not a manifest: set spec.render.${renderer}, or another path`);
    }
    for (const name of names) {
      await visit(
        join(path, name),
        /\.(ya?ml|json)$/i.test(name) || (!!checkout.extensionOptional && !name.includes('.')),
      );
    }
  }

  await visit(checkout.target, true);
  return manifests.flat();
}
