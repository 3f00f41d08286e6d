import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InputError, type Manifest } from '../index.js';
import { renderHelm } from './renderers/helm.js';
import { renderKustomize } from './renderers/kustomize.js';
import { readManifests } from './renderers/plain.js';
import { processTemplates } from './renderers/template.js';
import { checkOut } from './sources/git.js';
import { writeConfigMap, writeFiles } from './sources/files.js';
import { LIMITS, type Limits, type Tree, type Workspace } from './sources/workspace.js';
import type { Bundle } from './spec.js';

export interface RenderContext {
  signal: AbortSignal;
  readConfigMap(
    name: string,
  ): Promise<{ data?: Record<string, string>; binaryData?: Record<string, string> }>;
  readSecret(name: string): Promise<Record<string, Buffer>>;
  /** Secret bytes that stay the same for this Bundle. Generated Template values derive from them. */
  seed(): Promise<Buffer>;
}

/** Fetches a Bundle's source and renders it. Leaves no file and no process behind, however it ends. */
export async function renderBundle(
  bundle: Bundle,
  context: RenderContext,
  limits: Limits = LIMITS,
): Promise<Manifest[]> {
  const { signal } = context;
  signal.throwIfAborted();
  const home = await mkdtemp(join(await realpath(tmpdir()), 'kube-inventory-'));
  try {
    const workspace = { home, signal, limits };
    const tree = await fetchSource(bundle, context, workspace);
    const manifests = await render(bundle, tree, context, workspace);
    if (manifests.length === 0) throw new InputError(`no manifests found in ${tree.label}`);
    return manifests;
  } catch (error) {
    // The folder's name differs each time, and a message that changes is a status write on every retry.
    if (error instanceof Error && error.message.includes(home)) {
      throw new InputError(error.message.replaceAll(`${home}/source/`, '').replaceAll(home, ''));
    }
    throw error;
  } finally {
    await rm(home, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function fetchSource({ spec }: Bundle, context: RenderContext, workspace: Workspace): Promise<Tree> {
  const { inline, configMap, git } = spec.source;
  if (git) return checkOut(git, (name) => context.readSecret(name), workspace);
  if (configMap)
    return writeConfigMap(configMap.name, await context.readConfigMap(configMap.name), workspace);
  const tree = await writeFiles('spec.source.inline', [['inline', inline ?? '']], workspace);
  return { ...tree, target: join(tree.root, 'inline') };
}

async function render(
  bundle: Bundle,
  tree: Tree,
  context: RenderContext,
  workspace: Workspace,
): Promise<Manifest[]> {
  const { kustomize, helm, openshiftTemplate } = bundle.spec.render ?? {};
  if (kustomize) return renderKustomize(tree, workspace);
  if (helm) return renderHelm(tree, helm, bundle.metadata, workspace);
  const manifests = await readManifests(tree, workspace);
  if (!openshiftTemplate) return manifests;
  return processTemplates(manifests, openshiftTemplate, () => context.seed(), workspace);
}
