import type { Context } from '../../operator/index.js';
import { programStamp } from '../../sandbox/program.js';
import type { ResolvedSource } from '../sources/source.js';
import { helmOptionsOf, type Bundle } from '../spec.js';
import { helmRenderer } from './helm/render.js';
import { renderKustomize } from './kustomize/render.js';
import { processTemplates } from './openshift/render.js';
import type { SourceRenderer } from './renderer.js';
import { readPlainManifests } from './plain.js';

export async function chooseRenderer(
  bundle: Bundle,
  source: ResolvedSource,
  context: Context,
): Promise<SourceRenderer> {
  const { kustomize, openshiftTemplate } = bundle.spec.render ?? {};
  const helm = helmOptionsOf(bundle);
  if (helm) return helmRenderer(bundle, helm, source, context);
  return {
    key: JSON.stringify([kustomize && (await programStamp('kustomize')), openshiftTemplate]),
    render: async (checkout, workspace) => {
      if (kustomize) return { objects: await renderKustomize(checkout, workspace) };
      const objects = await readPlainManifests(checkout, workspace);
      if (!openshiftTemplate) return { objects };
      return { objects: await processTemplates(objects, openshiftTemplate, () => context.seed(), workspace) };
    },
  };
}
