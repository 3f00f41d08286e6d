import type { BundleContext } from '../context.js';
import { programStamp } from '../program.js';
import type { Bundle } from '../spec.js';
import { helmRenderer } from './helm/render.js';
import { renderKustomize } from './kustomize/render.js';
import { processTemplates } from './openshift/render.js';
import type { SourceRenderer } from './renderer.js';
import { readPlainManifests } from './plain.js';

export async function chooseRenderer(bundle: Bundle, context: BundleContext): Promise<SourceRenderer> {
  const { kustomize, helm, openshiftTemplate } = bundle.spec.render ?? {};
  if (helm) return helmRenderer(bundle, helm, context);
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
