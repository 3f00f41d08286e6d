import { LRUCache } from 'lru-cache';
import type { Identity } from '../manifest/identity.js';
import type { Rendered } from './hooks.js';
import type { Condition } from './outcome.js';

/** What one owner's steps tell each other. Losing it costs a render or a repeated Event, and nothing more. */
export interface History {
  /** The owner's intent that `attempts` and `announced` are about. */
  spec?: string;
  /** Steps in a row that did not finish. */
  attempts: number;
  /** The failures that are Events already. */
  announced: Set<string>;
  ready?: Condition;
  /** A condition that the owner's status would not hold. */
  refused?: string;
}

/** An object that a hook has read. It has no resourceVersion if it was absent. */
export interface Source extends Identity {
  version: string;
  resourceVersion?: string;
}

/** A render, and all that it was made from. */
export interface Rendering {
  rendered: Rendered;
  intent: string;
  sources: Source[];
  at: number;
}

export interface Memory {
  histories: LRUCache<string, History>;
  renderings: LRUCache<string, Rendering>;
  seedKey?: Buffer;
}

/** Both are by owner UID. */
export const createMemory = (): Memory => ({
  histories: new LRUCache({ max: 50_000 }),
  // In characters of JSON.
  renderings: new LRUCache({ maxSize: 32 * 1024 * 1024 }),
});
