import parseDuration from 'parse-duration';
import type { Cluster, Manifest } from '../index.js';
import { createReconciler, type Context, type Reconciler, type Settings } from '../operator/index.js';
import { renderBundle, type RenderContext } from './render.js';
import type { Bundle } from './spec.js';

export function bundleReconciler(cluster: Cluster, ledgerNamespace: string, lockTtlMs?: number): Reconciler {
  return createReconciler<Bundle>(cluster, {
    ledgerNamespace,
    lockTtlMs,
    settings: settingsOf,
    render: (bundle, context) => renderBundle(bundle, sourcesOf(bundle, context)),
  });
}

function settingsOf({ spec }: Bundle): Settings {
  const { serviceAccountName, prune, adopt, suspend } = spec;
  return {
    // With none, the members would be applied with the operator's own rights.
    serviceAccountName: serviceAccountName || 'default',
    intervalMs: parseDuration(spec.interval) ?? undefined,
    prune,
    adopt,
    suspend,
    retain: spec.deletionPolicy === 'Retain',
  };
}

function sourcesOf({ metadata: { namespace } }: Bundle, { signal, seed, read }: Context): RenderContext {
  const need = async (kind: string, name: string): Promise<Manifest> => {
    const object = await read({ apiVersion: 'v1', kind, namespace, name });
    if (!object) throw new Error(`${kind} ${namespace}/${name} does not exist`);
    return object;
  };
  return {
    signal,
    seed,
    readConfigMap: async (name) => (await need('ConfigMap', name)) as object,
    readSecret: async (name) => {
      const data = Object.entries(((await need('Secret', name)).data ?? {}) as Record<string, string>);
      return Object.fromEntries(data.map(([key, value]) => [key, Buffer.from(value, 'base64')]));
    },
  };
}
