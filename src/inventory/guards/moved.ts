import { ownershipOf } from '../observe/observed.js';
import type { Guard } from './guard.js';

/** Another inventory took it over. */
export const moved: Guard = ({ entry, live }, { observed }) => {
  const ownership = ownershipOf(observed, entry, live, entry);
  return ownership.is === 'elsewhere'
    ? { reason: 'moved', message: `it belongs to the inventory ${ownership.inventory} now` }
    : undefined;
};
