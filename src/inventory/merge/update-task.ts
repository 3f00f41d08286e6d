import type { Wanted } from '../member/wanted.js';
import type { Live } from '../observe/live.js';

export interface UpdateTask {
  do: 'update' | 'annotate';
  wanted: Wanted;
  live: Live;
  /** It is written first, and on its own for an object that is never updated. */
  annotate?: Record<string, string>;
  /** Someone has edited a field of ours. It is `alone` if the manifest is the one that was last applied. */
  drift?: 'alone' | 'with-change';
}
