import { admin, configMap, ledgerOf, object, type Json } from '../support/index.js';

export const SHARED = 'kube-inventory.dev/shared';
export const PATCH = 'kube-inventory.dev/patch';

export const withAnnotations = (manifest: Json, annotations: object): Json => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { ...manifest.metadata.annotations, ...annotations } },
});
export const shared = (manifest: Json) => withAnnotations(manifest, { [SHARED]: 'true' });

/** A patch that sets these fields of an object. */
export const patchOf = ({ apiVersion, kind, metadata }: Json, fields: Json) =>
  withAnnotations(object(apiVersion, kind, metadata.name, metadata.namespace, fields), { [PATCH]: 'true' });

export const common = (ns: string, data: object = { key: 'value' }) => configMap('common', ns, { data });

export const dataOf = async (manifest: Json) => (await admin.get(manifest))?.data;
export const formatOf = async (name: string, ns: string) =>
  (await admin.get(ledgerOf(name, ns)))?.data.format;

/** Options for a run, and the warnings that it gives. */
export function listening(options: object = {}) {
  const warnings: string[] = [];
  const onEvent = (event: Json) => void (event.type === 'warning' && warnings.push(event.message));
  return { warnings, options: { ...options, onEvent } };
}

export const EMPTY = { allowEmpty: true };
