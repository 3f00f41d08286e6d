import type { Entries } from '../../ledger/entry.js';
import type { HookProgress, Ledger } from '../../ledger/format.js';
import { isNamespace, keyOf } from '../../manifest/identity.js';
import { isContainer } from '../member/containers.js';
import type { BadEnd } from '../member/job-end.js';
import { holdsValues, type Wanted } from '../member/wanted.js';
import { liveIn, ownershipOf, type Observed } from '../observe/observed.js';

/** Where an inventory stands. docs/ledger.md draws the steps between the phases. */
export type Phase = 'absent' | 'installing' | 'upgrading' | 'applied' | 'deleting';

export function phaseOf(ledger: Ledger | undefined): Phase {
  if (!ledger) return 'absent';
  const { deletion, rollout, lastRun } = ledger;
  if (deletion) return 'deleting';
  if (rollout?.open) return rollout.open === 'install' ? 'installing' : 'upgrading';
  // Earlier releases recorded a deletion only if it had hooks.
  return lastRun?.verb === 'delete' ? 'deleting' : 'applied';
}

/** What changed manifests would start, as far as the ledger tells. Adopting a live object makes it an upgrade. */
export function nextRollout(ledger: Ledger | undefined): 'install' | 'upgrade' {
  const phase = phaseOf(ledger);
  if (!ledger || phase === 'installing') return 'install';
  const entries = [...ledger.entries.values()];
  const isInstalled =
    phase === 'deleting'
      ? entries.some((entry) => !entry.hook && !isContainer(entry) && !entry.phase)
      : // A Namespace is often made beforehand.
        ledger.rollout !== undefined || entries.some((entry) => entry.uid && !isNamespace(entry));
  return isInstalled ? 'upgrade' : 'install';
}

/** What the hooks of one rollout or deletion are judged from. */
export interface HookFacts {
  observed: Observed;
  entries: Entries;
  progress: HookProgress;
  /** The caller's name for what the manifests were rendered from. */
  inputs?: string;
}

export type HookStatus = 'due' | 'running' | 'done' | BadEnd;

/** How `HookProgress.done` names a hook. With its digest, so that a changed Job is not taken for done. */
export function doneName({ event, ref, digest, runs }: Wanted, inputs: string | undefined): string {
  const version = runs && !holdsValues(ref) ? ` ${inputs ?? digest.slice(0, 12)}` : '';
  return `${event ?? ''} ${keyOf(ref)}${version}`;
}

/** How far a hook has come for its event. One that is only applied is `due` until it is `done`. */
export function hookStatus(facts: HookFacts, hook: Wanted): HookStatus {
  const { observed, entries, progress, inputs } = facts;
  // Earlier releases took any hook but a Job or Pod for done once it was written.
  const names = [doneName(hook, inputs), doneName({ ...hook, runs: undefined }, inputs)];
  if (progress.done?.some((name) => names.includes(name))) return 'done';
  if (!hook.runs || !isStarted(facts, hook)) return 'due';
  const key = keyOf(hook.ref);
  if (hook.runs === 'in-place' && entries.get(key)?.outdated) return 'due';
  const end = observed.completions.get(key)?.is;
  if (end === 'ready') return 'done';
  if (end === 'waiting' && liveIn(observed, hook.ref)?.terminating === false) return 'running';
  if (entries.get(key)?.error !== undefined) return 'reported';
  return end === 'failed' ? 'failed' : 'lost';
}

/** Whether the object that the entry stands for is the one that was started for this event of this rollout. */
export function isStarted({ observed, entries, progress }: HookFacts, { ref, event }: Wanted): boolean {
  const [entry, live] = [entries.get(keyOf(ref)), liveIn(observed, ref)];
  if (entry?.runFor !== progress.id || entry.hook !== event) return false;
  if (entry.phase === undefined) return (live?.uid ?? entry.uid) === entry.uid;
  // A run was killed before it stored the new UID. The entry still has that of the predecessor.
  return (
    live !== undefined && live.uid !== entry.uid && ownershipOf(observed, ref, live, entry).is === 'ours'
  );
}
