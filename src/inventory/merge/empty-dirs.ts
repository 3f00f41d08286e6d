import type { Identity } from '../../manifest/identity.js';
import { withoutNulls } from '../../manifest/nulls.js';
import { isJsonObject, itemsAt, type Manifest } from '../../manifest/object.js';

const volumesOf = (manifest: Manifest): unknown[] => itemsAt(manifest, 'spec', 'template', 'spec', 'volumes');

const hasNoSource = (volume: unknown): volume is object =>
  isJsonObject(volume) && Object.keys(withoutNulls(volume)).length === 1;

/**
 * A volume with no source gets an `emptyDir` that nobody owns, so it stays when a later manifest names a source.
 * Older API servers accept both in a StatefulSet, and then refuse its pods. If we send it, it goes when it is dropped.
 */
export function withExplicitEmptyDirs({ group, kind }: Identity, manifest: Manifest): Manifest {
  if (group !== 'apps' || kind !== 'StatefulSet' || !volumesOf(manifest).some(hasNoSource)) return manifest;
  const copy = structuredClone(manifest);
  for (const volume of volumesOf(copy).filter(hasNoSource)) Object.assign(volume, { emptyDir: {} });
  return copy;
}
