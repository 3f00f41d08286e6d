// What gates cost: each that makes a run wait ends a pass, and the next pass takes the lock again.
import assert from 'node:assert/strict';
import type { Access } from '../support/access.js';
import type { Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import type { SeenRequest } from '../support/faults.js';
import { startKubelet } from '../support/kubelet.js';
import { configMap, fiveKinds, job, manifestFile } from '../support/objects.js';
import { succeed } from '../support/process.js';
import { startProxy } from '../support/proxy.js';
import { count, duration, kilobytes, table } from './format.js';
import { inNamespace, objectCount, quiet, seconds } from './measure.js';

const HOOKS = Math.min(20, objectCount / 5);
/** A wave has one object of each kind at least. */
const WAVES = [1, 10, 100].filter((waves) => waves * 5 <= objectCount);

const annotated = (object: Json, name: string, value: string) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { [`kube-inventory.dev/${name}`]: value } },
});

/** Installs the objects in a new namespace, and gives the time that it took. */
const install = (plane: Plane, access: Access, objects: Json[]) =>
  inNamespace(plane.admin, async (namespace) => {
    const kubelet = await startKubelet(plane, { namespace });
    const args = ['apply', 'bench', '-n', namespace, '-f', manifestFile(objects), '--timeout', '30m'];
    try {
      await quiet(plane.admin);
      return await seconds(() => succeed(access.inventory(args)));
    } finally {
      await kubelet.stop();
    }
  });

/** In a run of their own, since the proxy takes time. */
async function requestsOf(plane: Plane, objects: Json[]): Promise<SeenRequest[]> {
  const proxy = await startProxy(plane);
  await install(plane, proxy, objects).finally(() => proxy.close());
  return proxy.requests;
}

async function inWaves(plane: Plane, waves: number) {
  const members = fiveKinds(objectCount);
  const ofKind = (kind: string) => members.filter((member) => member.kind === kind);
  const objects = [...new Set(members.map(({ kind }) => kind))].flatMap((kind) =>
    ofKind(kind).map((member, at) => annotated(member, 'wave', String(at % waves))),
  );
  const time = await install(plane, plane, objects);
  const requests = await requestsOf(plane, objects);
  const writes = requests.filter(({ write, body }) => write && body.includes('"inventory.bench"'));
  assert.ok(writes.length >= 2, 'The writes of the ledger were not seen.');
  const bytes = writes.reduce((sum, { body }) => sum + Buffer.byteLength(body), 0);
  return [count(waves), duration(time), count(requests.length), count(writes.length), kilobytes(bytes)];
}

async function withHooks(plane: Plane) {
  const objects = [
    ...Array.from({ length: objectCount }, (_, at) => configMap(`c${at}`)),
    ...Array.from({ length: HOOKS }, (_, at) =>
      annotated(job(`h${at}`), 'hook', at % 2 ? 'post-install' : 'pre-install'),
    ),
  ];
  const requests = await requestsOf(plane, objects);
  // A list of many pages counts once, and the list of one item that starts a watch does not count.
  const lists = requests.filter(
    ({ method, path, watch, query }) =>
      method === 'GET' &&
      path.endsWith('/configmaps') &&
      !watch &&
      !query.has('continue') &&
      query.get('limit') !== '1',
  );
  return table(
    [`install of ${count(objectCount)} ConfigMaps with ${HOOKS} hooks`, 'measured'],
    [
      ['LISTs of the members', count(lists.length)],
      ['all requests', count(requests.length)],
    ],
  );
}

export async function benchRollouts(plane: Plane): Promise<string> {
  const rows = [];
  for (const waves of WAVES) rows.push(await inWaves(plane, waves));
  const header = [
    `waves of ${count(objectCount)} objects`,
    'install',
    'requests',
    'ledger writes',
    'their size',
  ];
  return [table(header, rows), await withHooks(plane)].join('\n\n');
}
