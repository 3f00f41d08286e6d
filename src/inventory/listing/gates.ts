import type { Entries, Entry } from '../../ledger/entry.js';
import { describe, keyOf } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import { waitsFor } from '../health/waiting.js';

const NAMED = 3;

const nameAll = (entries: readonly Entry[]): string | undefined =>
  listSome(entries.map(describe), NAMED) || undefined;

/** A run that gives up at a gate notes that as an error on each entry behind it. Those have not failed. */
export const withoutGateError = (entry: Entry): Entry =>
  entry.outdated && entry.error?.startsWith(waitsFor([]).message) ? { ...entry, error: undefined } : entry;

/** What an entry behind a gate waits for: a hook that runs first, else its dependencies, else an earlier wave. */
export function blockersAmong(unready: readonly Entry[]): (entry: Entry) => string | undefined {
  const hooks = nameAll(unready.filter(({ hook }) => hook?.startsWith('pre-')));
  const members: Entries = new Map(
    unready.filter(({ hook, held }) => !hook && !held).map((entry) => [keyOf(entry), entry]),
  );
  const firstWave = [...members.values()].reduce((first, { wave = 0 }) => Math.min(first, wave), Infinity);
  const inFirstWave = nameAll([...members.values()].filter(({ wave = 0 }) => wave === firstWave));
  return ({ dependsOn = [], wave = 0 }) =>
    hooks ??
    nameAll(dependsOn.flatMap((key) => members.get(key) ?? [])) ??
    (inFirstWave && wave > firstWave ? `${inFirstWave} in wave ${firstWave}` : undefined);
}
