import type { Manifest } from '../../../index.js';
import { runProgram } from '../../../sandbox/program.js';
import type { Checkout, Workspace } from '../../../sandbox/workspace.js';
import { BoundedParser } from '../../../sandbox/parse/parser.js';
import { confineKustomization } from './confine.js';
import { withoutQuotations } from '../../../sandbox/redact.js';

/** By default kustomize runs no plugin and no helm, and reads no file above a kustomization. */
export async function renderKustomize(checkout: Checkout, workspace: Workspace): Promise<Manifest[]> {
  await confineKustomization(checkout, workspace);
  const output = await runProgram(
    { command: ['kustomize', 'build', checkout.target], redact: withoutQuotations },
    workspace,
  );
  return new BoundedParser(workspace).manifests(output, 'kustomize output');
}
