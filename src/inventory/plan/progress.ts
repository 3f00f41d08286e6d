import type { Entries, Entry } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import { hooksFor, type Wanted, type WantedSet } from '../member/wanted.js';
import { isUnfinished, type ObjectResult } from './operation.js';
import { doneName } from './phase.js';

/** The keys of the ledger that a pass may set, beside its entries. */
export type Records = Pick<Ledger, 'rollout' | 'deletion' | 'takeover' | 'deleteHooks'>;

/** What a rollout or a deletion has left to do as a pass starts. */
export type Remaining = { hooks: readonly Wanted[] } & (
  { of: 'rollout'; members: WantedSet; spent: readonly Entry[] } | { of: 'deletion' }
);

/** The rollout or deletion as it stands after a pass. */
export function recordsAfter(
  { rollout, deletion }: Records,
  remaining: Remaining,
  results: readonly ObjectResult[],
  entries: Entries,
): Records {
  const written = new Set(
    results.flatMap(({ ref, change }) =>
      change.hook && !isUnfinished(change) ? change.hook + keyOf(ref) : [],
    ),
  );
  // A Job is done only when a later pass has seen its end.
  const applied = remaining.hooks
    .filter(({ ref, runs, event = '' }) => !runs && written.has(event + keyOf(ref)))
    .map((hook) => doneName(hook, undefined));
  const add = (done: string[] = []): string[] | undefined =>
    done.length + applied.length > 0 ? [...done, ...applied] : undefined;
  if (remaining.of === 'deletion') return { deletion: deletion && { ...deletion, done: add(deletion.done) } };

  const isApplied = ([key, { unserved }]: [string, Wanted]): boolean =>
    !unserved && entries.has(key) && !entries.get(key)?.outdated;
  const finished =
    remaining.hooks.length === 0 &&
    [...remaining.members].every(isApplied) &&
    remaining.spent.every((entry) => !entries.has(keyOf(entry)) || entries.get(keyOf(entry))?.held);
  const next = finished ? { open: undefined, done: undefined } : { done: add(rollout?.done) };
  return { rollout: rollout && { ...rollout, ...next } };
}

/** The most that the lists of hooks that have run can take: an open rollout's, and a deletion's beside it. */
export function progressBytes(hooks: readonly Wanted[], inputs?: string): number {
  const bytes = (...events: Parameters<typeof hooksFor>[1][]): number =>
    events
      .flatMap((event) => hooksFor(hooks, event))
      .reduce((sum, hook) => sum + Buffer.byteLength(JSON.stringify(doneName(hook, inputs))) + 1, 0);
  return (
    Math.max(bytes('pre-install', 'post-install'), bytes('pre-upgrade', 'post-upgrade')) +
    bytes('sync', 'pre-delete', 'post-delete')
  );
}
