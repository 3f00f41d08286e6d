import PQueue from 'p-queue';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  admin,
  configMap,
  fiveKinds,
  ledgerOf,
  manifestFile,
  plane,
  startProxy,
  succeed,
  type Json,
} from '../support/index.js';

const proxy = await startProxy(plane);
afterAll(proxy.close);

/** Runs the command, and leaves only that run's requests in the proxy. */
async function counted(verb: string, namespace: string, objects?: Json[]) {
  proxy.reset();
  const input = objects ? ['-f', manifestFile(objects)] : [];
  return succeed(proxy.inventory([verb, 'web', '-n', namespace, '-o', 'json', ...input]));
}

describe('with 1,000 objects of five kinds', () => {
  let namespace: string, objects: Json[], creation: { patches: number; connections: number };

  beforeAll(async () => {
    namespace = await admin.namespace();
    objects = fiveKinds(1000, namespace);
    await counted('apply', namespace, objects);
    creation = { patches: proxy.seen({ method: 'PATCH' }).length, connections: proxy.connections() };
  });

  test('the first apply writes each object once, on a few connections', () => {
    expect(creation.patches).toBe(1000);
    expect(creation.connections).toBeLessThanOrEqual(40);
  });

  test('an unchanged apply makes no write and at most 10 requests', async () => {
    const { json } = await counted('apply', namespace, objects);
    expect(json.changes.filter(({ action }) => action === 'unchanged')).toHaveLength(1000);
    expect(proxy.seen(({ method }) => method !== 'GET')).toEqual([]);
    expect(proxy.requests.length).toBeLessThanOrEqual(10);
  });

  test('changing one object writes that object and the ledger, and nothing else', async () => {
    const changed = objects.find(({ kind }) => kind === 'ConfigMap');
    changed.data = { key: 'another value' };
    await counted('apply', namespace, objects);

    const ledger = await admin.path(ledgerOf('web', namespace));
    const others = proxy.writes().filter(({ path }) => path !== ledger);
    expect(others.map(({ path }) => path)).toEqual([await admin.path(changed)]);
    expect(proxy.seen({ method: 'GET' }).length).toBeLessThanOrEqual(12);
    expect((await admin.get(changed)).data).toEqual(changed.data);
  });
});

test('ten members among many neighbours of their kind cost what they cost alone', async () => {
  const configMaps = (length: number, prefix: string, namespace: string) =>
    Array.from({ length }, (_, index) => configMap(`${prefix}-${index}`, namespace));
  const [alone, crowded] = [await admin.namespace(), await admin.namespace()];
  await new PQueue({ concurrency: 16 }).addAll(
    configMaps(3000, 'neighbour', crowded).map((object) => () => admin.create(object)),
  );

  async function costsIn(namespace: string) {
    const members = configMaps(10, 'ours', namespace);
    const costs = [];
    for (const objects of [members, members, members.slice(5), undefined]) {
      await counted(objects ? 'apply' : 'delete', namespace, objects);
      // Lock renewals depend on the machine's speed, and discovery on the CRDs of other tests.
      const requests = proxy.seen(({ method, path }) => method !== 'PUT' && path.includes('/configmaps'));
      costs.push({ requests: requests.length, bytes: requests.reduce((sum, it) => sum + it.replyBytes, 0) });
    }
    return costs;
  }

  const [baseline, amongNeighbours] = [await costsIn(alone), await costsIn(crowded)];
  for (const [step, { requests, bytes }] of baseline.entries()) {
    expect(amongNeighbours[step].requests).toBeLessThanOrEqual(requests);
    expect(amongNeighbours[step].bytes).toBeLessThan(bytes * 2);
  }
});
