import type { Ref } from '../../kube/resource.js';
import type { Entry } from '../../ledger/entry.js';
import type { Manifest } from '../../manifest/object.js';
import type { Live } from '../observe/live.js';
import type { Observed } from '../observe/observed.js';
import type { Explanation } from '../failure.js';

/** All that decides what becomes of the entries that are no longer wanted. */
export type GuardInput = Readonly<{
  observed: Observed;
  /** The objects that must outlive the run. */
  wanted: readonly { ref: Ref; manifest?: Manifest }[];
  wantedUids: ReadonlySet<string>;
  dropped: readonly Entry[];
  /** By identity: the members that could not be deleted. */
  stuck: ReadonlyMap<string, Ref>;
  /** `delete` must finish, so it releases what `prune` would hold. */
  mode: 'prune' | 'delete';
  deleteContents: boolean;
}>;

/** The live object under the name of an entry that is no longer wanted. */
export interface PruneCandidate {
  entry: Entry;
  /** Where it is served now. */
  ref: Ref;
  live: Live;
}

/** Why a candidate is not deleted. `heldBy` is a stranger's object inside it. */
export type Objection = Explanation & { heldBy?: Ref };

/** Gives the reason not to delete a candidate, if it has one. */
export type Guard = (candidate: PruneCandidate, input: GuardInput) => Objection | undefined;
