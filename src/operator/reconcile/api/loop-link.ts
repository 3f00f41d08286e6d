import type { Stored } from '../../../kube/resource.js';
import type { Identity } from '../../../manifest/identity.js';
import type { Revision } from './revision.js';

/** An object that a step's result depends on. */
export interface ObjectInterest extends Identity {
  /**
   * What wakes the owner. For a `member`, drift. For `health`, drift or a new status. For a `source`, any
   * change. For `proof`, its deletion: any other change only means that the next step must read the cluster.
   */
  role: 'member' | 'health' | 'source' | 'proof';
  /** As the step read it. Absent if it did not. */
  seen?: Revision;
  /** As the step's own apply left it. */
  applied?: Revision;
  /** Until this time on the monotonic clock, a change does not wake the owner yet. */
  pausedUntil?: number;
  /** All objects of this use are in one namespace, so a watch there is enough. */
  local?: true;
}

/** The objects that a `list` would give. An empty namespace means all. */
export interface ListInterest extends Omit<Identity, 'name'> {
  role: 'list';
  selector?: string;
}

export type Interest = ObjectInterest | ListInterest;

/** All that a step's result depends on. */
export interface Interests {
  objects: readonly Interest[];
  /** A hash of the served kinds, if the step depends on them. */
  catalog?: string;
  /** When the step began to read, on the monotonic clock. */
  readAt: number;
}

/** What a loop offers to a step, behind `Step.loop`. */
export interface LoopLink {
  /**
   * Why the step runs. `owner`: it has changed, or was enqueued. `timer`: its pause is over. `watch`: a member or
   * a source has changed. `recheck`: at most a member's status has, or a watch may have missed something.
   */
  cause: 'owner' | 'timer' | 'watch' | 'recheck';
  /** The owner as an unbroken watch last gave it. */
  watchedOwner?: Stored;
  /** Whether the connection's cached discovery follows the cluster. */
  followsCatalog: boolean;
  /** Lets another step have this one's worker until `slow` settles. */
  yieldWorker: (slow: Promise<unknown>) => Promise<unknown>;
  /** Says what to watch from now on. */
  watch: (interests: Interests) => void;
  /** Whether unbroken watches show that all of it is still as it was read. */
  unchanged: (interests: Interests) => boolean;
}
