import { withoutNulls } from '../../../manifest/nulls.js';
import { isJsonObject, itemsAt, textAt, type Manifest } from '../../../manifest/object.js';

const volumesOf = (manifest: Manifest): unknown[] => itemsAt(manifest, 'spec', 'template', 'spec', 'volumes');

const hasNoSource = (volume: unknown): volume is object =>
  isJsonObject(volume) && Object.keys(withoutNulls(volume)).length === 1;

export function withExplicitEmptyDirs(manifest: Manifest): Manifest {
  if (!volumesOf(manifest).some(hasNoSource)) return manifest;
  const copy = structuredClone(manifest);
  for (const volume of volumesOf(copy).filter(hasNoSource)) Object.assign(volume, { emptyDir: {} });
  return copy;
}

const TOWARDS_CONTAINERS = new Set(['spec', 'jobTemplate', 'template', 'containers', 'initContainers']);

/** A workload without the variables that a later one of the same name overrides. Its containers see no difference. */
export const withoutShadowedEnv = (manifest: Manifest): Manifest => visit(manifest) as Manifest;

function visit(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(visit);
  if (!isJsonObject(value)) return value;
  const pairs = Object.entries(value).map(([field, child]): [string, unknown] => {
    if (field === 'env' && Array.isArray(child)) return [field, child.filter(takesEffect)];
    return [field, TOWARDS_CONTAINERS.has(field) ? visit(child) : child];
  });
  return Object.fromEntries(pairs);
}

/** Until it is overridden, a variable may be expanded in the values after it. */
function takesEffect(variable: unknown, index: number, env: unknown[]): boolean {
  const name = textAt(variable, 'name');
  for (const later of env.slice(index + 1)) {
    if (textAt(later, 'value')?.includes(`$(${name ?? ''})`)) return true;
    if (textAt(later, 'name') === name) return false;
  }
  return true;
}
