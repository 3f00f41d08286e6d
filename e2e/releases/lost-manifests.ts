// Usage: tsx e2e/releases/lost-manifests.ts DIR. ONLY=PROJECT,… picks projects.
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { contentsOf } from '../migrate/legacy/checks.js';
import type { Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { manifestFile } from '../support/objects.js';
import { succeed } from '../support/process.js';
import { script, withControlPlane } from '../support/script.js';
import { identity, readVersion } from './manifests.js';
import { report } from './round-trip.js';

const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** Client-side apply cannot hold the largest CRDs, so a project that needs it is applied on the server. */
async function install({ kubectl, admin }: Plane, objects: Json[], way: string[]) {
  const isDefinition = ({ kind }: Json) => ['Namespace', 'CustomResourceDefinition'].includes(kind);
  const large = objects.some((object) => JSON.stringify(object).length > 250_000);
  const words = large && way.join() === 'apply' ? ['apply', '--server-side'] : way;
  for (const stage of [objects.filter(isDefinition), objects.filter((object) => !isDefinition(object))]) {
    if (stage.length > 0) await succeed(kubectl([...words, '-f', manifestFile(stage)]));
    for (const { spec } of stage.filter(({ kind }) => kind === 'CustomResourceDefinition'))
      await eventually(() => admin.list(`${spec.group}/${spec.versions.at(-1).name}`, spec.names.kind));
  }
  return words.join(' ');
}

/** The revisions of every workload, once its controller has seen its latest spec. */
async function revisions({ admin }: Plane) {
  for (const kind of WORKLOADS) {
    await eventually(async () =>
      (await admin.list('apps/v1', kind)).every(
        ({ metadata, status }) => status.observedGeneration === metadata.generation,
      ),
    );
  }
  const lists = await Promise.all(
    ['ReplicaSet', 'ControllerRevision'].map((kind) => admin.list('apps/v1', kind)),
  );
  return lists.flat().map(({ metadata }) => metadata.uid);
}

async function recover(plane: Plane, folder: string, way: string[]) {
  const { admin, inventory } = plane;
  const home = await admin.namespace('release');
  const { objects } = readVersion(folder, home);
  const how = await install(plane, objects, way);
  const live = await Promise.all(objects.map((object) => admin.get(object)));
  const before = [await revisions(plane), await contentsOf(admin, objects)];

  const { untracked } = (await succeed(inventory(['list', '--untracked', '-A', '-o', 'json']))).json;
  const found: Json[] = untracked.filter(({ name }: Json) => name !== home);
  assert.deepEqual(
    found.map(identity).sort(),
    live.map(identity).sort(),
    'The untracked objects are not the release.',
  );

  const command = (verb: string, namespace: string, args: string[], stdin?: string) =>
    succeed(inventory([verb, 'release', '-n', namespace, ...args], { stdin }));
  const namespaces = [...new Set(found.flatMap(({ namespace }) => namespace ?? []))];
  const global = found.filter(({ namespace }) => !namespace);
  for (const namespace of namespaces) await command('adopt', namespace, ['--untracked']);
  if (global.length > 0)
    await command(
      'adopt',
      namespaces[0],
      global.map(({ kind, name }) => `${kind}/${name}`),
    );

  let count = 0;
  for (const namespace of namespaces) {
    const { stdout } = await command('export', namespace, []);
    const { json, stderr } = await command('apply', namespace, ['-f', '-', '-o', 'json'], stdout);
    const changed = json.changes.filter(
      ({ kind, action }: Json) => action !== 'unchanged' && kind !== 'Secret',
    );
    assert.deepEqual(changed, [], 'Applying the export changed something.');
    assert.doesNotMatch(stderr, /keeps/);
    count += json.changes.length;
  }
  assert.equal(count, objects.length, 'The export is not the whole release.');
  assert.deepEqual([await revisions(plane), await contentsOf(admin, objects)], before);
  report('recovered', `${count} objects after "kubectl ${how}": none changed, no rollout`);
}

await script(async () => {
  const corpus = process.argv[2] ?? '';
  const projects = (existsSync(corpus) ? readdirSync(corpus) : [])
    .filter((name) => existsSync(join(corpus, name, 'new')))
    .filter((name) => process.env.ONLY?.split(',').includes(name) ?? true);
  if (projects.length === 0) throw new Error('Give a folder that holds PROJECT/old and PROJECT/new.');
  for (const project of projects) {
    console.log(project);
    for (const [version, way] of [
      ['old', 'create'],
      ['new', 'apply'],
    ])
      await withControlPlane((plane) => recover(plane, resolve(corpus, project, version), [way]));
  }
});
