import type { Entries } from '../../ledger/entry.js';
import type { InventoryId } from '../../ledger/format.js';
import { describe, keyOf } from '../../manifest/identity.js';
import type { ApplyOptions } from '../options.js';
import type { Operation } from './operation.js';
import type { PruneOperation } from './prune.js';
import { gateStage, hookStages, memberStages, pruneStages, refsOf, type Stage } from './schedule.js';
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

/** The order of an apply, from top to bottom. */
export function applySchedule(
  { id, entries, wanted, writes, cleanups, prunes }: ApplyPlan,
  { wait, pruneFirst }: ApplyOptions,
): Stage[] {
  const { early, pre, members, post, pending } = writes;
  const all = [...early, ...members];
  const isIdle = ({ task, awaited }: Operation): boolean => !task && !awaited;
  if (!wait && [all, pre, post, cleanups, prunes].every((operations) => operations.every(isIdle))) return [];
  const pruning = pruneStages(id, prunes, entries);
  const unwritable = all.filter(({ change }) => change.action === 'failed');
  return [
    ...memberStages(early, wanted),
    { do: 'prune', operations: cleanups.map((operation) => ({ ...operation, ungated: true })) },
    ...(pre.length > 0 ? [gateStage({ until: 'written', objects: refsOf(early) })] : []),
    ...hookStages(pre),
    gateStage({ until: 'hooks', objects: refsOf((pre.length > 0 ? pre : pending.pre).slice(-1)) }),
    ...(pruneFirst && prunes.length > 0
      ? [
          gateStage({ until: 'written', objects: refsOf(unwritable) }),
          ...pruning,
          gateStage({ until: 'gone', objects: prunes, strict: true }),
        ]
      : []),
    ...memberStages(members, wanted),
    gateStage({ until: 'written', objects: refsOf(all) }),
    gateStage({ until: 'hooks', objects: refsOf(pending.sync) }),
    ...(wait
      ? [
          gateStage({
            until: 'ready',
            objects: all.flatMap(({ ref }) => wanted.get(keyOf(ref)) ?? []),
            always: true,
          }),
        ]
      : []),
    ...hookStages(post),
    gateStage({ until: 'hooks', objects: refsOf((post.length > 0 ? post : pending.post).slice(-1)) }),
    ...(pruneFirst ? [] : pruning),
  ];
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
