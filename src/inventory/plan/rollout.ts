import { randomUUID } from 'node:crypto';
import type { Entries } from '../../ledger/entry.js';
import type { Rollout } from '../../ledger/format.js';
import { digest } from '../../manifest/digest.js';
import { isNamespace, keyOf } from '../../manifest/identity.js';
import { liveIn, type Observed } from '../observe/observed.js';
import type { ApplyOperation, ApplyTerms } from './apply.js';
import { holdsValues, type Input, type Wanted } from '../member/wanted.js';

export interface RolloutEvidence {
  stored: Rollout | undefined;
  input: Input;
  /** The operations of the members. */
  applies: readonly ApplyOperation[];
  entries: Entries;
  observed: Observed;
  terms: ApplyTerms;
}

/** The rollout that this apply belongs to. It is `fresh` if the manifests differ from the last that were applied. */
export function planRollout(evidence: RolloutEvidence): { rollout: Rollout; fresh: boolean } {
  const { stored, input, terms } = evidence;
  if (stored && terms.sameInputs) return { rollout: stored, fresh: false };
  const now = { digest: digestOf(input), inputs: terms.inputs };
  const fresh = stored
    ? stored.digest !== now.digest || valuesDiffer(evidence)
    : differsFromMembers(evidence);
  if (!fresh) return { rollout: { ...stored, id: stored?.id ?? randomUUID(), ...now }, fresh };
  // An install that has not finished goes on with the new manifests, so that no install hook is skipped.
  if (stored?.open === 'install') return { rollout: { ...stored, id: randomUUID(), ...now }, fresh };
  return {
    rollout: { id: randomUUID(), ...now, open: !stored && isFirst(evidence) ? 'install' : 'upgrade' },
    fresh,
  };
}

/** Tests are left out: they never run, and charts give them random names. */
function digestOf({ members, hooks }: Input): string {
  const objects = [...members.values(), ...hooks.filter(({ hook }) => hook?.events.length)];
  const line = ({ ref, given, digest: placed, storesDigest }: Wanted): string => {
    if (holdsValues(ref)) return keyOf(ref);
    // Behind a gate a custom kind may not be served yet, and until it is, its namespace is a guess.
    return storesDigest && ref.group.includes('.') ? digest(given) : placed;
  };
  return digest(objects.map(line).sort().join()).slice(0, 16);
}

/** The ledger has no hash of a Secret or ConfigMap, so a change to one shows only in its own mark. */
function valuesDiffer({ stored, input, applies, entries, observed, terms }: RolloutEvidence): boolean {
  const isNewlyOutdated = ({ ref, entry: intent }: ApplyOperation): boolean => {
    const entry = entries.get(keyOf(ref));
    return (
      holdsValues(ref) &&
      intent?.outdated === true &&
      entry?.outdated === undefined &&
      entry?.hook === undefined
    );
  };
  const isEditedHook = ({ ref, hook, digest }: Wanted): boolean => {
    const applied = liveIn(observed, ref)?.digest ?? digest;
    const runsAgain = hook?.events.some((event) => /upgrade|sync/.test(event));
    const lastRun = hook?.events.some((event) => event === entries.get(keyOf(ref))?.hook);
    return holdsValues(ref) && applied !== digest && runsAgain === true && lastRun === true;
  };
  return (
    applies.some(isNewlyOutdated) ||
    (!stored?.open && terms.hooks !== false && input.hooks.some(isEditedHook))
  );
}

/** For a ledger that records no rollout yet. Its hooks may have been applied as ordinary members. */
function differsFromMembers({ input, applies, entries, observed }: RolloutEvidence): boolean {
  const hooks = new Set(input.hooks.map(({ ref }) => keyOf(ref)));
  const isDropped = ([key, entry]: [string, { held?: string }]): boolean =>
    !input.members.has(key) && !hooks.has(key) && entry.held === undefined;
  const differs = ({ ref, hook, digest }: Wanted): boolean =>
    hook?.events.some((event) => !event.endsWith('delete')) === true &&
    (!entries.has(keyOf(ref)) || (liveIn(observed, ref)?.digest ?? digest) !== digest);
  return (
    applies.some(({ entry }) => entry?.outdated) || [...entries].some(isDropped) || input.hooks.some(differs)
  );
}

/** Nothing was ever applied or adopted, and nothing is adopted now. A Namespace is often made beforehand. */
function isFirst({ input, entries, observed }: RolloutEvidence): boolean {
  const exists = ({ ref }: Wanted): boolean => !isNamespace(ref) && liveIn(observed, ref) !== undefined;
  return (
    ![...input.members.values()].some(exists) &&
    [...entries.values()].every((entry) => !entry.uid || isNamespace(entry))
  );
}
