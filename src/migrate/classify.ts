import { objectId, type Change, type Skipped } from '../inventory/result.js';
import type { Run } from '../inventory/run/run.js';
import { hasCode } from '../kube/errors.js';
import { messageOf } from '../manifest/errors.js';
import { keyOf } from '../manifest/identity.js';
import { IS_HOOK, type Findings, type LiveObject } from './candidate.js';
import { readCandidates } from './read-candidates.js';
import { unreferencedParents } from './parents.js';
import { skipOf, type Inspected } from './skip.js';

/** The candidates, sorted by what the cluster says of each. */
export interface Classified {
  /** Every one that exists, member or not. */
  live: LiveObject[];
  members: Inspected[];
  skipped: Skipped[];
  /** Those that were named, that exist, and that are skipped although they are no hook and no bookkeeping. */
  leftOut: Skipped[];
  /** Those that could not be read, and so may be members. */
  failed: Change[];
}

export async function classifyCandidates(run: Run, found: Findings): Promise<Classified> {
  const { api } = run;
  const reads = await readCandidates(api, found.candidates);
  reads.sort((a, b) => (keyOf(a.ref) < keyOf(b.ref) ? -1 : 1));
  const live = reads.filter((read) => read.state === 'live');
  const parents = await unreferencedParents(api.client, live);

  const sorted: Classified = { live, members: [], skipped: [], leftOut: [], failed: [] };
  for (const read of reads) {
    const { ref } = read;
    if (read.state === 'absent') {
      sorted.skipped.push({ ...objectId(ref), reason: 'not-found', message: read.message });
    } else if (read.state === 'unknown') {
      const reason = hasCode(read.error, 403) ? 'forbidden' : 'unavailable';
      sorted.failed.push({ action: 'failed', ...objectId(ref), reason, message: messageOf(read.error) });
    } else {
      const skip = skipOf({ ...read, parent: parents.get(keyOf(ref)) }, run, found);
      if (!skip) {
        sorted.members.push(read);
        continue;
      }
      const skipped = { ...objectId(ref, read.metadata.uid), ...skip };
      sorted.skipped.push(skipped);
      const doubtful = ['not-member', 'controlled'].includes(skip.reason) && skip.message !== IS_HOOK;
      if (doubtful && !read.incidental) sorted.leftOut.push(skipped);
    }
  }
  return sorted;
}
