import { IGNORE_FIELDS } from '../../manifest/annotations.js';
import { isJsonObject, valueAt, type Manifest } from '../../manifest/object.js';

/** The annotation's JSON pointers, each as its steps. */
export function ignoredPaths(annotations: Record<string, string> | undefined): string[][] {
  return (annotations?.[IGNORE_FIELDS]?.split(',') ?? [])
    .map((pointer) => pointer.trim().split('/').slice(1))
    .filter((segments) => segments.length > 0)
    .map((segments) => segments.map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~')));
}

/**
 * The manifest with the live value in each ignored field. Leaving the field out would reset it
 * wherever we are its only manager, and cannot be done at all inside an atomic list.
 */
export function withLiveValues(manifest: Manifest, live: unknown): Manifest {
  const paths = ignoredPaths(manifest.metadata.annotations);
  // kapp adds its label to a StatefulSet's claim templates as to its selector, and neither may change.
  const claims =
    paths.some((path) => path.join('/') === 'spec/selector') &&
    valueAt(manifest, 'spec', 'volumeClaimTemplates');
  const labels = (Array.isArray(claims) ? claims : []).map((_, index) => [
    'spec',
    'volumeClaimTemplates',
    String(index),
    'metadata',
    'labels',
  ]);
  return [...paths, ...labels].reduce<unknown>((ours, path) => graft(ours, live, path), manifest) as Manifest;
}

function graft(ours: unknown, live: unknown, [segment, ...rest]: string[]): unknown {
  if (segment === undefined) return live;
  if (Array.isArray(ours)) {
    const items: unknown[] = Array.isArray(live) ? live : [];
    return ours.map((item: unknown, index) => {
      if (String(index) !== segment) return item;
      // A webhook may have put its own container first.
      const name = valueAt(item, 'name');
      const twin = name === undefined ? items[index] : items.find((other) => valueAt(other, 'name') === name);
      return twin === undefined ? item : graft(item, twin, rest);
    });
  }
  if (ours !== undefined && !isJsonObject(ours)) return ours;
  const value = graft(valueAt(ours, segment), valueAt(live, segment), rest);
  if (value !== undefined) return { ...ours, [segment]: value };
  return ours && Object.fromEntries(Object.entries(ours).filter(([key]) => key !== segment));
}
