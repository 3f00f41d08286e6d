import type { ReadResult } from '../../kube/read-many.js';
import type { Entry } from '../../ledger/entry.js';
import { withRemedy, type Wording } from '../../messages/remedy.js';
import { isJob } from '../member/hooks.js';
import { releaseCommand } from '../member/spelling.js';
import { ownershipOf, type Observed } from '../observe/observed.js';
import { failureOf } from '../failure.js';
import type { Examined } from './examine.js';
import type { EntryStatus } from './listing.js';
import { nameOf } from '../../ledger/format.js';

/** What the advice for every entry of one inventory depends on. */
export interface AdviceContext {
  observed: Observed;
  wording: Wording;
  /** How the last run is repeated: "apply again", or by the operator. */
  again: string;
  /** What an entry behind a gate waits for, if anything still. */
  blockersOf: (entry: Entry) => string | undefined;
}

export type Finding = Pick<
  EntryStatus,
  'state' | 'message' | 'next' | 'finalizers' | 'editors' | 'deprecated'
>;

/** An entry's state, and if it is not well, why and what to do. There is no `read` if no member was read. */
export function diagnose(
  entry: Entry,
  read: ReadResult<Examined> | undefined,
  given: AdviceContext,
): Finding {
  const deprecated = read?.state === 'live' ? read.object.deprecated : undefined;
  return { ...stateOf(entry, read, given), deprecated };
}

function stateOf(entry: Entry, read: ReadResult<Examined> | undefined, given: AdviceContext): Finding {
  const release = releaseCommand(given.observed.id, entry);
  const live = read?.state === 'live' ? read.object : undefined;
  const ownership = live && ownershipOf(given.observed, entry, live, entry);
  if (live?.terminating && ownership?.is === 'ours') {
    const message = live.health.is === 'ready' ? 'terminating' : live.health.why;
    const next = `remove what holds it, or get its finalizer's controller to finish. To stop waiting for it: ${release}`;
    return { state: 'terminating', message, finalizers: [...live.finalizers], next };
  }
  if (entry.role === 'patch' && read?.state === 'absent')
    return {
      state: 'missing',
      message: 'a patch never creates its object',
      next: `have it created, and ${given.again}`,
    };
  if (entry.phase === 'pending') return unapplied(entry, given);
  if (!read) return { state: 'unknown' };
  if (read.state === 'unknown') {
    const { reason, message } = failureOf(read.error);
    const next = reason === 'forbidden' ? 'ask for the right to get it' : `repair its API, or: ${release}`;
    return { state: 'unknown', message, next };
  }
  if (!live) return absent(entry, given, release);
  if (ownership?.is === 'elsewhere') {
    const message = `it belongs to the inventory ${ownership.inventory} now`;
    return { state: 'moved', message, next: `drop it from the manifests, or: ${release}` };
  }
  if (ownership?.is === 'stranger') {
    const message = `it was deleted, and another of its name was created at ${live.createdAt ?? 'an unknown time'}`;
    const remedy = { goal: 'To take the new one with the next apply', option: 'adopt', value: true };
    const next = withRemedy({ message: 'decide whose it is', remedy }, given.wording);
    return { state: 'replaced', message, next: `${next}. To leave it alone: ${release}` };
  }
  // No apply repairs a hook: it is made anew for each rollout.
  const written = entry.role === 'shared' ? live.markedFingerprint : entry.fingerprint;
  const now =
    entry.role === 'patch' ? live.patches?.get(nameOf(given.observed.id))?.fingerprint : live.fingerprint;
  const drifted = !entry.hook && written !== undefined && written !== now;
  return drifted ? edited(live, given) : { state: 'present', ...intact(entry, live, given, release) };
}

function unapplied(entry: Entry, given: AdviceContext): Finding {
  const { again } = given;
  if (entry.error)
    return { state: 'pending', message: 'it was not applied', next: `fix the cause, and ${again}` };
  if (entry.outdated) return { state: 'pending', ...gated(entry, given) };
  return {
    state: 'pending',
    message: 'a run is applying it, or was killed',
    next: `wait for the run, or ${again}`,
  };
}

function gated(entry: Entry, { again, blockersOf }: AdviceContext): Omit<Finding, 'state'> {
  const what = entry.uid ? 'a change to it is not applied yet' : 'it is not created yet';
  const blockers = blockersOf(entry);
  if (!blockers) return { message: what, next: `wait for the run, or ${again}` };
  return { message: `${what}: it waits for ${blockers}`, next: `get what it waits for ready, and ${again}` };
}

function absent(
  { completed, hook, once, phase, error, watchFrom }: Entry,
  { again }: AdviceContext,
  release: string,
): Finding {
  if (phase) return { state: 'missing', message: 'it was pruned', next: again };
  if (hook && error)
    return { state: 'missing', message: `its ${hook} run failed`, next: `fix the cause, and ${again}` };
  if (completed) return { state: 'completed' };
  if (once)
    return {
      state: 'missing',
      message: 'it is created only once',
      next: `to have it created again: ${release}`,
    };
  if (watchFrom) {
    const next = `${error ? 'fix the cause, and ' : ''}${again}, which runs the Job again`;
    return { state: 'missing', message: 'it is gone, and was not seen to complete', next };
  }
  return { state: 'missing', message: 'something else deleted it', next: again };
}

function edited({ editors, scaledTo }: Examined, { again }: AdviceContext): Finding {
  const who = editors.slice(0, 3).map(({ manager, time }) => (time ? `${manager} at ${time}` : manager));
  const seen = [
    who.length > 0 && `edited by ${who.join(', ')}`,
    scaledTo !== undefined && `it is scaled to ${scaledTo} replica${scaledTo === 1 ? '' : 's'}`,
  ];
  const message =
    seen.filter(Boolean).join('; ') ||
    'a field was removed, which leaves no trace of who did it. A diff shows which';
  return { state: 'drifted', message, editors, next: `${again} to repair it` };
}

/** The object is ours and as we applied it. The ledger may still have work left for it, or it may be unready. */
function intact(
  entry: Entry,
  { health }: Examined,
  given: AdviceContext,
  release: string,
): Omit<Finding, 'state'> {
  const { phase, error, held, outdated, hook } = entry;
  const { again } = given;
  if (health.is === 'failed' && !phase && !held && (error ?? !outdated)) {
    const hasRun = !hook && isJob(entry);
    const rerun = `fix the cause and ${again}. Unless that recreates the Job, first delete the Job (its logs go with it)`;
    return { next: hasRun ? rerun : `fix the cause and ${again}` };
  }
  if (error) return { next: `fix the cause and ${again}${phase ? `, or: ${release}` : ''}` };
  if (held) return { next: `it is pruned once that changes. To keep it: ${release}` };
  if (phase) return { message: 'a run is deleting it, or was killed', next: again };
  if (outdated) return gated(entry, given);
  return health.is === 'ready' ? {} : { next: `wait. If it stays so, fix the cause and ${again}` };
}
