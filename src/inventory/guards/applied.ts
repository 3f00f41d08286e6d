import type { Guard } from './guard.js';

/** A few kinds are served by two API groups, so one object can be dropped and wanted at once. */
export const applied: Guard = ({ live }, { wantedUids }) =>
  wantedUids.has(live.uid)
    ? { reason: 'moved', message: 'the same object is still a member, under another API group' }
    : undefined;
