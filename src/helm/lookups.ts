import { LEDGER_LABEL, nameOf, type InventoryId } from '../ledger/format.js';
import { OWNER_MARK } from '../manifest/annotations.js';
import type { Manifest } from '../manifest/object.js';
import { quotableForms } from '../messages/mask.js';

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

export function secretValuesOf(objects: readonly Manifest[]): string[] {
  const secrets = objects.filter(({ kind }) => kind === 'Secret');
  const encoded = secrets.flatMap(({ data }) => Object.values(data ?? {}).map(String));
  const decoded = encoded.map((text) => Buffer.from(text, 'base64').toString());
  return quotableForms([encoded, decoded, secrets.map(({ stringData }) => stringData)]);
}

/**
 * What the lookups add to a render's inputs. The inventory's own members, and ledgers, are left out. In a list, so are
 * statuses and objects that have an owner. Applying a render changes those, so it would cause another rollout.
 */
export function lookupInputs(
  lookedUp: LookedUp[],
  rendered: Manifest[],
  { namespace: home, inventory }: { namespace: string; inventory: InventoryId },
): unknown[] {
  const keyOf = ({ kind, metadata: { namespace = home, name } }: Manifest): string =>
    `${kind}/${namespace}/${name}`;
  const members = new Set(rendered.map(keyOf));
  const isOwn = (object: Manifest): boolean =>
    members.has(keyOf(object)) ||
    object.metadata.labels?.[LEDGER_LABEL] !== undefined ||
    !!object.metadata.annotations?.[OWNER_MARK]?.startsWith(`${nameOf(inventory)}:`);

  return lookedUp
    .filter((object) => !isOwn(object) && !(object.inList && object.metadata.ownerReferences))
    .map(({ metadata: { name, namespace, labels, annotations }, status, inList, ...fields }) => [
      { name, namespace, labels, annotations },
      fields,
      inList ? undefined : status,
    ]);
}
