import { CRDS, NAMESPACES, refTo, type Ref } from '../../kube/resource.js';
import type { InventoryId } from '../../ledger/format.js';
import { isCrd, isNamespace, type Identity } from '../../manifest/identity.js';

/** Deleting a Namespace takes the objects in it, and deleting a CRD its instances. */
export const isContainer = (object: Identity): boolean => isNamespace(object) || isCrd(object);

/** Whether deleting a Namespace or CRD would take the object. */
export function contains(container: Identity, object: Ref): boolean {
  if (isNamespace(container)) return container.name === object.namespace;
  return isCrd(container) && container.name === `${object.plural}.${object.group}`;
}

/** An object's Namespace, and its CRD if its group could be a CRD's. */
export function containersOf({ namespace, plural, group }: Ref): Ref[] {
  return [
    ...(namespace ? [refTo(NAMESPACES, '', namespace)] : []),
    ...(group.includes('.') ? [refTo(CRDS, '', `${plural}.${group}`)] : []),
  ];
}

export const isLedgerNamespace = (id: InventoryId, object: Identity): boolean =>
  isNamespace(object) && object.name === id.namespace;

/** The `VERSION.GROUP` of each APIService among the objects. */
export function apiServices(objects: readonly Identity[]): Set<string> {
  const services = objects.filter(
    ({ group, kind }) => group === 'apiregistration.k8s.io' && kind === 'APIService',
  );
  return new Set(services.map(({ name }) => name));
}
