import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import type { InventoryId } from '../../ledger/format.js';
import { keyOf, RBAC, type Identity } from '../../manifest/identity.js';
import { apiServices, containersOf, isLedgerNamespace } from './containers.js';
import { sortTopologically } from './topological.js';

export type Order = Pick<Entry, 'wave' | 'dependsOn'>;

export interface Ordered {
  ref: Ref;
  order?: Order;
}

/** Objects of one wave that are written at the same time. */
export type Batch<T> = T[] & { wave: number };

// A kind is listed as `group/Kind`, or by its whole group. Deletes go from the bottom up.
const TIERS = [
  ['/Namespace', 'project.openshift.io/Project'],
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

export const tierOf = ({ group, kind }: Identity): number =>
  TIER.get(`${group}/${kind}`) ?? TIER.get(group) ?? CUSTOM;

export const isWorkload = (object: Identity): boolean => tierOf(object) === WORKLOADS;

/** By identity. A Namespace or CRD goes as early as the first object that needs it. */
export function wavesOf(items: readonly Ordered[]): Map<string, number> {
  const waves = new Map(items.map(({ ref, order }) => [keyOf(ref), order?.wave ?? 0]));
  if (items.every(({ order }) => !order?.wave)) return waves;
  for (const { ref, order } of items) {
    for (const key of containersOf(ref).map(keyOf)) {
      const wave = waves.get(key);
      if (wave !== undefined) waves.set(key, Math.min(wave, order?.wave ?? 0));
    }
  }
  return waves;
}

/** The `last` objects end their wave, so that waiting for them holds up nothing else in it. */
export function applyStages<T extends Ordered>(
  items: readonly T[],
  last: (item: T) => boolean = () => false,
): Batch<T>[] {
  return batches(items, wavesOf(items), (item) => {
    const tier = tierOf(item.ref);
    return (tier === CUSTOM ? WORKLOADS : Math.max(tier, DEFINITIONS)) + (last(item) ? TIERS.length : 0);
  });
}

/** The order of an apply, backwards. Custom resources go before workloads, which may be their controllers. */
export function deleteStages<T extends Ordered>(id: InventoryId, items: readonly T[]): Batch<T>[] {
  const aggregated = apiServices(items.map(({ ref }) => ref));
  const waves = wavesOf(items);
  for (const { ref } of items) if (isLedgerNamespace(id, ref)) waves.set(keyOf(ref), -Infinity);
  // Without its APIService an object cannot be reached.
  const tier = ({ ref }: T): number =>
    aggregated.has(`${ref.version}.${ref.group}`) ? TIERS.length : tierOf(ref);
  return batches(items, waves, tier).reverse();
}

type Position = [wave: number, tier: number, depth: number];

const compare = (a: Position, b: Position): number => a[0] - b[0] || a[1] - b[1] || a[2] - b[2];

/** Sorts by wave, then by tier. An object that would not come after one that it depends on moves just behind it. */
function batches<T extends Ordered>(
  items: readonly T[],
  waves: ReadonlyMap<string, number>,
  tier: (item: T) => number,
): Batch<T>[] {
  const positions = new Map<string, Position>();
  const graph = new Map<string, readonly string[]>();
  for (const item of items) {
    const key = keyOf(item.ref);
    positions.set(key, [waves.get(key) ?? 0, tier(item), 0]);
    if (item.order?.dependsOn) graph.set(key, item.order.dependsOn);
  }
  for (const key of sortTopologically(graph).keys) {
    for (const dependency of graph.get(key) ?? []) {
      const [own, other] = [positions.get(key), positions.get(dependency)];
      if (own && own[0] === other?.[0] && compare(own, other) <= 0)
        positions.set(key, [other[0], other[1], other[2] + 1]);
    }
  }
  const grouped = new Map<string, { position: Position; batch: T[] }>();
  for (const item of items) {
    const position = positions.get(keyOf(item.ref)) ?? [0, 0, 0];
    const name = position.join();
    if (!grouped.get(name)?.batch.push(item)) grouped.set(name, { position, batch: [item] });
  }
  return [...grouped.values()]
    .sort((a, b) => compare(a.position, b.position))
    .map(({ position: [wave], batch }) => Object.assign(batch, { wave }));
}
