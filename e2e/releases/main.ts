import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { inspect } from 'node:util';
import { script } from '../support/script.js';
import { handMadePoolSurvives } from './address-pool.js';
import { withInstallation } from './installation.js';
import { readOnlyDiffAgrees } from './read-only-diff.js';
import { freshInstall, report, roundTrip } from './round-trip.js';

await script(async () => {
  const corpus = process.argv[2];
  const isProject = (name: string) => ['old', 'new'].every((side) => existsSync(join(corpus, name, side)));
  const only = process.env.ONLY?.split(',');
  const projects = (existsSync(corpus) ? readdirSync(corpus) : [])
    .filter(isProject)
    .filter((name) => only?.includes(name) ?? true);
  if (projects.length === 0) {
    throw new Error('Usage: make releases CORPUS=DIR, where DIR holds PROJECT/old and PROJECT/new.');
  }

  const failed = new Set<string>();
  for (const project of projects) {
    console.log(project);
    for (const check of [
      roundTrip,
      freshInstall,
      readOnlyDiffAgrees,
      ...(project === 'metallb' ? [handMadePoolSurvives] : []),
    ]) {
      await withInstallation(resolve(corpus, project), check).catch((error) => {
        failed.add(project);
        report('FAILED', inspect(error));
      });
    }
  }
  if (failed.size > 0) throw new Error(`Failed: ${[...failed].join(', ')}`);
  console.log(`Passed: ${projects.join(', ')}`);
});
