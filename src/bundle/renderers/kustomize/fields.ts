/** The fields, of a kustomization or of a built-in plugin, whose strings kustomize loads as a file or URL. */
const FILE_FIELDS = new Set([
  ...['path', 'paths', 'files', 'env', 'envs', 'targetfilepath'],
  ...['crds', 'configurations', 'patches', 'patchesstrategicmerge'],
]);
const USER_MAPS = new Set(['annotations', 'commonannotations']);

/** Go matches field names whatever their case, and takes "ſ" for "s". */
const fold = (key: string): string => key.toUpperCase().toLowerCase();

function fields(value: unknown): [string, unknown][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).map(([key, item]) => [fold(key), item]);
}

export function listsUnder(kustomization: unknown, ...keys: string[]): unknown[][] {
  return fields(kustomization).flatMap(([key, value]) =>
    keys.includes(key) && Array.isArray(value) ? [value as unknown[]] : [],
  );
}

export function isRemoteBase(entry: string): boolean {
  return /^(https?:|git::|github\.com[/:]|[\w+.-]+:\/\/|[\w.-]+@[\w.-]+:)/i.test(entry);
}

export function namesRemoteFile(value: unknown, field = ''): boolean {
  if (typeof value === 'string') {
    // A generator's file may be written `key=path`.
    return FILE_FIELDS.has(field) && (field === 'files' ? /(^|=)https?:/i : /^https?:/i).test(value);
  }
  if (Array.isArray(value)) return value.some((item) => namesRemoteFile(item, field));
  return fields(value).some(([key, item]) => !USER_MAPS.has(key) && namesRemoteFile(item, key));
}

export function isBuiltinPlugin(config: unknown): boolean {
  const { apiVersion, kind } = config as Record<string, unknown>;
  return (
    apiVersion === 'builtin' && typeof kind === 'string' && /^(?!Helm)\w+(Generator|Transformer)$/.test(kind)
  );
}
