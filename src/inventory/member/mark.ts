import type { Metadata } from '../../kube/resource.js';
import { isInventoryName, nameOf, type InventoryId } from '../../ledger/format.js';
import { OWNER_MARK, type Role } from '../../manifest/annotations.js';
import { isDnsLabel, keyOf, type Identity } from '../../manifest/identity.js';
import { holdersOf } from './holders.js';
import { patchesOf } from './patches.js';

/** It names the object too, because controllers copy annotations to children. */
export function ownerMark(id: InventoryId, object: Identity): string {
  return `${nameOf(id)}:${keyOf(object)}`;
}

/** The inventory that an object's mark names, as `NAMESPACE/NAME`. A mark copied from elsewhere names none, and that of a shared object gives `shared`. */
export function markedBy(object: Identity, { annotations }: Metadata): string | undefined {
  const mark = annotations?.[OWNER_MARK];
  const suffix = `:${keyOf(object)}`;
  return mark?.endsWith(suffix) ? mark.slice(0, -suffix.length) : undefined;
}

/** Anyone who can edit an object can write its mark, and this ends up in a URL. */
export function parseInventory(text: string): InventoryId | undefined {
  const [namespace = '', name = '', ...rest] = text.split('/');
  return rest.length === 0 && isDnsLabel(namespace) && isInventoryName(name)
    ? { namespace, name }
    : undefined;
}

/** The holders of a shared object, or those that patch one, in the order of their names. */
export const inventoriesIn = (byName: ReadonlyMap<string, unknown>): InventoryId[] =>
  [...byName.keys()].sort().flatMap((name) => parseInventory(name) ?? []);

/** The role that an object's marks give it in an inventory. Undefined if they do not name that one. */
export function markedAs(id: InventoryId, object: Identity, metadata: Metadata): { role?: Role } | undefined {
  if (holdersOf(object, metadata)?.has(nameOf(id))) return { role: 'shared' };
  if (markedBy(object, metadata) === nameOf(id)) return {};
  return patchesOf(object, metadata)?.has(nameOf(id)) ? { role: 'patch' } : undefined;
}
