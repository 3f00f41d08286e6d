import type { Entries, Entry } from '../../ledger/entry.js';
import type { Rollout } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { Input } from '../member/wanted.js';

export interface Stabilized {
  input: Input;
  entries: Entries;
  /** The members that this render lacks, and that stay all the same. */
  omitted: Entry[];
}

/**
 * Two renders of the same `inputs` may hold different objects: a name may be random, and a chart may leave
 * out a Secret that it finds in the cluster. The first render decides what the members are.
 */
export function stabilize(
  input: Input,
  entries: Entries,
  stored: Rollout | undefined,
  inputs: string | undefined,
): Stabilized {
  if (inputs === undefined) return { input, entries, omitted: [] };
  const hooks = new Set(input.hooks.map(({ ref }) => keyOf(ref)));
  const lacking = [...entries].filter(([key]) => !input.members.has(key) && !hooks.has(key));
  if (stored?.inputs !== inputs) {
    // Their pruning may be left to a later run, which must then know that they are to go.
    const marked = lacking.map(([key, entry]): [string, Entry] => [key, { ...entry, outdated: true }]);
    return { input, entries: new Map([...entries, ...marked]), omitted: [] };
  }
  const members = stored.open
    ? input.members
    : new Map([...input.members].filter(([key]) => entries.has(key)));
  const omitted = lacking.flatMap(([, entry]) => (entry.outdated ? [] : entry));
  return { input: { ...input, members }, entries, omitted };
}
