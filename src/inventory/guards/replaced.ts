import { ownershipOf } from '../observe/observed.js';
import type { Guard } from './guard.js';

/** A stranger's object of the same name. */
export const replaced: Guard = ({ entry, live }, { observed }) =>
  ownershipOf(observed, entry, live, entry).is === 'stranger'
    ? {
        reason: 'replaced',
        message: 'the object of this name is not the one in the ledger, and has no mark of ours',
      }
    : undefined;
