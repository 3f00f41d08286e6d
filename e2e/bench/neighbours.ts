import type { Plane } from '../support/control-plane.js';
import { configMap } from '../support/objects.js';
import { ours, steps } from './contenders.js';
import { count, duration, table } from './format.js';
import { concurrently, inNamespace, objectCount, rounds } from './measure.js';
import { countRequests, medianSeconds, stepName, timeRound, workOf, type Round } from './round.js';

const configMaps = (length: number, prefix: string, namespace: string) =>
  Array.from({ length }, (_, index) => configMap(`${prefix}-${index}`, namespace));

async function compare(plane: Plane, empty: string, crowded: string): Promise<string> {
  const neighbours = objectCount * 10;
  await concurrently(configMaps(neighbours, 'neighbour', crowded), (object) => plane.admin.create(object));

  const cases = [];
  for (const namespace of [empty, crowded]) {
    const work = workOf(configMaps(10, 'ours', namespace));
    cases.push({ work, requests: await countRequests(plane, work), results: [] as Round[] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { work, results } of cases) results.push(await timeRound(plane, ours, work));
  }
  return table(
    ['step', 'alone', `among ${count(neighbours)} of their kind`],
    steps.map((step) => [
      stepName(step, 10),
      ...cases.map(({ requests, results }) => {
        return `${duration(medianSeconds(results, step))}, ${requests[step]} requests`;
      }),
    ]),
  );
}

export const benchNeighbours = (plane: Plane) =>
  inNamespace(plane.admin, (empty) => inNamespace(plane.admin, (crowded) => compare(plane, empty, crowded)));
