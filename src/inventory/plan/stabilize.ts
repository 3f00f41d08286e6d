import type { Entries, Entry } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { keyOf } from '../../manifest/identity.js';
import type { Input, Wanted } from '../member/wanted.js';
import { objectId, type Skipped } from '../result.js';
import type { Earlier } from './overlap.js';
import { phaseOf } from './phase.js';

export interface Stabilized {
  input: Input;
  entries: Entries;
  /** The members that this render lacks, and that stay all the same. */
  omitted: Entry[];
  /** The objects of this render that do not become members. */
  skipped: Skipped[];
}

const RELEASED = 'another run has released it while this one was waiting';
const FROZEN = 'it is no member, and unchanged inputs add none. To apply it, change the inputs';

/**
 * Two renders of the same `inputs` may hold different objects: a name may be random, and a chart may leave
 * out a Secret that it finds in the cluster. The first render decides what the members are.
 */
export function stabilize(
  input: Input,
  entries: Entries,
  ledger: Ledger | undefined,
  inputs: string | undefined,
  earlier?: Earlier,
): Stabilized {
  const isSame = inputs !== undefined && inputs === ledger?.rollout?.inputs;
  const isFrozen = isSame && phaseOf(ledger) === 'applied';
  const skipped: Skipped[] = [];
  const isMember = ([key, { ref }]: [string, Wanted]): boolean => {
    const message = earlier?.removed.has(key) ? RELEASED : isFrozen && !entries.has(key) && FROZEN;
    if (message) skipped.push({ ...objectId(ref), reason: 'not-member', message });
    return !message;
  };
  const members = (earlier ?? isFrozen) ? new Map([...input.members].filter(isMember)) : input.members;
  const stable = { input: { ...input, members }, entries, omitted: [], skipped };
  if (inputs === undefined) return stable;

  const hooks = new Set(input.hooks.map(({ ref }) => keyOf(ref)));
  const lacking = [...entries].filter(([key]) => !input.members.has(key) && !hooks.has(key));
  if (isSame) return { ...stable, omitted: lacking.flatMap(([, entry]) => (entry.outdated ? [] : entry)) };
  // Their pruning may be left to a later run, which must then know that they are to go.
  const marked = lacking.map(([key, entry]): [string, Entry] => [key, { ...entry, outdated: true }]);
  return { ...stable, entries: new Map([...entries, ...marked]) };
}
