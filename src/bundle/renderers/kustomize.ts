import type { Manifest } from '../../index.js';
import { run } from '../sources/program.js';
import type { Tree, Workspace } from '../sources/workspace.js';
import { Budget } from './budget.js';
import { confineKustomization } from './kustomization.js';
import { withoutQuotations } from './redact.js';

/** By default kustomize runs no plugin and no helm, and reads no file above a kustomization. */
export async function renderKustomize(tree: Tree, workspace: Workspace): Promise<Manifest[]> {
  await confineKustomization(tree, workspace);
  const output = await run(
    { command: ['kustomize', 'build', tree.target], redact: withoutQuotations },
    workspace,
  );
  return new Budget(workspace.limits).parse(output, 'kustomize output');
}
