import { readMany, type Api } from '../../kube/read-many.js';
import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { stillTerminating } from '../health/waiting.js';
import { liveOf } from '../observe/live.js';
import type { Present } from '../observe/observed.js';
import { waiting, type ObjectResult } from '../plan/operation.js';

/** Looks once at objects that were just deleted, and gives those that are still there, as they are now. */
export async function stillPresent<T extends Present>(api: Api, objects: readonly T[]): Promise<T[]> {
  const refs = objects.map(({ ref }) => ref);
  const reads = await readMany(api, refs, 'metadata', liveOf);
  return objects.flatMap((object) => {
    const read = reads.get(keyOf(object.ref));
    if (!read || read.state === 'unknown') return [object];
    return read.state === 'live' && read.object.uid === object.live.uid
      ? [{ ...object, live: read.object }]
      : [];
  });
}

/** For an object that waits until it is gone, or until its predecessor of the same name is. */
export const waitingUntilGone = (ref: Ref, entry: Entry | undefined, live: Present['live']): ObjectResult =>
  waiting(ref, entry, stillTerminating(ref, live), { ref, until: 'gone', uid: live.uid });
