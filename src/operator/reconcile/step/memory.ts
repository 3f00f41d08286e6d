import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Depth } from '../../../kube/reader.js';
import { EventRecorder, PostedEvents } from './events.js';
import { Fights } from './fights.js';
import type { OwnerIntent } from '../owner/intent.js';
import type { Interests, ObjectInterest } from '../api/loop-link.js';
import type { OwnStatus, Settings } from '../api/options.js';
import type { Condition } from '../api/outcome.js';
import { RetryState } from './retry-state.js';
import { Rollouts } from './rollouts.js';
import { Seeds, type Provenance } from './seed.js';
import type { RenderSource } from './sources.js';
import type { RenderOutput, StepResult } from './result.js';

/** What one owner's steps tell each other. Losing it costs a render or a repeated Event, and nothing more. */
export class OwnerState {
  readonly retry = new RetryState();
  readonly failures = new PostedEvents();
  /** The library's other Events, and the author's. Each has its own allowance. */
  readonly events = new EventRecorder();
  readonly authorsEvents = new EventRecorder();
  readonly rollouts = new Rollouts();
  readonly fights = new Fights();
  /** The last `Ready`, for an owner whose status cannot hold it. */
  ready?: Condition;
  /** The last step that looked found the ledger, or made it. */
  hasLedger: boolean = false;
  /** The last step waited for a member, so its timer was set to look again, and not to render. */
  polling: boolean = false;
  /** What `status` last said of `Ready`. It stands while `status` fails. */
  lowered?: OwnStatus['ready'];
  /** A hash of a status that the server would not store. */
  refusedStatus?: string;
  /** Those of the last step that could tell. */
  interests?: Interests;
  private intent?: OwnerIntent;

  /** A changed owner gets a fresh start. */
  track(intent: OwnerIntent): void {
    if (intent.whole !== this.intent?.whole) this.retry.reset();
    if (intent.spec !== this.intent?.spec) this.failures.clear();
    this.intent = intent;
  }
}

/** One call of `render`, and all that it was made from. */
export interface Rendering {
  /** What it returned or threw. */
  output: RenderOutput | Error;
  /** A hash of the output and of the sources' versions. */
  digest: string;
  intent: string;
  seedUid: string;
  /** Set if it used the seed. */
  seedKey?: string;
  sources: readonly RenderSource[];
  at: number;
  /** Of the output, in characters. Estimated where it is not cached. */
  size: number;
}

/** The last render that this process has applied. Drift is repaired from it while `render` waits or fails. */
export interface LastRender {
  output: RenderOutput;
  settings: Settings;
  /** The owner's spec that it was rendered from. */
  spec: string;
  /** The version of the ledger that its apply started from. */
  ledgerVersion: string | undefined;
}

/** A step that read the cluster and found nothing to do. It stands while nothing that it depends on changes. */
export interface RestingStep {
  /** Hashes of what the step started from. */
  spec: string;
  settings: string;
  /** All of the owner, with its labels and annotations. */
  intent: string;
  rendering: string;
  status: string;
  provenance: Provenance;
  /** What was asked, besides the sources of a cached rendering. */
  sources: readonly RenderSource[];
  result: Omit<StepResult, 'rendered' | 'sources'>;
  /** As JSON, so that each call of `status` gets its own copy. */
  members: string;
  interests: Interests;
  oldestReadAt: number;
}

/** The members that the last step had nothing to do for. */
export interface IntactMembers extends Pick<RestingStep, 'settings' | 'rendering' | 'oldestReadAt'> {
  members: { interest: ObjectInterest; depth: Depth }[];
  /** One for each member, as compressed JSON. Uncompressed, they are a third of an idle operator's heap. */
  objects: string;
  readAt: number;
}

/** In characters, as stored. */
const CACHE_SIZE = 32 * 1024 * 1024;

/** What one reconciler remembers, by owner UID. */
export class ReconcilerCache {
  /** Tells this reconciler's writes of a ledger from those of another replica. */
  readonly writer: string = randomUUID().slice(0, 8);
  readonly seeds: Seeds;
  readonly lastRenders = new LRUCache<string, LastRender>({ maxSize: CACHE_SIZE });
  readonly renderings = new LRUCache<string, Rendering>({ maxSize: CACHE_SIZE });
  readonly restingSteps = new LRUCache<string, RestingStep>({ maxSize: CACHE_SIZE });
  readonly intactMembers = new LRUCache<string, IntactMembers>({ maxSize: CACHE_SIZE });
  private readonly states = new LRUCache<string, OwnerState>({ max: 50_000 });

  constructor(ledgerNamespace: string) {
    this.seeds = new Seeds(ledgerNamespace);
  }

  stateOf(uid: string): OwnerState {
    const state = this.states.get(uid) ?? new OwnerState();
    this.states.set(uid, state);
    return state;
  }

  /** For an owner that is gone or being deleted. */
  forgetRender(uid: string): void {
    this.renderings.delete(uid);
    this.lastRenders.delete(uid);
    this.restingSteps.delete(uid);
    this.intactMembers.delete(uid);
  }
}
