import type { Metadata } from '../../kube/resource.js';
import type { ReadResult } from '../../kube/read-many.js';
import { FIELD_MANAGER } from '../../kube/write.js';
import type { Entry } from '../../ledger/entry.js';
import type { Ledger } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import { failureOf } from '../run/failure.js';
import { isOurApply } from '../member/fingerprint.js';
import type { EntryStatus } from './listing.js';
import type { Live } from '../observe/live.js';
import { ownershipOf, type Observed } from '../observe/observed.js';
import { stillTerminating } from '../plan/waiting.js';
import { objectId } from '../result.js';
import { releaseCommand } from '../member/spelling.js';

type Editors = NonNullable<EntryStatus['editors']>;

export interface Examined extends Live {
  editors: Editors;
  createdAt: string | undefined;
}

type Finding = Pick<EntryStatus, 'state' | 'message' | 'next' | 'finalizers' | 'editors'>;

/** An entry's state, and if it is not well, why and what to do. There is no sighting if no member was read. */
export function diagnose(
  observed: Observed,
  ledger: Ledger,
  entry: Entry,
  read: ReadResult<Examined> | undefined,
): EntryStatus {
  const { phase, error, held } = entry;
  const release = releaseCommand(observed.id, entry);
  const verb = ledger.lastRun?.verb === 'delete' ? 'delete' : 'apply';
  const again = ledger.owner ? `let the operator reconcile ${describe(ledger.owner)}` : `${verb} again`;

  const find = (): Finding => {
    if (
      read?.state === 'live' &&
      read.object.terminating &&
      ownershipOf(observed, entry, read.object, entry).is === 'ours'
    ) {
      const { message } = stillTerminating(entry, read.object);
      const next = `get its controller to finish, or stop waiting for it: ${release}`;
      return { state: 'terminating', message, finalizers: [...read.object.finalizers], next };
    }
    if (phase === 'pending') {
      if (error)
        return { state: 'pending', message: 'it was not applied', next: `fix the cause, and ${again}` };
      return {
        state: 'pending',
        message: 'a run is applying it, or was killed',
        next: `wait for the run, or ${again}`,
      };
    }
    if (!read) return { state: 'unknown' };
    if (read.state === 'unknown') {
      const { reason, message } = failureOf(read.error);
      return {
        state: 'unknown',
        message,
        next: reason === 'forbidden' ? 'ask for the right to get it' : `repair its API, or: ${release}`,
      };
    }
    if (read.state === 'absent') {
      if (entry.once)
        return {
          state: 'missing',
          message: 'it is created only once',
          next: `to have it created again: ${release}`,
        };
      return {
        state: 'missing',
        message: phase ? 'it was pruned' : 'something else deleted it',
        next: again,
      };
    }
    const live = read.object;
    const ownership = ownershipOf(observed, entry, live, entry);
    if (ownership.is === 'rival') {
      return {
        state: 'moved',
        message: `it belongs to the inventory ${ownership.inventory} now`,
        next: `drop it from the manifests, or: ${release}`,
      };
    }
    if (ownership.is === 'stranger') {
      const message = `it was deleted, and another of its name was created at ${live.createdAt ?? 'an unknown time'}`;
      return { state: 'replaced', message, next: `apply with --adopt to take the new one, or: ${release}` };
    }
    if (entry.fingerprint !== undefined && entry.fingerprint !== live.fingerprint) {
      const { editors } = live;
      const who = editors.slice(0, 3).map(({ manager, time }) => (time ? `${manager} at ${time}` : manager));
      const message =
        who.length > 0
          ? `edited by ${who.join(', ')}`
          : 'a field was removed, which leaves no trace of who did it';
      return { state: 'drifted', message, editors, next: `${again} to repair it` };
    }
    if (error)
      return { state: 'present', next: `fix the cause and ${again}${phase ? `, or: ${release}` : ''}` };
    if (held) return { state: 'present', next: `it is pruned once that changes. To keep it: ${release}` };
    return phase
      ? { state: 'present', message: 'a run is deleting it, or was killed', next: again }
      : { state: 'present' };
  };

  const finding = find();
  const notes = [
    finding.message,
    error && error !== finding.message && `last error: ${error}`,
    held && `held: ${held}`,
  ];
  const message = notes.filter(Boolean).join('; ') || undefined;
  const createdAt = read?.state === 'live' ? read.object.createdAt : undefined;
  const status = { ...objectId(entry, entry.uid), ...finding, message, phase, error, held, createdAt };
  return Object.fromEntries(
    Object.entries(status).filter(([, value]) => value !== undefined),
  ) as unknown as EntryStatus;
}

/** The managers that may have taken a field from us, the latest first. The server gives no time for a scale. */
export function editorsOf({ managedFields = [] }: Metadata): Editors {
  const applied = managedFields.find(isOurApply)?.time ?? '';
  return managedFields
    .filter(
      ({ manager, subresource, time = applied }) =>
        manager !== FIELD_MANAGER && subresource !== 'status' && time >= applied,
    )
    .sort((a, b) => Date.parse(b.time ?? '9999') - Date.parse(a.time ?? '9999'))
    .map(({ manager = 'unknown', time }) => ({ manager, ...(time && { time }) }));
}
