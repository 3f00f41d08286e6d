import parseDuration from 'parse-duration';
import type { Cluster } from '../index.js';
import { createReconciler, type Context, type Reconciler, type Settings } from '../operator/index.js';
import type { BundleContext } from './context.js';
import type { BundleRenderer } from './render.js';
import type { Bundle } from './spec.js';

export function bundleReconciler(
  cluster: Cluster,
  renderer: BundleRenderer,
  options: { ledgerNamespace: string; lockTtlMs?: number },
): Reconciler {
  return createReconciler<Bundle>(cluster, {
    ...options,
    settings: settingsOf,
    render: (bundle, context) => renderer.render(bundle, bundleContext(bundle, context)),
    // A step that did not apply its render has no revision, and the last applied one is still running.
    status: ({ owner, revision }) => ({ fields: { revision: revision ?? owner.status?.revision } }),
    statusReadsMembers: false,
  });
}

function settingsOf({ spec }: Bundle): Settings {
  const { serviceAccountName, wait, prune, pruneFirst, adopt, suspend } = spec;
  return {
    // With no account, the members would be applied with the operator's own rights.
    serviceAccountName: serviceAccountName || 'default',
    intervalMs: parseDuration(spec.interval) ?? undefined,
    wait,
    prune,
    pruneFirst,
    adopt,
    suspend,
    retain: spec.deletionPolicy === 'Retain',
  };
}

function bundleContext({ metadata: { namespace } }: Bundle, context: Context): BundleContext {
  const { signal, seed, capabilities } = context;
  return {
    signal,
    seed,
    capabilities,
    readKeys: async (kind, name) => {
      const object = await context.read({ apiVersion: 'v1', kind, namespace, name });
      if (!object) throw new Error(`${kind} ${namespace}/${name} does not exist`);
      const dataEncoding = kind === 'Secret' ? 'base64' : 'utf8';
      return { ...decode(object.data, dataEncoding), ...decode(object.binaryData, 'base64') };
    },
    get: async (path) => {
      const { status, body } = await context.get(path);
      if (status === 404) return undefined;
      if (status === 200) return body;
      throw new Error((body as { message?: string } | undefined)?.message ?? `HTTP status ${status}`);
    },
  };
}

function decode(keys: unknown, encoding: BufferEncoding): Record<string, Buffer> {
  const entries = Object.entries((keys ?? {}) as Record<string, string>);
  return Object.fromEntries(entries.map(([key, text]) => [key, Buffer.from(text, encoding)]));
}
