import { chartWithDependencies } from '../../../helm/dependencies.js';
import { jsonWithBigints } from '../../../helm/json.js';
import { renderRelease } from '../../../helm/release.js';
import { quotableForms } from '../../../messages/mask.js';
import type { Context } from '../../../operator/index.js';
import { checksum } from '../../../sandbox/checksum.js';
import { programStamp } from '../../../sandbox/program.js';
import type { Checkout, Workspace } from '../../../sandbox/workspace.js';
import type { ResolvedSource } from '../../sources/source.js';
import { releaseOf, type Bundle, type HelmOptions } from '../../spec.js';
import type { RendererOutput, SourceRenderer } from '../renderer.js';
import { inlineValues, readValuesFiles, readValuesFrom, secretValuesIn } from './values.js';

export async function helmRenderer(
  bundle: Bundle,
  options: HelmOptions,
  source: ResolvedSource,
  context: Context,
): Promise<SourceRenderer> {
  const { lookup = false, kubeVersion, apiVersions } = options;
  const { patches = [] } = bundle.spec;
  const valuesFrom = await readValuesFrom(options, context);
  const capabilities = await context.capabilities();

  async function render(checkout: Checkout, workspace: Workspace): Promise<RendererOutput> {
    const valuesFiles = await readValuesFiles(options, checkout, workspace);
    const release = {
      ...releaseOf(bundle),
      chart: await chartWithDependencies(checkout, source.download, workspace),
      values: [...valuesFiles, ...valuesFrom, inlineValues(options)],
      setFlags: [],
      secretValues: await secretValuesIn(valuesFrom, workspace),
      ownValues: quotableForms(options.values),
      otherInputs: patches,
      lookup,
      kubeVersion,
      apiVersions,
    };
    const { objects, inputs, sensitive } = await renderRelease(
      { ...context, capabilities: () => Promise.resolve(capabilities) },
      release,
      workspace,
    );
    return { objects, inputs, sensitive };
  }

  const given = [options, releaseOf(bundle), valuesFrom, capabilities, context.inventory.adopts];
  return {
    key: checksum([await programStamp('helm'), jsonWithBigints(given)]),
    readsCluster: lookup,
    render,
  };
}
