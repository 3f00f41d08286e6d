import type { Identity } from '../../manifest/identity.js';
import { isJsonObject, textAt, type Manifest } from '../../manifest/object.js';

const WORKLOAD = /^(\/(Pod|PodTemplate|ReplicationController)|(apps|batch)\/.*)$/;
const TOWARDS_CONTAINERS = new Set(['spec', 'jobTemplate', 'template', 'containers', 'initContainers']);

/**
 * A workload without the variables that a later one of the same name overrides. Charts often repeat a name, which
 * kubectl accepts and a server-side apply refuses. The container's environment is the same without them.
 */
export const withoutShadowedEnv = ({ group, kind }: Identity, manifest: Manifest): Manifest =>
  WORKLOAD.test(`${group}/${kind}`) ? (visit(manifest) as Manifest) : manifest;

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
