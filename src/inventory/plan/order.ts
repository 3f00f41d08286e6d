import { CRDS, NAMESPACES, refTo, type Ref } from '../../kube/resource.js';
import type { InventoryId } from '../../ledger/format.js';
import { isCrd, isNamespace, type Identity } from '../../manifest/identity.js';

const RBAC = 'rbac.authorization.k8s.io';

// A kind is listed as `group/Kind`, or by its whole group. Deletes go from the bottom up.
const TIERS = [
  ['/Namespace'],
  ['apiextensions.k8s.io'],
  // The server deletes a token Secret whose ServiceAccount is missing, and checks a binding against its role.
  [
    ...['/ServiceAccount', `${RBAC}/Role`, `${RBAC}/ClusterRole`, '/ResourceQuota', '/LimitRange'],
    ...[
      '/PersistentVolume',
      'storage.k8s.io',
      'scheduling.k8s.io',
      'node.k8s.io',
      'networking.k8s.io/IngressClass',
    ],
  ],
  [RBAC],
  ['', 'networking.k8s.io/NetworkPolicy', 'discovery.k8s.io', 'coordination.k8s.io'],
  ['/Pod', '/ReplicationController', 'apps', 'batch', 'autoscaling', 'policy'],
  // Everything else. An Ingress is here because, like a custom resource, it needs its controller to go.
  [],
  // These fail requests until the workload behind them runs.
  ['admissionregistration.k8s.io', 'apiregistration.k8s.io'],
];
const TIER = new Map(TIERS.flatMap((kinds, tier) => kinds.map((kind) => [kind, tier] as const)));
const [DEFINITIONS, WORKLOADS, CUSTOM] = [1, 5, 6];

const tierOf = ({ group, kind }: Identity): number =>
  TIER.get(`${group}/${kind}`) ?? TIER.get(group) ?? CUSTOM;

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

/** The Namespace that holds the ledger. */
export const isLedgerNamespace = (id: InventoryId, object: Identity): boolean =>
  isNamespace(object) && object.name === id.namespace;

/** The `VERSION.GROUP` of each APIService among the objects. */
export function apiServices(objects: readonly Identity[]): Set<string> {
  const services = objects.filter(
    ({ group, kind }) => group === 'apiregistration.k8s.io' && kind === 'APIService',
  );
  return new Set(services.map(({ name }) => name));
}

export function applyStages<T extends { ref: Ref }>(operations: readonly T[]): T[][] {
  return stages(operations, (ref) => {
    const tier = tierOf(ref);
    return tier === CUSTOM ? WORKLOADS : Math.max(tier, DEFINITIONS);
  });
}

export function deleteStages<T extends { ref: Ref }>(id: InventoryId, operations: readonly T[]): T[][] {
  const aggregated = apiServices(operations.map(({ ref }) => ref));
  return stages(operations, (ref) => {
    if (isLedgerNamespace(id, ref)) return 1;
    // Without its APIService an object cannot be reached.
    return aggregated.has(`${ref.version}.${ref.group}`) ? -TIERS.length : -tierOf(ref);
  });
}

function stages<T extends { ref: Ref }>(operations: readonly T[], rank: (ref: Ref) => number): T[][] {
  const ranked = new Map<number, T[]>();
  for (const operation of operations) {
    const at = rank(operation.ref);
    if (!ranked.get(at)?.push(operation)) ranked.set(at, [operation]);
  }
  return [...ranked].sort(([a], [b]) => a - b).map(([, stage]) => stage);
}
