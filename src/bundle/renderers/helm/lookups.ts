import type { Manifest } from '../../../index.js';
import type { Bundle } from '../../spec.js';
import { quotableForms } from './sensitive.js';

/** An object as `lookup` found it. */
export interface LookedUp extends Manifest {
  inList?: true;
}

/** The objects in the answers to a chart's lookups, in the order of their paths. */
export function lookedUpObjects(found: Map<string, unknown>): LookedUp[] {
  return [...found.keys()].sort().flatMap((path) => {
    const answer = found.get(path) as Manifest;
    if (answer.metadata.name || !Array.isArray(answer.items)) return [answer];
    // The API server leaves the kind out of a list's items.
    const kind = answer.kind.replace(/List$/, '');
    return (answer.items as Manifest[]).map((item): LookedUp => ({ ...item, kind, inList: true }));
  });
}

export function secretValuesOf(lookedUp: LookedUp[]): string[] {
  const encoded = lookedUp.flatMap(({ kind, data }) =>
    kind === 'Secret' ? Object.values((data ?? {}) as Record<string, string>) : [],
  );
  return quotableForms(encoded.map((text) => [text, Buffer.from(text, 'base64').toString()]));
}

/**
 * What the lookups add to a render's inputs. The Bundle's own members are left out. In a list, so are
 * statuses and objects that have an owner. Applying a render changes those, so it would cause another rollout.
 */
export function lookupInputs(lookedUp: LookedUp[], rendered: Manifest[], bundle: Bundle): unknown[] {
  const keyOf = ({ kind, metadata: { namespace = bundle.metadata.namespace, name } }: Manifest): string =>
    `${kind}/${namespace}/${name}`;
  const members = new Set(rendered.map(keyOf));
  const { namespace = '', name = '' } = bundle.status?.inventory ?? {};
  const isOwn = (object: Manifest): boolean =>
    members.has(keyOf(object)) ||
    !!object.metadata.annotations?.['kube-inventory.dev/owner']?.startsWith(`${namespace}/${name}:`);

  return lookedUp
    .filter((object) => !isOwn(object) && !(object.inList && object.metadata.ownerReferences))
    .map(({ metadata: { name, namespace, labels, annotations }, status, inList, ...fields }) => [
      { name, namespace, labels, annotations },
      fields,
      inList ? undefined : status,
    ]);
}
