import type { Api, ReadResult } from '../../kube/read-many.js';
import type { Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { readCompletions } from '../observe/completions.js';
import type { Examined } from './examine.js';

/** An entry, and what was read of its object, if that was read. */
export interface EntryRead {
  entry: Entry;
  read: ReadResult<Examined> | undefined;
}

const isLeaving = ({ entry, read }: EntryRead): boolean =>
  !entry.phase && (read?.state === 'absent' || (read?.state === 'live' && read.object.terminating));

/** A Job's TTL may remove it while no run is watching. This adds how it ended, as the next apply would learn it. */
export async function withEndedJobs(api: Api, all: readonly EntryRead[]): Promise<EntryRead[]> {
  const unseen = all
    .filter(isLeaving)
    .flatMap(({ entry }) => (entry.watchFrom && !entry.completed ? entry : []));
  const ends = await readCompletions(api, unseen);
  return all.map((one) => {
    const { entry } = one;
    const end = ends.get(keyOf(entry));
    if (end?.is === 'failed') return { ...one, entry: { ...entry, error: entry.error ?? end.why } };
    if (!isLeaving(one) || !(entry.completed ?? end?.is === 'ready')) return one;
    return { entry: { ...entry, completed: true }, read: { state: 'absent' } };
  });
}
