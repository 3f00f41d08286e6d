import type { Entries } from '../../ledger/entry.js';
import type { InventoryId } from '../../ledger/format.js';
import { describe, keyOf } from '../../manifest/identity.js';
import type { ApplyOptions } from '../options.js';
import type { Operation } from './operation.js';
import type { PruneOperation } from './prune.js';
import {
  gateStage,
  hookStages,
  memberStages,
  pruneStages,
  refsOf,
  servedStages,
  type Stage,
} from './schedule.js';
import type { WantedSet } from '../member/wanted.js';
import type { Writes } from './writes.js';

export interface ApplyPlan {
  id: InventoryId;
  entries: Entries;
  /** The members, and the hooks that run among them. */
  wanted: WantedSet;
  writes: Writes;
  /** Of the spent hooks. */
  cleanups: readonly PruneOperation[];
  prunes: readonly PruneOperation[];
}

/** One part of an apply. The stages, the result and the forecast all take their order from the list of parts. */
export interface Part {
  name: 'cleanups' | 'early' | 'pre' | 'members' | 'post' | 'prunes';
  /** In the order of the result. */
  operations: readonly Operation[];
  stages: () => Stage[];
}

/** The order of an apply, from top to bottom. */
export function applyParts(
  { id, entries, wanted, writes, cleanups, prunes }: ApplyPlan,
  { wait, pruneFirst }: ApplyOptions,
): Part[] {
  const { early, pre, members, post, pending, spentLast } = writes;
  const all = [...early, ...members];
  const written = (operations: readonly Operation[]): Stage =>
    gateStage({ until: 'written', objects: refsOf(operations) });
  const hooks = (name: 'pre' | 'post', operations: Writes['pre'], ...before: Stage[]): Part => ({
    name,
    operations,
    stages: () => [
      ...before,
      ...hookStages(operations, pending[name]),
      gateStage({
        until: 'hooks',
        objects: refsOf((operations.length > 0 ? operations : pending[name]).slice(-1)),
      }),
    ],
  });
  const cleanup = (event: string): Part => {
    const after = (key: string): string | undefined => (spentLast.has(key) ? 'post' : entries.get(key)?.hook);
    const operations = cleanups.filter(({ ref }) => after(keyOf(ref))?.startsWith(event));
    return { name: 'cleanups', operations, stages: () => [{ do: 'prune', operations }] };
  };
  const ready = (): Stage =>
    gateStage({
      until: 'ready',
      objects: all.flatMap(({ ref }) => wanted.get(keyOf(ref)) ?? []),
      always: wait,
    });
  const pruning: Part = {
    name: 'prunes',
    operations: prunes,
    stages: () =>
      pruneFirst && prunes.length > 0
        ? [
            written(all.filter(({ change }) => change.action === 'failed')),
            ...pruneStages(id, prunes, entries),
            gateStage({ until: 'gone', objects: prunes, strict: true }),
          ]
        : pruneStages(id, prunes, entries),
  };
  return [
    cleanup('pre'),
    { name: 'early', operations: early, stages: () => memberStages(early, wanted) },
    hooks('pre', pre, written(pre.length > 0 ? early : [])),
    ...(pruneFirst ? [pruning] : []),
    {
      name: 'members',
      operations: inRolloutOrder(members, wanted),
      stages: () => [
        ...memberStages(members, wanted),
        written(all),
        gateStage({ until: 'hooks', objects: refsOf(pending.sync) }),
        // Argo CD runs PostSync hooks once everything is healthy.
        ...(wait === true || pending.post.some(({ hook }) => hook?.isArgo) ? [ready()] : []),
      ],
    },
    cleanup('sync'),
    hooks('post', post),
    cleanup('post'),
    ...(pruneFirst ? [] : [pruning]),
  ];
}

/** An apply that has nothing to write or wait for needs no order. */
export function stagesOf(parts: readonly Part[], wanted: WantedSet, { wait }: ApplyOptions): Stage[] {
  const isIdle = ({ operations }: Part): boolean =>
    operations.every(({ task, awaited }) => !task && !awaited);
  if (wait === true || !parts.every(isIdle)) return parts.flatMap(({ stages }) => stages());
  return servedStages([...wanted.values()]);
}

/** Says in an operation's change where its object stands in the order. */
export function withOrder<T extends Operation>(operation: T, wanted: WantedSet): T {
  const { wave, dependsOn } = wanted.get(keyOf(operation.ref))?.order ?? {};
  if (!wave && !dependsOn) return operation;
  const names = dependsOn?.flatMap((key) => wanted.get(key) ?? []).map(({ ref }) => describe(ref));
  return {
    ...operation,
    change: { ...operation.change, ...(wave && { wave }), ...(names && { dependsOn: names }) },
  };
}

/** The members' changes in the order of their waves and dependencies, and otherwise in that of the input. */
export function inRolloutOrder<T extends Operation>(
  operations: readonly T[],
  wanted: WantedSet,
): readonly T[] {
  if (operations.every(({ change }) => !change.wave && !change.dependsOn)) return operations;
  const places = new Map(
    memberStages(
      operations.map(({ task, ...rest }) => rest),
      wanted,
    ).flatMap((stage, place) => stage.operations.map(({ ref }) => [keyOf(ref), place])),
  );
  return operations.toSorted((a, b) => (places.get(keyOf(a.ref)) ?? 0) - (places.get(keyOf(b.ref)) ?? 0));
}
