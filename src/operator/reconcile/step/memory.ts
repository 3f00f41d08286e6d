import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { PolicyRule } from '../../../kube/access.js';
import { EventRecorder, PostedEvents } from './events.js';
import { Fights } from './fights.js';
import type { OwnerIntent } from '../owner/intent.js';
import type { Interests } from '../api/loop-link.js';
import type { OwnStatus, Settings } from '../api/options.js';
import type { Condition } from '../api/outcome.js';
import { RetryState } from './retry-state.js';
import { Rollouts } from './rollouts.js';
import { Seeds } from './seed.js';
import type { RenderSource } from './sources.js';
import type { RenderOutput } from './result.js';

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
  /** No step of this process has acted for it or checked it yet. */
  isNew: boolean = true;
  /** Set if the last step ended so. */
  settled?: SettledStep;
  /** When a step last took nothing from the cache, on the monotonic clock. */
  readAt: number = -Infinity;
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
  /** It was `preflight` that threw, and `render` was not called. */
  refused?: true;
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

/** A step that has left no write undone. */
export interface SettledStep {
  /** It waits for no member either, so the next step may well find nothing to do. */
  atRest: boolean;
  /** Hashes of what it has applied. */
  spec: string;
  settings: string;
  rendering: string | undefined;
  /** As it left the ledger. */
  ledgerVersion: string | undefined;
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
  /** What an account may do in a namespace, for long enough to serve all its owners after a restart. */
  readonly rules = new LRUCache<string, Promise<PolicyRule[]>>({ max: 1000, ttl: 30_000 });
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
  }
}
