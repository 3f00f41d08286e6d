import { objectId, type Change, type Skipped } from '../inventory/result.js';
import type { Run } from '../inventory/run/run.js';
import { hasCode } from '../kube/errors.js';
import { messageOf } from '../manifest/errors.js';
import { keyOf } from '../manifest/identity.js';
import type { Found, Live } from './candidate.js';
import { sightCandidates } from './lookup.js';
import { unreferencedParents } from './parents.js';
import { skipOf } from './skip.js';

/** The candidates, sorted by what the cluster says of each. */
export interface Survey {
  /** Every one that exists, member or not. */
  live: Live[];
  members: Live[];
  skipped: Skipped[];
  /** Those that could not be read, and so may be members. */
  failed: Change[];
}

export async function survey({ api, id }: Run, found: Found): Promise<Survey> {
  const lookups = await sightCandidates(api, found.candidates);
  lookups.sort((a, b) => (keyOf(a.ref) < keyOf(b.ref) ? -1 : 1));
  const live = lookups.filter((lookup) => lookup.state === 'live');
  const parents = await unreferencedParents(api.client, live);

  const sorted: Survey = { live, members: [], skipped: [], failed: [] };
  for (const lookup of lookups) {
    const { ref } = lookup;
    if (lookup.state === 'absent') {
      sorted.skipped.push({ ...objectId(ref), reason: 'not-found', message: lookup.message });
    } else if (lookup.state === 'unknown') {
      const reason = hasCode(lookup.error, 403) ? 'forbidden' : 'unavailable';
      sorted.failed.push({ action: 'failed', ...objectId(ref), reason, message: messageOf(lookup.error) });
    } else {
      const skip = skipOf({ ...lookup, parent: parents.get(keyOf(ref)) }, id, found);
      if (skip) sorted.skipped.push({ ...objectId(ref, lookup.metadata.uid), ...skip });
      else sorted.members.push(lookup);
    }
  }
  return sorted;
}
