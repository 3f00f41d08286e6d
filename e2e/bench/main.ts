// Markdown goes to stdout and progress to stderr.
import { availableParallelism, cpus } from 'node:os';
import { script, withControlPlane } from '../support/script.js';
import { benchGrowth } from './growth.js';
import { objectCount, rounds } from './measure.js';
import { benchNeighbours } from './neighbours.js';
import { benchOperator } from './operator.js';
import { benchOwners } from './owners.js';
import { benchPeers } from './peers.js';
import { benchRefusals } from './refusals.js';
import { benchRelease } from './release.js';
import { benchRollouts } from './rollouts.js';
import { benchShapes } from './shapes.js';
import { benchSlowLink } from './slow-link.js';
import { benchSources } from './sources.js';
import { benchStartup } from './startup.js';

const sections = {
  peers: { title: 'Against Helm and kubectl', measure: () => withControlPlane(benchPeers) },
  link: { title: 'Over an 80 ms link', measure: () => withControlPlane(benchSlowLink) },
  release: { title: 'A real release', measure: benchRelease },
  rollouts: { title: 'Waves and hooks', measure: () => withControlPlane(benchRollouts) },
  growth: { title: 'Growth', measure: () => withControlPlane(benchGrowth) },
  neighbours: { title: 'Neighbours', measure: () => withControlPlane(benchNeighbours) },
  shapes: { title: 'Other shapes of work', measure: benchShapes },
  operator: { title: 'The operator', measure: benchOperator },
  owners: { title: 'Owners at rest', measure: benchOwners },
  sources: { title: 'Git and an oversized Bundle', measure: () => withControlPlane(benchSources) },
  refusals: { title: 'Refusals', measure: benchRefusals },
  startup: { title: 'Start-up', measure: benchStartup },
};

await script(async () => {
  const names = Object.keys(sections);
  const chosen = process.env.ONLY?.split(',') ?? names;
  if (!chosen.every((name) => names.includes(name))) throw new Error(`ONLY takes ${names.join(', ')}.`);
  if (!(objectCount > 0 && objectCount % 10 === 0)) throw new Error('OBJECTS must be a multiple of 10.');
  if (!(rounds > 0 && rounds % 2 === 1)) throw new Error('ROUNDS must be odd, to have a median.');

  // With this set, as it is behind some proxies, every Node process first parses a whole certificate store.
  delete process.env.NODE_EXTRA_CA_CERTS;

  const machine = `${availableParallelism()} cores (${cpus()[0].model})`;
  console.log(`Node ${process.versions.node} on ${machine}. Runs behind each median: ${rounds}.`);
  for (const [name, { title, measure }] of Object.entries(sections)) {
    if (chosen.includes(name)) console.log(`\n## ${title}\n\n${await measure()}`);
  }
});
