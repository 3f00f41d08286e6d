import { randomBytes, randomUUID } from 'node:crypto';
import { InputError } from '../manifest/errors.js';
import type { Entries, Entry } from './entry.js';
import { encode, type LedgerData } from './format.js';

// A ConfigMap holds 1 MiB. The rest of it is for the lock, the last run and the notes.
const ENTRY_BYTES = 960 * 1024;
const NOTE_BYTES = 48 * 1024;
const SPARE_BYTES = 4 * 1024;
const NOTE_LENGTH = 400;

/** What a run will add to the entries that it plans. */
export interface Growth {
  /** The identities whose entries will hold a digest. */
  digests?: { has(key: string): boolean };
  /** For the lists of hooks that have run. */
  bytes?: number;
}

/** Refuses entries that could not be committed once each has its UID and fingerprint, which do not compress. */
export function assertFits(entries: Entries, stored: Entries = new Map(), growth: Growth = {}): void {
  const reserved = Math.max((growth.bytes ?? 0) - SPARE_BYTES, 0);
  const roughly = roughSize(entries);
  // The measure varies by a few bytes, and a ledger at the limit must still be updated, pruned and deleted.
  const isNoLarger = roughly <= roughSize(stored) && [...entries.keys()].every((key) => stored.has(key));
  // Even random names lose a quarter of their size to gzip.
  if ((isNoLarger && reserved === 0) || roughly + reserved <= ENTRY_BYTES) return;

  const committed = new Map<string, Entry>();
  for (const [key, { error, reason, held, ...entry }] of entries) {
    const digest = growth.digests?.has(key) ? randomBytes(16).toString('hex') : entry.digest;
    committed.set(key, {
      ...entry,
      digest,
      uid: entry.uid ?? randomUUID(),
      fingerprint: randomUUID().slice(-12),
    });
  }
  const bytes = sizeOf(encode({ entries: committed })) + reserved;
  if (bytes > ENTRY_BYTES) {
    throw new InputError(
      `${entries.size} objects are too many for one ledger: they need ${Math.ceil(bytes / 1024)} KiB` +
        `${reserved > 0 ? ' with the record of their hooks' : ''}, and it holds ${ENTRY_BYTES / 1024} KiB. ` +
        `Split them between inventories${reserved > 0 ? ', or run without hooks' : ''}.`,
    );
  }
}

function roughSize(entries: Entries): number {
  let bytes = 0;
  for (const {
    group,
    kind,
    plural,
    namespace,
    name,
    wave,
    dependents = [],
    dependsOn = [],
  } of entries.values()) {
    const text = [group, kind, plural, namespace, name, wave, ...dependsOn].join('","');
    // An upper bound: the keys, UID and hashes of an entry, and the longest reference for each dependent.
    bytes += 280 + Buffer.byteLength(text) + 1000 * dependents.length;
  }
  return bytes;
}

/** Shortens the notes, so that no number of failures can make a commit too large. */
export function withShortNotes(entries: Entries, mask: (note: string) => string): Map<string, Entry> {
  let room = NOTE_BYTES;
  const shorten = (note: string | undefined): string | undefined => {
    if (note === undefined) return undefined;
    const short = room > 0 ? shortNote(mask(note)) : '…';
    room -= Buffer.byteLength(short);
    return short;
  };
  const shortened = new Map(entries);
  for (const [key, entry] of entries) {
    const { error, reason, held } = entry;
    if (error ?? held ?? reason) {
      shortened.set(key, { ...entry, error: shorten(error), reason: error && reason, held: shorten(held) });
    }
  }
  return shortened;
}

/** Cuts the middle: the server's messages name the object first and give the cause last. */
export function shortNote(note: string, length: number = NOTE_LENGTH): string {
  return note.length <= length ? note : `${note.slice(0, length / 2)} … ${note.slice(3 - length / 2)}`;
}

function sizeOf({ data, binaryData }: LedgerData): number {
  return (
    Buffer.byteLength(data?.entries ?? '') + Buffer.byteLength(binaryData?.['entries.gz'] ?? '', 'base64')
  );
}
