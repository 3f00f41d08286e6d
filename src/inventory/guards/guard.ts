import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import { describe, type Identity } from '../../manifest/identity.js';
import type { Explanation } from '../run/failure.js';
import type { Live } from '../observe/live.js';
import type { Pruning } from '../plan/prune.js';

/** The live object under the name of an entry that is no longer wanted. */
export interface Candidate {
  entry: Entry;
  /** Where it is served now. */
  ref: Ref;
  live: Live;
}

/** Gives the reason not to delete a candidate, if it has one. */
export type Guard = (candidate: Candidate, pruning: Pruning) => Explanation | undefined;

const NAMED = 5;

export function nameSome(objects: readonly Identity[]): string {
  const names = [...new Set(objects.map(describe))].sort();
  return names.slice(0, NAMED).join(', ') + (names.length > NAMED ? ` and ${names.length - NAMED} more` : '');
}
