import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Plane } from '../support/control-plane.js';
import { root, succeed } from '../support/process.js';
import { helmProgram } from '../support/tools.js';
import { chart } from './chart.js';
import { commandAt, floor, helm, kubectl, ours, steps, type Step } from './contenders.js';
import { count, duration, kilobytes, megabytes, table } from './format.js';
import { median, objectCount, rounds } from './measure.js';
import { countRequests, medianSeconds, peakBytes, stepName, timeRound, withFiveKinds } from './round.js';
import type { Round } from './round.js';

/** The median of the rounds' own ratios, with their range. Within a round the machine's speed changes least. */
function ratioOf(own: Round[], others: Round[][], step: Step): string {
  const ratios = own.map(
    (round, at) =>
      Math.min(...others.map((rounds) => rounds[at][step]?.seconds ?? Infinity)) / round[step]!.seconds,
  );
  return `${median(ratios).toFixed(1)}× (${Math.min(...ratios).toFixed(1)} to ${Math.max(...ratios).toFixed(1)})`;
}

export async function benchPeers(plane: Plane): Promise<string> {
  const versionOf = async (program: string, ...args: string[]) =>
    /v(\d+\.\d+)/.exec((await succeed(plane.run(program, ['version', ...args]))).stdout)![1];
  const contenders = [
    { name: 'inventory', contender: ours },
    { name: `kubectl ${await versionOf('kubectl', '--client')}`, contender: kubectl },
    { name: `Helm ${await versionOf(helmProgram(4), '--short')}`, contender: helm },
    { name: 'floor', contender: floor },
    ...(process.env.BASELINE ? [{ name: 'baseline', contender: commandAt(process.env.BASELINE) }] : []),
  ].map((entry) => ({ ...entry, results: [] as Round[] }));

  // Warms the server, the programs' pages and their discovery caches.
  const requests = await withFiveKinds(plane, objectCount, (work) => countRequests(plane, work));
  for (const peer of [kubectl, helm]) await withFiveKinds(plane, 10, (work) => peer(plane, work).create!());

  for (let round = 0; round < rounds; round++) {
    // Each round starts with another contender.
    for (const turn of contenders.keys()) {
      const { name, contender, results } = contenders[(round + turn) % contenders.length];
      console.error(`round ${round + 1} of ${rounds}: ${name}`);
      results.push(await withFiveKinds(plane, objectCount, (work) => timeRound(plane, contender, work)));
    }
  }

  const groups = steps.map((step) => ({
    step,
    title: stepName(step, objectCount),
    bars: contenders.map(({ name, results }) => ({ name, seconds: medianSeconds(results, step) })),
  }));
  const [results, ...others] = contenders.map((entry) => entry.results);
  const [peers, baseline] = [others.slice(0, 2), others.slice(3)];
  const times = groups.map(({ step, title, bars }) => [
    title,
    ...bars.map(({ seconds }) => (Number.isFinite(seconds) ? duration(seconds) : '')),
    ratioOf(results, peers, step),
    ...baseline.map((rounds) => ratioOf(results, [rounds], step)),
  ]);
  const costs = groups.map(({ step, title }) => [
    title,
    count(requests[step]),
    megabytes(peakBytes(results, step)),
    step === 'delete' ? '' : kilobytes(results[0][step]!.ledgerBytes),
  ]);

  // A trial at another size leaves the published chart alone.
  const file = objectCount === 1000 ? 'docs/reference/bench.svg' : 'dist/bench.svg';
  writeFileSync(
    join(root, file),
    chart(groups.map(({ title, bars }) => ({ title, bars: bars.slice(0, 4) }))),
  );
  console.error(`drew ${file}`);

  return [
    table(
      [
        'step',
        ...contenders.map(({ name }) => name),
        'against the faster peer',
        ...baseline.map(() => 'against the baseline'),
      ],
      times,
    ),
    'kubectl is left out of prune and delete, where its client-side rate limit sets the time.',
    table(['step', 'our requests', 'peak memory', 'ledger afterwards'], costs),
  ].join('\n\n');
}
