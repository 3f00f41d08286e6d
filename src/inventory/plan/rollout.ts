import { randomUUID } from 'node:crypto';
import type { Ref } from '../../kube/resource.js';
import type { Entries } from '../../ledger/entry.js';
import type { Ledger, Rollout } from '../../ledger/format.js';
import { digest } from '../../manifest/digest.js';
import { isNamespace, keyOf } from '../../manifest/identity.js';
import { isContainer } from '../member/containers.js';
import type { HookEvent } from '../member/hooks.js';
import { holdsValues, hooksFor, type Input, type Wanted } from '../member/wanted.js';
import { liveIn, readOf, type Observed } from '../observe/observed.js';
import type { ApplyOperation, PassOptions } from './apply.js';
import { doneName, nextRollout, phaseOf } from './phase.js';

export interface RolloutEvidence {
  ledger: Ledger | undefined;
  input: Input;
  /** The operations of the members. */
  applies: readonly ApplyOperation[];
  entries: Entries;
  observed: Observed;
  passOptions: PassOptions;
}

/**
 * How an apply stands to the one before. It `takes-over` where only values of a Secret or ConfigMap could differ,
 * and those cannot be compared.
 */
export type Succession = 'starts' | 'joins' | 'takes-over';

/** The rollout that an apply belongs to. Only its first pass decides that. */
export function planRollout(evidence: RolloutEvidence): { rollout: Rollout; succession: Succession } {
  const { ledger, input, passOptions } = evidence;
  const stored = ledger?.rollout;
  const isDeleting = phaseOf(ledger) === 'deleting';
  if (stored && passOptions.sameInputs && !isDeleting) return { rollout: stored, succession: 'joins' };

  const now = { digest: digestOf(input), inputs: passOptions.inputs };
  const start = (open: Rollout['open'], done?: string[]): ReturnType<typeof planRollout> => ({
    rollout: { id: randomUUID(), ...now, open, done },
    succession: 'starts',
  });
  if (isDeleting && isUninstalled(evidence)) return start('install');
  const edited = editedEvents(evidence);
  const differs = stored
    ? !passOptions.sameInputs && (stored.digest !== now.digest || edited.length > 0 || valuesDiffer(evidence))
    : differsFromMembers(evidence);
  if (!differs && !(isDeleting && lacksMembers(evidence))) {
    // Runs that find no rollout in the ledger must come to the same id, since they ask for the same.
    const rollout = passOptions.sameInputs && stored ? stored : { id: now.digest, ...stored, ...now };
    return { rollout, succession: valuesMayDiffer(evidence) ? 'takes-over' : 'joins' };
  }
  // An install that has not finished goes on with the new manifests, so that no install hook is skipped.
  if (stored?.open === 'install')
    return start(
      'install',
      stored.done?.filter((name) => !edited.some((event) => name.startsWith(`${event} `))),
    );
  return start(isDeleting || adoptsAny(evidence) ? 'upgrade' : nextRollout(ledger));
}

/** Tests are left out: they never run, and charts give them random names. */
function digestOf({ members, hooks }: Input): string {
  const objects = [...members.values(), ...hooks.filter(({ hook }) => hook?.events.length)];
  const line = ({ ref, given, digest: placed, storesDigest, standIn }: Wanted): string => {
    if (holdsValues(ref)) return keyOf(ref);
    if (standIn) return standIn;
    // Behind a gate a custom kind may not be served yet, and until it is, its namespace is a guess.
    return storesDigest && ref.group.includes('.') ? digest(given) : placed;
  };
  return digest(objects.map(line).sort().join()).slice(0, 16);
}

/** The ledger has no hash of a Secret or ConfigMap, so a change to one shows only in its own mark. */
function valuesDiffer({ applies, entries }: RolloutEvidence): boolean {
  return applies.some(({ ref, entry: intent }) => {
    if (intent?.outdated !== true || !holdsValues(ref)) return false;
    const entry = entries.get(keyOf(ref));
    return entry?.outdated === undefined && entry?.hook === undefined;
  });
}

/** The events that have run with a hook that is only applied, such as a ConfigMap of SQL, and has been edited since. */
function editedEvents({ ledger, input, entries, observed, passOptions }: RolloutEvidence): HookEvent[] {
  const { open, done = [] } = ledger?.rollout ?? {};
  return (passOptions.hooks === false ? [] : input.hooks).flatMap((hook) => {
    const { ref, digest: wanted } = hook;
    const events = hook.hook?.events ?? [];
    const event = events.find((one) => one === entries.get(keyOf(ref))?.hook);
    if (!event || (hook.runs && !holdsValues(ref)) || (liveIn(observed, ref)?.digest ?? wanted) === wanted)
      return [];
    const hasRun = open
      ? done.includes(doneName({ ...hook, event }, undefined))
      : events.some((one) => /upgrade|sync/.test(one));
    return hasRun ? events : [];
  });
}

/** Whether a run that is waiting may hold other values, which it has yet to write or would write back. */
function valuesMayDiffer({
  ledger,
  input,
  applies,
  entries,
  observed,
  passOptions,
}: RolloutEvidence): boolean {
  const stored = ledger?.rollout;
  if (!stored || passOptions.sameInputs) return false;
  const isLive = ({ ref, digest: wanted }: Wanted): boolean => liveIn(observed, ref)?.digest === wanted;
  const isOpenMember = ({ ref, task }: ApplyOperation): boolean =>
    holdsValues(ref) &&
    (entries.get(keyOf(ref))?.outdated === true || (task !== undefined && !isLive(task.wanted)));
  const isOpenHook = (hook: Wanted): boolean =>
    holdsValues(hook.ref) && !(isLive(hook) && stored.done?.includes(doneName(hook, undefined)));
  const events = stored.open ? ([`pre-${stored.open}`, 'sync', `post-${stored.open}`] as const) : [];
  return (
    stored.inputs !== passOptions.inputs ||
    applies.some(isOpenMember) ||
    events.some((event) => hooksFor(input.hooks, event).some(isOpenHook))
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

/** A Namespace is often made beforehand, and so is what is shared or patched. */
const adoptsAny = ({ input, observed }: RolloutEvidence): boolean =>
  [...input.members.values()].some(
    ({ ref, role }) => !role && !isNamespace(ref) && liveIn(observed, ref) !== undefined,
  );

/** Whether a delete has taken every member. Namespaces and CRDs may have been left for its last hooks. */
function isUninstalled({ input, entries, observed }: RolloutEvidence): boolean {
  const remains = (ref: Ref): boolean => {
    const [read, entry] = [readOf(observed, ref), entries.get(keyOf(ref))];
    if (isContainer(ref) || entry?.hook || (input.members.get(keyOf(ref)) ?? entry)?.role) return false;
    return read.state === 'unknown' ? entry?.uid !== undefined : liveIn(observed, ref)?.terminating === false;
  };
  return ![...entries.values(), ...[...input.members.values()].map(({ ref }) => ref)].some(remains);
}

const lacksMembers = ({ applies }: RolloutEvidence): boolean =>
  applies.some(({ task }) => task?.do === 'create');
