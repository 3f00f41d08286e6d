// A real release, with large CRDs: kube-prometheus.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readVersion } from '../releases/manifests.js';
import type { Json } from '../support/admin.js';
import type { Plane } from '../support/control-plane.js';
import { toYaml } from '../support/objects.js';
import { root, scratch, succeed } from '../support/process.js';
import { withControlPlane } from '../support/script.js';
import { helmProgram } from '../support/tools.js';
import { count, duration, table } from './format.js';
import { concurrently, median, quiet, rounds, seconds } from './measure.js';

const folder = resolve(root, process.env.CORPUS || '../shared/corpus', 'kube-prometheus', 'new');

/** Prepares its input, untimed, and gives its install and its second run. */
type Installer = (plane: Plane, objects: Json[]) => (() => Promise<unknown>)[];

const isCrd = ({ kind }: Json) => kind === 'CustomResourceDefinition';
const comesFirst = (object: Json) => isCrd(object) || object.kind === 'Namespace';
const filesOf = (objects: Json[], path: string) =>
  Object.fromEntries(objects.map((object, at) => [join(path, `${at}.yaml`), toYaml([object])]));

const inventory: Installer = (plane, objects) => {
  const files = scratch(filesOf(objects, '.'));
  const apply = () => succeed(plane.inventory(['apply', 'bench', '-n', 'default', '-f', files]));
  return [apply, apply];
};

const kubectlApply = (plane: Plane, ...folders: string[]) =>
  succeed(plane.kubectl(['apply', '--server-side', ...folders.flatMap((path) => ['-f', path])]));

/** The first half of the install that the project's README gives. */
async function setUp(plane: Plane, first: string) {
  await kubectlApply(plane, first);
  await succeed(plane.kubectl(['wait', '--for', 'condition=Established', '--all', 'crd']));
}

const kubectl: Installer = (plane, objects) => {
  const first = scratch(filesOf(objects.filter(comesFirst), '.'));
  const rest = scratch(
    filesOf(
      objects.filter((object) => !comesFirst(object)),
      '.',
    ),
  );
  return [
    () => setUp(plane, first).then(() => kubectlApply(plane, rest)),
    () => kubectlApply(plane, first, rest),
  ];
};

/** The manifests are plain files of the chart, since their dashboards and alerts have braces of their own. */
const helm: Installer = (plane, objects) => {
  const first = scratch(filesOf(objects.filter(comesFirst), '.'));
  const chart = scratch({
    'Chart.yaml': 'apiVersion: v2\nname: bench\nversion: 1.0.0\n',
    'templates/all.yaml':
      '{{ range $path, $_ := .Files.Glob "files/*" }}\n---\n{{ $.Files.Get $path }}\n{{ end }}',
    ...filesOf(
      objects.filter((object) => !comesFirst(object)),
      'files',
    ),
  });
  const flags = ['-n', 'default', '--qps', '1000', '--burst-limit', '2000'];
  const command = (verb: string) => succeed(plane.run(helmProgram(4), [verb, 'bench', chart, ...flags]));
  return [() => setUp(plane, first).then(() => command('install')), () => command('upgrade')];
};

/** Each has a control plane of its own, which has never served the CRDs. */
const timeSteps = (installer: Installer, objects: Json[]) =>
  withControlPlane(async (plane) => {
    const times: number[] = [];
    for (const step of installer(plane, objects)) {
      await quiet(plane.admin);
      times.push(await seconds(step));
      await concurrently(objects, async (object) =>
        assert.ok(await plane.admin.get(object), `${object.kind} ${object.metadata.name} is missing`),
      );
    }
    return times;
  });

export async function benchRelease(): Promise<string> {
  if (!existsSync(folder)) return 'Left out: `CORPUS` has no folder `kube-prometheus/new`.';
  const objects = readVersion(folder, '').objects.map(
    ({ metadata: { namespace, ...metadata }, ...fields }) => ({
      ...fields,
      metadata: { ...metadata, ...(namespace && { namespace }) },
    }),
  );
  const contenders = Object.entries({ inventory, kubectl, Helm: helm });
  const results = contenders.map(() => [] as number[][]);
  for (let round = 1; round <= rounds; round++) {
    for (const [at, [name, installer]] of contenders.entries()) {
      console.error(`round ${round} of ${rounds}: ${name}`);
      results[at].push(await timeSteps(installer, objects));
    }
  }
  const rows = ['install', 'apply again, unchanged'].map((title, step) => {
    const [own, ...peers] = results.map((times) => median(times.map((round) => round[step])));
    return [title, ...[own, ...peers].map(duration), `${(Math.min(...peers) / own).toFixed(1)}×`];
  });
  const work = `${count(objects.length)} objects, ${objects.filter(isCrd).length} of them CRDs`;
  return [
    table([work, ...contenders.map(([name]) => name), 'against the faster peer'], rows),
    "A Helm release must fit in a Secret, so kubectl installs the CRDs for Helm, and Helm's second run leaves them out.",
  ].join('\n\n');
}
