import type { Ref } from '../../kube/resource.js';
import type { Entries } from '../../ledger/entry.js';
import type { InventoryId } from '../../ledger/format.js';
import { isCrd, keyOf } from '../../manifest/identity.js';
import type { ApplyOperation } from './apply.js';
import { applyStages, deleteStages } from '../member/order.js';
import type { PruneOperation } from './prune.js';
import type { Wanted } from '../member/wanted.js';
import { contains } from '../member/containers.js';

/**
 * What must hold before a stage starts. A closed gate holds up every later stage too, except for
 * repairs of drift.
 */
export type Gate =
  /** These hooks have run, which takes a later pass. */
  | { until: 'hooks'; objects: readonly Ref[] }
  /** No write of these has failed or is still to come. */
  | { until: 'written'; objects: readonly Ref[] }
  /** Discovery lists the kinds of these CRDs. */
  | { until: 'served'; objects: readonly Wanted[] }
  /** With `always`, it is checked even if nothing behind it is to be written. */
  | { until: 'ready'; objects: readonly Wanted[]; always?: boolean }
  /** With `strict`, any that is left closes the gate. Otherwise only one that may still need what comes later. */
  | { until: 'gone'; objects: readonly PruneOperation[]; strict: boolean };

/** Operations that run at the same time. */
export type Stage = { gate?: Gate } & (
  | { do: 'apply'; operations: readonly ApplyOperation[] }
  | { do: 'prune'; operations: readonly PruneOperation[] }
);

export const gateStage = (gate: Gate): Stage => ({ gate, do: 'apply', operations: [] });

export const refsOf = (items: readonly { ref: Ref }[]): Ref[] => items.map(({ ref }) => ref);

/** No stage, unless there is a CRD among the objects. */
export function servedStages(objects: readonly Wanted[]): Stage[] {
  const crds = objects.filter(({ ref }) => isCrd(ref));
  return crds.length > 0 ? [gateStage({ until: 'served', objects: crds })] : [];
}

/** One after the other, and none waits for the end of one that starts with it. `hooks` has the object of each operation. */
export function hookStages(operations: readonly ApplyOperation[], hooks: readonly Wanted[]): Stage[] {
  const running = new Set(hooks.flatMap(({ ref, runs }) => (runs ? keyOf(ref) : [])));
  let written: Ref[] = [];
  return operations.flatMap((operation): Stage[] => {
    const key = keyOf(operation.ref);
    const gate = { until: 'written', objects: written } as const;
    if (!running.has(key)) written = [operation.ref];
    return [
      { gate, do: 'apply', operations: [operation] },
      ...servedStages(hooks.filter(({ ref }) => isCrd(ref) && keyOf(ref) === key)),
    ];
  });
}

/** Wave by wave. `wanted` has the object of each operation. */
export function memberStages(
  operations: readonly ApplyOperation[],
  wanted: ReadonlyMap<string, Wanted>,
): Stage[] {
  const items = operations.flatMap((operation) => {
    const object = wanted.get(keyOf(operation.ref));
    return object ? [{ ref: object.ref, order: object.order, object, operation }] : [];
  });
  // A finalizer that is stuck on an earlier object of the same name must hold up nothing else.
  const batches = applyStages(
    items,
    ({ operation: { task } }) => task?.do === 'create' && task.after !== undefined,
  );
  let wave: Wanted[] = [];
  const crds: Wanted[] = [];
  const stages = batches.flatMap((batch, index): Stage[] => {
    const starts = index > 0 && batches[index - 1]?.wave !== batch.wave;
    const gate: Gate | undefined = starts ? { until: 'ready', objects: wave } : undefined;
    if (starts) wave = [];
    // By the time that a CRD is needed, it is most often served.
    const isNeeded = crds.some((crd) => batch.some(({ ref }) => contains(crd.ref, ref)));
    const served = isNeeded ? servedStages(crds.splice(0)) : [];
    for (const { object } of batch) {
      wave.push(object);
      if (isCrd(object.ref)) crds.push(object);
    }
    return [...served, { gate, do: 'apply', operations: batch.map(({ operation }) => operation) }];
  });
  return [...stages, ...servedStages(crds)];
}

const PLAIN_KINDS = new Set(['ConfigMap', 'Secret', 'Service', 'ServiceAccount']);

/** Deleting it takes no controller, and no other such object. So stages that hold nothing else are joined. */
const goesAtOnce = ({ ref, task, entry }: PruneOperation): boolean =>
  ref.group === '' && PLAIN_KINDS.has(ref.kind) && task?.live.finalizers.length === 0 && !entry?.dependsOn;

/** The stored order, backwards. Entries that stay count too: a chain of dependencies may pass through one. */
export function pruneStages(
  id: InventoryId,
  operations: readonly PruneOperation[],
  entries: Entries,
): Stage[] {
  if (operations.length === 0) return [];
  const byKey = new Map(operations.map((operation) => [keyOf(operation.ref), operation]));
  const items = [...entries]
    .map(([key, entry]) => ({ ref: entry, order: entry, operation: byKey.get(key) }))
    .filter(({ order, operation }) => operation ?? order.dependsOn);
  const stages: Stage[] = [];
  let previous: PruneOperation[] = [];
  let wave: { number: number; operations: PruneOperation[] } | undefined;
  for (const batch of deleteStages(id, items)) {
    const current = batch.flatMap(({ operation }) => operation ?? []);
    if (current.length === 0) continue;
    if (wave?.number === batch.wave && previous.every(goesAtOnce) && current.every(goesAtOnce)) {
      for (const operation of current) for (const list of [previous, wave.operations]) list.push(operation);
      continue;
    }
    // The ledger's own Namespace has a wave to itself, so it outlasts every other entry.
    if (wave && wave.number !== batch.wave)
      stages.push(gateStage({ until: 'gone', objects: wave.operations, strict: true }));
    if (wave?.number !== batch.wave) wave = { number: batch.wave, operations: [] };
    for (const operation of current) wave.operations.push(operation);
    stages.push({
      gate: { until: 'gone', objects: previous, strict: false },
      do: 'prune',
      operations: current,
    });
    previous = current;
  }
  return stages;
}

/** For a result: in the order of their stages if the entries have waves or dependencies, and otherwise as given. */
export function inPruneOrder(
  id: InventoryId,
  operations: readonly PruneOperation[],
  entries: Entries,
): readonly PruneOperation[] {
  const isOrdered = [...entries.values()].some(({ wave, dependsOn }) => wave ?? dependsOn);
  return isOrdered
    ? pruneStages(id, operations, entries).flatMap((stage) => (stage.do === 'prune' ? stage.operations : []))
    : operations;
}
