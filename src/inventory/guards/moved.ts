import { standingOf } from '../observe/view.js';
import type { Guard } from './guard.js';

/** Another inventory took it over. */
export const moved: Guard = ({ entry, live }, { view }) => {
  const standing = standingOf(view, entry, live, entry);
  return standing.is === 'rival'
    ? { reason: 'moved', message: `it belongs to the inventory ${standing.inventory} now` }
    : undefined;
};
