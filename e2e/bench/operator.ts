import { setTimeout as sleep } from 'node:timers/promises';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { configMap, fiveKinds } from '../support/objects.js';
import { bundle, inline, installOperator, startOperator, tenant } from '../support/operator.js';
import { startProxy } from '../support/proxy.js';
import { count, duration, megabytes, table, verdict } from './format.js';
import { concurrently, quiet, seconds } from './measure.js';

const bundleCount = Number(process.env.BUNDLES || 500);
const PER_NAMESPACE = 10;
const DRIFTS = 100;
const REST_SECONDS = 20;

/** The operator runs behind the counting proxy, which costs it a little time. */
export async function benchOperator(plane: Plane) {
  const { admin } = plane;
  const proxy = await startProxy(await installOperator(plane));
  const namespaces = await concurrently([...Array(Math.ceil(bundleCount / PER_NAMESPACE))], () =>
    tenant(plane),
  );
  const bundles = Array.from({ length: bundleCount }, (_, index) => {
    const members = fiveKinds(10).map((member) => ({
      ...member,
      metadata: { name: `b${index}-${member.metadata.name}` },
    }));
    return bundle(`b${index}`, namespaces[Math.floor(index / PER_NAMESPACE)], inline(...members), {
      interval: '1h',
    });
  });
  const operator = await startOperator(proxy);
  let peakBytes = 0;
  /** Each look at the metrics also samples the memory. */
  const metric = async (series: string) => {
    peakBytes = Math.max(peakBytes, await operator.metric('process_resident_memory_bytes'));
    return operator.metric(series);
  };
  const until = (check: () => Promise<boolean>, everyMs: number) =>
    eventually(check, { timeoutMs: 1_200_000, everyMs });
  const idle = async () => {
    let before = -1;
    await until(async () => before === (before = await metric('kube_inventory_steps_total')), 2000);
  };
  const beyondLease = () => proxy.seen(({ path, watch }) => !watch && !path.includes('/leases'));

  try {
    const toReady = await seconds(async () => {
      await concurrently(bundles, (one) => admin.create(one));
      await until(
        async () => (await metric('kube_inventory_bundles{reason="Applied"}')) === bundleCount,
        500,
      );
    });
    await idle();
    await quiet(admin);

    proxy.reset();
    proxy.disconnect();
    await sleep(5000);
    const watches = proxy.seen({ watch: true }).length;
    await sleep((REST_SECONDS - 5) * 1000);
    const writesAtRest = beyondLease().filter(({ write }) => write).length;

    // A new annotation causes the same step as the interval does, for all Bundles at a known moment.
    proxy.reset();
    const cpuBefore = await metric('process_cpu_seconds_total');
    await concurrently(bundles, (one) => admin.patch(one, { metadata: { annotations: { resync: 'now' } } }));
    await idle();
    const cpu = (await metric('process_cpu_seconds_total')) - cpuBefore;
    const resync = beyondLease();
    const writes = writesAtRest + resync.filter(({ write }) => write).length;

    const repairs: number[] = [];
    for (let round = 0; round < DRIFTS; round++) {
      const { name, namespace } = bundles[(round * 7) % bundleCount].metadata;
      const member = configMap(`${name}-app-0`, namespace);
      await (round % 2 ? admin.delete(member) : admin.patch(member, { data: { key: 'drifted' } }));
      repairs.push(
        await seconds(() => until(async () => (await admin.get(member))?.data.key === 'value', 10)),
      );
    }
    const p95 = repairs.toSorted((a, b) => a - b)[Math.ceil(DRIFTS * 0.95) - 1];
    await idle();

    return table(
      [`${count(bundleCount)} Bundles of 10 objects`, 'measured', 'goal'],
      [
        ['until all are Ready', duration(toReady), ''],
        ['peak memory, sampled', megabytes(peakBytes), verdict('under 400 MB', peakBytes < 400e6)],
        [
          `writes in ${REST_SECONDS} s at rest and one resync, beyond the Lease`,
          writes,
          verdict('none', writes === 0),
        ],
        [
          'requests of one resync',
          `${count(resync.length)} (${(resync.length / bundleCount).toFixed(1)} a Bundle)`,
          '',
        ],
        [
          'CPU of one resync',
          `${duration(cpu)} (${((cpu / bundleCount) * 1000).toFixed(1)} ms a Bundle)`,
          '',
        ],
        [`drift to repair, 95th percentile of ${DRIFTS}`, duration(p95), verdict('under 1 s', p95 < 1)],
        ['open watches', watches, verdict('one for each of 6 kinds', watches === 6)],
      ],
    );
  } finally {
    await operator.stop();
    proxy.close();
  }
}
