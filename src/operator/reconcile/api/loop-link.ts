import type { Depth, Query } from '../../../kube/reader.js';
import type { Endpoint, Metadata, Ref, Stored } from '../../../kube/resource.js';
import type { Identity } from '../../../manifest/identity.js';
import type { Revision } from './revision.js';

/** An object that a step's result depends on. */
export interface ObjectInterest extends Identity {
  /**
   * What wakes the owner. For a `member`, drift. For `health`, drift or a new status. For a `source`, any
   * change. For `proof`, only its deletion.
   */
  role: 'member' | 'health' | 'source' | 'proof';
  /** As the step read it. Absent if it did not. */
  seen?: Revision;
  /** As the step's own write left it. */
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

/** An object, or undefined if it is absent. */
export interface Answer {
  object: Stored | undefined;
}

/** The server's reply to a read or write. `account` is the one that was impersonated to read it, if any. */
export interface Reply extends Answer {
  ref: Ref;
  depth: Depth;
  account: string | undefined;
}

export interface ListReply {
  items: readonly Metadata[];
  account: string | undefined;
}

/** The last that the server has told one step. */
export interface Replies {
  about: (object: Identity) => Reply | undefined;
  toList: (list: ListInterest) => ListReply | undefined;
}

/**
 * What a loop's watches have shown, and the replies that its steps have had. It answers only from a watch that is
 * unbroken, and to an impersonated `account` only about what that has read itself, or is allowed.
 */
export interface Cache {
  /** On the monotonic clock. Nothing in it is older. */
  readonly startedAt: number;
  /** Starts the watches on these objects' kinds, and waits for their lists. It never rejects. */
  fill: (objects: Iterable<Identity>) => Promise<void>;
  fillLedgers: (namespace: string) => Promise<void>;
  get: (ref: Ref, depth: Depth, account: string | undefined) => Answer | undefined;
  list: (query: Query, account: string | undefined) => Stored[] | undefined;
  /** Whether it knows the object, and would not tell this account. */
  hides: (object: Identity, account: string) => boolean;
  allow: (object: Identity, account: string) => void;
  /** A guess at how many objects a list would give. Undefined if the kind cannot be listed. */
  count: (endpoint: Endpoint, namespace: string) => number | undefined;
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
  cache: Cache;
  /** Says what to watch from now on, and gives the cache what the step has learnt of that. */
  watch: (interests: Interests, replies?: Replies) => void;
}
