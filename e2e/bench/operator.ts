import type { Access } from '../support/access.js';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { configMap, fiveKinds } from '../support/objects.js';
import {
  bundle,
  inline,
  installOperator,
  startOperator,
  tenant,
  type Operator,
} from '../support/operator.js';
import { startProxy } from '../support/proxy.js';
import { withControlPlane } from '../support/script.js';
import { driftRow } from './drift.js';
import { count, duration, megabytes, table } from './format.js';
import { concurrently, quiet, seconds } from './measure.js';

const bundleCount = Number(process.env.BUNDLES || 500);
const PER_NAMESPACE = 10;

/** The raw creates and the operator each get a fresh control plane. */
export async function benchOperator(): Promise<string> {
  const raw = await withControlPlane(createRaw);
  const rows = await withControlPlane(async (plane) => {
    const access = await installOperator(plane);
    return [...(await createBundles(plane, access, raw)), ...(await restart(access))];
  });
  return table([`${count(bundleCount)} Bundles of 10 objects`, 'measured'], rows);
}

/** Each Bundle's name, namespace and members. The namespaces and their accounts are created. */
async function prepareApps(plane: Plane) {
  const namespaces = await concurrently([...Array(Math.ceil(bundleCount / PER_NAMESPACE))], () =>
    tenant(plane),
  );
  return Array.from({ length: bundleCount }, (_, index) => {
    const [name, namespace] = [`b${index}`, namespaces[Math.floor(index / PER_NAMESPACE)]];
    const members = fiveKinds(10).map((member) => ({
      ...member,
      metadata: { name: `${name}-${member.metadata.name}`, namespace },
    }));
    return { name, namespace, members };
  });
}

/** One server-side apply for each member, 32 at a time, with no read, ledger or status. */
async function createRaw(plane: Plane): Promise<number> {
  const members = (await prepareApps(plane)).flatMap(({ members }) => members);
  await quiet(plane.admin);
  return seconds(() => concurrently(members, (member) => plane.admin.apply(member)));
}

async function createBundles(plane: Plane, access: Access, raw: number) {
  const { admin } = plane;
  const apps = await prepareApps(plane);
  const bundles = apps.map(({ name, namespace, members }) =>
    bundle(name, namespace, inline(...members), { interval: '1h' }),
  );
  const operator = await startOperator(access);
  try {
    await quiet(admin);
    const toReady = await seconds(async () => {
      await concurrently(bundles, (one) => admin.create(one));
      await allApplied(operator);
    });
    const memory = await operator.metric('process_resident_memory_bytes');
    await quiet(admin);
    const drifting = apps.map(({ name, namespace }) => configMap(`${name}-app-0`, namespace));
    return [
      ['until all are Ready', duration(toReady)],
      ['the same members, created raw', duration(raw)],
      ['ratio', `${(toReady / raw).toFixed(2)}×`],
      ['memory once all are Ready', megabytes(memory)],
      await driftRow(admin, drifting),
    ];
  } finally {
    await operator.stop();
  }
}

/** Only this operator runs behind the counting proxy, which would slow the timed one. */
async function restart(access: Access) {
  const proxy = await startProxy(access);
  const operator = await startOperator(proxy);
  try {
    await allApplied(operator);
    const requests = proxy.seen(({ path, watch }) => !watch && !path.includes('/leases'));
    return [
      ['after a restart: requests to check one Bundle', (requests.length / bundleCount).toFixed(1)],
      ['after a restart: writes, beyond the Lease', requests.filter(({ write }) => write).length],
      ['open watches', new Set(proxy.seen({ watch: true }).map(({ path }) => path)).size],
    ];
  } finally {
    await operator.stop();
    proxy.close();
  }
}

function allApplied({ metric }: Operator) {
  const isDone = async () => (await metric('kube_inventory_bundles{reason="Applied"}')) === bundleCount;
  return eventually(isDone, { timeoutMs: 1_200_000, everyMs: 250 });
}
