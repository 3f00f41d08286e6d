// What the commands load once they run. One import makes it one file of the bundle.
export { readObjects, whileParsing } from './input.js';
export { differences, formatDiff } from './print/diff.js';
export { formatHistory } from './print/history.js';
export { formatListings } from './print/listing.js';
export { formatReadiness } from './print/result.js';
export { formatHolder, formatSummaries } from './print/summaries.js';
export { read, run } from './run.js';
