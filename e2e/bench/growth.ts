import type { Plane } from '../support/control-plane.js';
import { ours, steps } from './contenders.js';
import { count, duration, kilobytes, megabytes, table } from './format.js';
import { objectCount, rounds } from './measure.js';
import { medianSeconds, peakBytes, timeRound, withFiveKinds, type Round } from './round.js';

export async function benchGrowth(plane: Plane): Promise<string> {
  const [small, large] = [objectCount, objectCount * 10].map((size) => ({ size, results: [] as Round[] }));
  for (let round = 1; round <= rounds; round++) {
    for (const { size, results } of [small, large]) {
      console.error(`round ${round} of ${rounds}: ${count(size)} objects`);
      results.push(await withFiveKinds(plane, size, (work) => timeRound(plane, ours, work)));
    }
  }

  const rows = steps.map((step) => {
    const times = [small, large].map(({ results }) => medianSeconds(results, step));
    const growth = times[1] / large.size / (times[0] / small.size) - 1;
    const peak = peakBytes(large.results, step);
    return [
      step,
      ...times.map(duration),
      growth.toLocaleString('en-US', { style: 'percent', signDisplay: 'always' }),
      megabytes(peak),
    ];
  });
  const sizes = [small, large].map(({ size }) => `${count(size)} objects`);
  return [
    table(['step', ...sizes, 'time per object', 'peak memory'], rows),
    `The ledger of ${sizes[1]} takes ${kilobytes(large.results[0].create!.ledgerBytes)}.`,
  ].join('\n\n');
}
