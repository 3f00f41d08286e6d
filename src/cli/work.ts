// What the commands load once they run. One import makes it one file of the bundle.
export { namesOf } from './candidates.js';
export { openCluster } from './connection.js';
export { objectsToAdopt, readObjects, withInput } from './input.js';
export { differences, formatDiff } from './print/diff.js';
export { formatHistory } from './print/history.js';
export { formatListings } from './print/listing.js';
export { formatManifests } from './print/manifests.js';
export { formatReadiness } from './print/result.js';
export { formatHolder, formatSummaries } from './print/summaries.js';
export { formatUntracked } from './print/untracked.js';
export { inspect, read, run } from './run.js';
