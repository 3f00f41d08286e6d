import type { Entries, Entry } from '../../ledger/entry.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import { applyStages } from '../member/order.js';

const NAMED = 3;

const nameAll = (entries: readonly Entry[]): string | undefined =>
  listSome(entries.map(describe), NAMED) || undefined;

/** A run that gives up at a gate notes that as an error on each entry behind it. Those have not failed. */
export const withoutGateError = (entry: Entry): Entry =>
  entry.outdated && entry.reason === 'blocked' ? { ...entry, error: undefined } : entry;

/** What an entry behind a gate waits for: a hook that runs first, else its dependencies, else an earlier wave. */
export function blockersAmong(
  entries: Entries,
  unready: readonly Entry[],
): (entry: Entry) => string | undefined {
  const hooks = nameAll(unready.filter(({ hook }) => hook?.startsWith('pre-')));
  const members: Entries = new Map(
    unready.filter(({ hook, held }) => !hook && !held).map((entry) => [keyOf(entry), entry]),
  );
  const stages =
    members.size > 0 ? applyStages([...entries.values()].map((entry) => ({ ref: entry, order: entry }))) : [];
  const waves = new Map(stages.flatMap((stage) => stage.map(({ ref }) => [keyOf(ref), stage.wave] as const)));
  const closed = stages.find((stage) => stage.some(({ ref }) => members.has(keyOf(ref))))?.wave ?? Infinity;
  const inClosed = nameAll([...members].flatMap(([key, entry]) => (waves.get(key) === closed ? entry : [])));
  return (entry) =>
    hooks ??
    nameAll(entry.dependsOn?.flatMap((key) => members.get(key) ?? []) ?? []) ??
    (inClosed && (waves.get(keyOf(entry)) ?? 0) > closed ? `${inClosed} in wave ${closed}` : undefined);
}
