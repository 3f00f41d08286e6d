import parseDuration from 'parse-duration';
import { storedInputs } from '../helm/release.js';
import type { Cluster } from '../index.js';
import {
  createReconciler,
  Waiting,
  type Context,
  type Reconciler,
  type Settings,
} from '../operator/index.js';
import { afterDependents } from './dependents.js';
import { awaitedDependencies, isReady } from './depends-on.js';
import type { BundleRenderer, RenderedBundle } from './render.js';
import { accountOf, type Bundle } from './spec.js';

export function bundleReconciler(
  cluster: Cluster,
  renderer: BundleRenderer,
  options: { ledgerNamespace: string; lockTtlMs?: number },
): Reconciler {
  return createReconciler<Bundle>(cluster, {
    ...options,
    settings: settingsOf,
    render: (bundle, context) => renderAfterDependencies(renderer, bundle, context),
    finalize: afterDependents(cluster),
    // A step that did not apply its render has no revision, and the last applied one is still running.
    status: ({ owner, revision }) => ({ fields: { revision: revision ?? owner.status?.revision } }),
    statusReadsMembers: false,
  });
}

function settingsOf(bundle: Bundle): Settings {
  const { spec } = bundle;
  const { wait, prune, pruneFirst, adopt, suspend } = spec;
  return {
    serviceAccountName: accountOf(bundle),
    intervalMs: parseDuration(spec.interval) ?? undefined,
    wait,
    prune,
    pruneFirst,
    adopt,
    suspend,
    retain: spec.deletionPolicy === 'Retain',
  };
}

/** Only a rollout waits for the dependencies. A Bundle that has none to make stays ready, and is kept applied. */
async function renderAfterDependencies(
  renderer: BundleRenderer,
  bundle: Bundle,
  context: Context,
): Promise<RenderedBundle> {
  const awaited = await awaitedDependencies(bundle, context);
  if (!awaited) return renderer.render(bundle, context);
  if (isReady(bundle)) {
    const rendered = await renderer.render(bundle, context);
    const sameInputs = rendered.inputs === undefined || rendered.inputs === storedInputs(context);
    if (sameInputs && rendered.revision === bundle.status?.revision) return rendered;
  }
  throw new Waiting(awaited, { reason: 'DependencyNotReady' });
}
