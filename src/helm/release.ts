import { createHmac } from 'node:crypto';
import { HOOK_ANNOTATIONS, SHARED } from '../manifest/annotations.js';
import { textAt, type Manifest } from '../manifest/object.js';
import type { Workspace } from '../sandbox/workspace.js';
import { apiVersionsOfCrds, testedBy, withOverrides, type CapabilityOverrides } from './capabilities.js';
import { jsonWithBigints } from './json.js';
import { lookupInputs, secretValuesOf } from './lookups.js';
import type { ChartContext, RenderedChart } from './options.js';
import { secretChecksumsOf } from './checksums.js';
import { templateChart, type ChartRelease } from './template.js';

/** Starts the `inputs` of a render that had `.Release.IsUpgrade`. */
const UPGRADE = 'upgrade.';

export interface Release extends ChartRelease, CapabilityOverrides {
  lookup: boolean;
  /** What else the final objects depend on, such as patches that are applied afterwards. */
  otherInputs?: unknown[];
}

interface Attempt extends RenderedChart {
  calledLookup: boolean;
}

/** Renders a release as Helm would at this point of its life: as an install, or as an upgrade. */
export async function renderRelease(
  context: ChartContext,
  release: Release,
  workspace: Workspace,
): Promise<RenderedChart> {
  const { calledLookup, ...rendered } = await renderForRollout(context, (isUpgrade) =>
    renderAs(isUpgrade, context, release, workspace),
  );
  if (calledLookup && !release.lookup && rendered.inputs !== storedInputs(context)) {
    context.event({
      type: 'Warning',
      reason: 'LookupDisabled',
      message:
        'the chart calls lookup, which is off and finds nothing, so each upgrade replaces any password ' +
        "that the chart keeps that way. Set lookup: true, or give the password in the chart's values",
    });
  }
  return rendered;
}

async function renderForRollout(
  context: ChartContext,
  render: (isUpgrade: boolean) => Promise<Attempt>,
): Promise<Attempt> {
  const { nextRollout, adopts } = context.inventory;
  const stored = storedInputs(context);
  if (nextRollout === 'install') {
    const install = await render(false);
    const isAdoption = adopts && stored === undefined && (await anyExists(context, install));
    return isAdoption ? render(true) : install;
  }
  if (stored !== undefined && !stored.startsWith(UPGRADE)) {
    // What runs was rendered as an install, and is repaired as one until an input changes.
    const install = await render(false).catch(() => undefined);
    if (install?.inputs === stored) return install;
  }
  const upgrade = await render(true);
  // Being an upgrade starts no rollout by itself, also where the chart no longer renders as an install.
  return upgrade.inputs === `${UPGRADE}${stored ?? ''}`
    ? { ...upgrade, inputs: upgrade.inputs.slice(UPGRADE.length) }
    : upgrade;
}

/** Those of the last rollout. An operator stores them with the render's namespace after a space. */
export const storedInputs = ({ inventory }: ChartContext): string | undefined =>
  inventory.inputs?.split(' ')[0];

/** Whether a member is there to be adopted. A Namespace, a CRD or a hook may be left from an uninstall. */
async function anyExists({ read }: ChartContext, { objects, namespace }: RenderedChart): Promise<boolean> {
  const counts = ({ kind, metadata }: Manifest): boolean =>
    kind !== 'Namespace' && [SHARED, ...HOOK_ANNOTATIONS].every((key) => !metadata.annotations?.[key]);
  for (const { apiVersion, kind, metadata } of objects.filter(counts)) {
    const object = { apiVersion, kind, namespace: metadata.namespace || namespace, name: metadata.name };
    // The apply reports a kind that is not served, or that may not be read.
    if (await read(object).catch(() => undefined)) return true;
  }
  return false;
}

async function renderAs(
  isUpgrade: boolean,
  context: ChartContext,
  release: Release,
  workspace: Workspace,
): Promise<Attempt> {
  const { name, namespace, chart, values, setFlags, lookup, otherInputs = [] } = release;
  const capabilities = withOverrides(await context.capabilities(), release);
  const view = { capabilities, isUpgrade, get: lookup ? (path: string) => lookUp(context, path) : undefined };
  const given = [...values.map((layer) => layer.text), ...setFlags];
  const text = [chart.text, ...given].join('\n');

  let templated = await templateChart(release, view, workspace);
  // `helm install` creates the CRDs of crds/ first, so a chart that tests for them expects to see them.
  const coming = testedBy(text, apiVersionsOfCrds(templated.crds)).filter(
    (one) => !capabilities.apiVersions.includes(one),
  );
  if (coming.length > 0) {
    const withCrds = withOverrides(capabilities, { apiVersions: coming });
    templated = await templateChart(release, { ...view, capabilities: withCrds }, workspace);
  }
  const { objects, lookedUp, calledLookup } = templated;

  // New inputs mean new random values and another run of the hooks. So they leave out what the chart
  // does not ask about, a patch release of Kubernetes, and the CRDs that this render itself brings.
  // Ledgers hold their hash: a change to this list would roll out every release again.
  const ownApiVersions = new Set(apiVersionsOfCrds(objects));
  const inputs = jsonWithBigints([
    [name, lookup, chart.checksum, given],
    text.includes('KubeVersion') ? (release.kubeVersion ?? capabilities.version.split('.', 2)) : null,
    testedBy(text, capabilities.apiVersions).filter((one) => !ownApiVersions.has(one)),
    lookupInputs(lookedUp, objects, { namespace, inventory: context.inventory }),
    ...(namespace === context.namespace ? [] : [namespace]),
    ...otherInputs,
  ]);
  // A plain hash would let a reader of the ledger test guesses at a Secret's values.
  const hash = createHmac('sha256', await context.seed())
    .update(inputs)
    .digest('base64url');
  return {
    objects,
    inputs: isUpgrade ? UPGRADE + hash : hash,
    sensitive: [...release.secretValues, ...secretValuesOf(lookedUp), ...secretChecksumsOf(objects)],
    namespace,
    calledLookup,
  };
}

async function lookUp({ get }: ChartContext, path: string): Promise<unknown> {
  const { status, body } = await get(path);
  if (status === 404) return undefined;
  if (status === 200) return body;
  throw new Error(textAt(body, 'message') ?? `HTTP status ${status}`);
}
