import type { Guard } from './guard.js';

export const keep: Guard = ({ live }, { mode }) => {
  const marker = live.keep[mode];
  return marker === undefined ? undefined : { reason: 'keep', message: `it is marked ${marker}` };
};
