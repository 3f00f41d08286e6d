import type { Installation } from './installation.js';

export const report = (step: string, outcome: string) => console.log(`  ${step.padEnd(10)} ${outcome}`);

export async function roundTrip({ older, newer, moveTo, remove }: Installation) {
  report('install', await moveTo(older));
  report('upgrade', await moveTo(newer));
  report('roll back', await moveTo(older));
  report('delete', await remove());
}

/** The newer version on a cluster that has never had its CRDs. */
export async function freshInstall({ newer, moveTo, remove }: Installation) {
  report('new alone', await moveTo(newer));
  report('delete', await remove());
}
