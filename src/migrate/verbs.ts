// Few runs need these, so they are loaded on first use. One import makes them one file of the command's bundle.
export { exportMembers } from './export.js';
export { adoptForOwner } from './for-owner.js';
export { migrate } from './migrate.js';
export { scanKinds } from './scan.js';
export { untrackedListing } from './untracked.js';
