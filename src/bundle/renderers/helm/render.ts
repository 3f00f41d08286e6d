import { createHmac } from 'node:crypto';
import { checksum } from '../../checksum.js';
import type { BundleContext } from '../../context.js';
import { programStamp } from '../../program.js';
import type { Bundle, HelmOptions } from '../../spec.js';
import type { Checkout, Workspace } from '../../workspace.js';
import type { RendererOutput, SourceRenderer } from '../renderer.js';
import { apiVersionsOfCrds, testedBy, withOverrides } from './capabilities.js';
import { readChart } from './chart.js';
import { jsonWithBigints } from './json.js';
import { lookupInputs, secretValuesOf } from './lookups.js';
import { quotableForms } from './sensitive.js';
import { templateChart } from './template.js';
import { inlineValues, readValuesFiles, readValuesFrom, secretValuesIn } from './values.js';

export async function helmRenderer(
  bundle: Bundle,
  options: HelmOptions,
  context: BundleContext,
): Promise<SourceRenderer> {
  const { releaseName: name = bundle.metadata.name, lookup = false } = options;
  const valuesFrom = await readValuesFrom(options, context);
  const capabilities = withOverrides(await context.capabilities(), options);

  async function render(checkout: Checkout, workspace: Workspace): Promise<RendererOutput> {
    const chart = await readChart(checkout, workspace);
    const valuesFiles = await readValuesFiles(options, checkout, workspace);
    const values = [...valuesFiles, ...valuesFrom, inlineValues(options)];
    const secretValues = await secretValuesIn(valuesFrom, workspace);
    const release = {
      name,
      namespace: bundle.metadata.namespace,
      chart,
      values,
      secretValues,
      ownValues: quotableForms(options.values),
      get: lookup ? (path: string) => context.get(path) : undefined,
    };
    const text = [chart.text, ...values.map((layer) => layer.text)].join('\n');

    let templated = await templateChart(release, capabilities, workspace);
    // `helm install` creates the CRDs of crds/ first, so a chart that tests for them expects to see them.
    const coming = testedBy(text, apiVersionsOfCrds(templated.crds)).filter(
      (one) => !capabilities.apiVersions.includes(one),
    );
    if (coming.length > 0) {
      templated = await templateChart(
        release,
        withOverrides(capabilities, { apiVersions: coming }),
        workspace,
      );
    }
    const { objects, lookedUp } = templated;

    // New inputs mean new random values and another run of the hooks. So they leave out what the chart
    // does not ask about, a patch release of Kubernetes, and the CRDs that this render itself brings.
    const ownApiVersions = new Set(apiVersionsOfCrds(objects));
    const inputs = jsonWithBigints([
      [name, lookup, chart.checksum, values.map((layer) => layer.text)],
      text.includes('KubeVersion') ? (options.kubeVersion ?? capabilities.version.split('.', 2)) : null,
      testedBy(text, capabilities.apiVersions).filter((one) => !ownApiVersions.has(one)),
      lookupInputs(lookedUp, objects, bundle),
    ]);
    return {
      objects,
      // The ledger stores this. A plain hash would let its readers test guesses at a Secret's values.
      inputs: createHmac('sha256', await context.seed())
        .update(inputs)
        .digest('base64url'),
      sensitive: [...secretValues, ...secretValuesOf(lookedUp)],
    };
  }

  return {
    key: checksum([await programStamp('helm'), jsonWithBigints([options, valuesFrom, capabilities])]),
    readsCluster: lookup,
    render,
  };
}
