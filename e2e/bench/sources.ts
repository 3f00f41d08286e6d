import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { startGitServer, type GitServer } from '../support/git-server.js';
import { configMap, toYaml } from '../support/objects.js';
import { bundle, inline, installOperator, reaches, readyOf } from '../support/operator.js';
import { startOperator, tenant, tinyObjects, type Operator } from '../support/operator.js';
import { repairTime } from './drift.js';
import { count, duration, table } from './format.js';
import { concurrently, objectCount, quiet } from './measure.js';

const sharingCount = Math.ceil(objectCount / 20);
const oversizedCount = 95_000;
const INTERVALS = 3;
const REPAIRS = 20;

export async function benchSources(plane: Plane) {
  const git = await startGitServer();
  const operator = await startOperator(await installOperator(plane), ['--log-level', 'debug']);
  try {
    const rows = [
      ...(await sharedRepository(plane, git, operator)),
      ...(await besideOversized(plane, git, operator)),
    ];
    return table(['Sources of Bundles', 'measured'], rows);
  } finally {
    await operator.stop();
    await git.close();
  }
}

async function sharedRepository(plane: Plane, git: GitServer, operator: Operator) {
  const { admin } = plane;
  const ns = await tenant(plane);
  const names = Array.from({ length: sharingCount }, (_, index) => `app-${index}`);
  const files = Object.fromEntries(names.map((name) => [`${name}/app.yaml`, toYaml([configMap(name)])]));
  const { url } = await git.repository('shared', { ...files, ballast: randomBytes(5 * 2 ** 20) });
  const bundles = names.map((path) => bundle(path, ns, { git: { url, path } }, { interval: '5s' }));
  await concurrently(bundles, async (one) => reaches(admin, await admin.create(one), 'Applied'));
  const first = git.fetches;
  await operator.stepsPass(ns, sharingCount * INTERVALS);
  const atRest = git.fetches - first;
  await concurrently(bundles, (one) => admin.delete(one).then(() => admin.gone(one)));
  return [
    [`fetches until ${sharingCount} Bundles on one 5 MiB repository are Ready`, first],
    [`their fetches in ${INTERVALS} intervals with no new commit`, atRest],
  ];
}

/** Deletes another of a neighbour's members every half second, from the moment that the oversized Bundle is created. */
async function besideOversized(plane: Plane, git: GitServer, operator: Operator) {
  const { admin } = plane;
  const [ns, other] = [await tenant(plane), await tenant(plane)];
  const { url } = await git.repository('oversized', { 'all.yaml': tinyObjects(oversizedCount) });
  const members = Array.from({ length: REPAIRS }, (_, index) => configMap(`member-${index}`, ns));
  await reaches(admin, await admin.create(bundle('neighbour', ns, inline(...members))), 'Applied');
  await quiet(admin);

  const oversized = await admin.create(bundle('oversized', other, { git: { url } }, { interval: '1s' }));
  const isRefused = async () => /too many/.test(readyOf(await admin.get(oversized))?.message);
  const repairs: number[] = [];
  for (const member of members) {
    repairs.push(await repairTime(admin, member, 'delete'));
    await sleep(500);
  }
  await eventually(isRefused);

  const lost =
    operator.logs().filter(({ msg }) => msg === 'leading').length -
    (await operator.metric('kube_inventory_leader'));
  return [
    [
      `slowest of ${repairs.length} drift repairs beside a Bundle of ${count(oversizedCount)} objects`,
      duration(Math.max(...repairs)),
    ],
    ['times that the Lease was lost meanwhile', lost],
  ];
}
