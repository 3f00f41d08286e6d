// An operator built on the library, with nothing to do.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Access } from '../support/access.js';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { configMap, customKind } from '../support/objects.js';
import { root } from '../support/process.js';
import { buildProgram } from '../support/program.js';
import { startProxy, type Proxy } from '../support/proxy.js';
import { withControlPlane } from '../support/script.js';
import { driftRow } from './drift.js';
import { EARLIER_RELEASE, earlierSources } from './earlier-release.js';
import { count, duration, megabytes, table } from './format.js';
import { concurrently, quiet, seconds } from './measure.js';

const ownerCount = Number(process.env.OWNERS || 5000);
const resyncCount = Math.min(ownerCount, 200);
const PER_NAMESPACE = 10;
const HOUR_MS = 3_600_000;
/** Watches stand in for reads for 12 intervals, or for 30 s if that is longer. */
const RESYNC = { intervalMs: 2500, cycle: 12, early: 6 };

export async function benchOwners(): Promise<string> {
  return [await withControlPlane(resync), await withControlPlane(atRest)].join('\n\n');
}

/** Creates the owners. `start` runs an operator until each is applied, so the first one creates their members. */
async function prepareOwners(plane: Plane, total: number) {
  const { admin } = plane;
  const { crd, group, instance } = customKind();
  await admin.create(crd);
  const ledgerNamespace = await admin.namespace('ledgers');
  const namespaces = await concurrently([...Array(Math.ceil(total / PER_NAMESPACE))], () =>
    admin.namespace(),
  );
  const owners = Array.from({ length: total }, (_, index) =>
    instance(`w${index}`, namespaces[Math.floor(index / PER_NAMESPACE)]),
  );
  await concurrently(owners, (owner) => admin.create(owner));

  const own = [await buildOperator(root)];
  const start = (access: Access, intervalMs: number, nodeArgs: string[] = own) =>
    runUntilApplied(access, [...nodeArgs, `${group}/v1`, ledgerNamespace, String(intervalMs)], total);
  return { owners, start };
}

const buildOperator = (checkout: string) =>
  buildProgram(readFileSync(new URL('owners-operator.ts', import.meta.url), 'utf8'), checkout);

async function runUntilApplied(access: Access, args: string[], total: number) {
  const { child, output, kill } = access.run(process.execPath, ['--no-deprecation', ...args]);
  const lines = () => output.stdout.split('\n').slice(0, -1);
  const printed = async (count: number) => {
    await eventually(() => lines().length >= count || child.exitCode !== null, { everyMs: 5 });
    if (child.exitCode !== null) throw new Error(`The operator stopped:\n${output.stderr}`);
    return JSON.parse(lines()[count - 1]);
  };
  const figures = () => (child.kill('SIGUSR2'), printed(lines().length + 1));

  await printed(1);
  for (let applied = 0, progressAt = Date.now(); applied < total; await sleep(250)) {
    if (applied < (applied = (await figures()).applied)) progressAt = Date.now();
    if (Date.now() - progressAt > 120_000) throw new Error(`The operator is stuck:\n${output.stderr}`);
  }
  return { figures, kill };
}

/** All that an operator asks until it has come to rest, with its share of discovery, lists and watches. */
async function requestsEach(plane: Plane, proxy: Proxy, start: () => ReturnType<typeof runUntilApplied>) {
  proxy.reset();
  const operator = await start();
  for (let seen = -1; seen !== (seen = proxy.seen({ watch: false }).length);) await quiet(plane.admin);
  await operator.kill();
  return (proxy.requests.length / resyncCount).toFixed(1);
}

async function resync(plane: Plane): Promise<string> {
  const { start } = await prepareOwners(plane, resyncCount);
  const proxy = await startProxy(plane);
  const starts = [
    ['that is new', await requestsEach(plane, proxy, () => start(proxy, HOUR_MS))],
    ['that is unchanged, after a restart', await requestsEach(plane, proxy, () => start(proxy, HOUR_MS))],
  ];
  const operator = await start(proxy, RESYNC.intervalMs);
  try {
    await quiet(plane.admin);
    proxy.reset();
    const before = await operator.figures();
    const costAfter = async (intervals: number) => {
      await sleep(intervals * RESYNC.intervalMs);
      const now = await operator.figures();
      const [steps, cpuMs, renderMs] = ['steps', 'cpuMs', 'renderMs'].map((key) => now[key] - before[key]);
      const requests = proxy.requests.length / steps;
      return [count(steps), requests.toFixed(2), `${((cpuMs - renderMs) / steps).toFixed(2)} ms`];
    };
    const resyncs = table(
      [
        'resync of an unchanged owner of 10 members',
        'resyncs',
        'requests each',
        'CPU each, besides its render',
      ],
      [
        [`over ${RESYNC.early} intervals`, ...(await costAfter(RESYNC.early))],
        [
          `over ${RESYNC.cycle} intervals, in which the cluster is read again once`,
          ...(await costAfter(RESYNC.cycle - RESYNC.early)),
        ],
      ],
    );
    return `${table([`one of ${resyncCount} owners of 10 members`, 'requests'], starts)}\n\n${resyncs}`;
  } finally {
    await operator.kill();
    proxy.close();
  }
}

async function atRest(plane: Plane): Promise<string> {
  const { owners, start } = await prepareOwners(plane, ownerCount);
  const members = owners.map(({ metadata }) => configMap(`${metadata.name}-0`, metadata.namespace));
  await (await start(plane, HOUR_MS)).kill();
  const measure = async (nodeArgs: string[]) => {
    let operator;
    await quiet(plane.admin);
    const toChecked = await seconds(async () => (operator = await start(plane, HOUR_MS, nodeArgs)));
    try {
      await quiet(plane.admin);
      const drift = await driftRow(plane.admin, members);
      const { bytes, peakBytes } = await operator.figures();
      const rows = [
        ['from a restart until all are checked', duration(toChecked)],
        ['memory at rest', megabytes(bytes)],
        ['peak memory', megabytes(peakBytes)],
        drift,
      ];
      return { toChecked, rows };
    } finally {
      await operator.kill();
    }
  };
  const [program, sources] = [await buildOperator(root), await earlierSources()];
  // V8 collects garbage less often where the heap may grow large, so the limit changes the memory in use.
  const [own, limited] = [await measure([program]), await measure(['--max-old-space-size=1024', program])];
  const earlier = sources ? [await measure([await buildOperator(sources)])] : [];
  const columns = ["Node's default heap", 'heap limited to 1 GiB', ...earlier.map(() => EARLIER_RELEASE)];
  return [
    table(
      [`${count(ownerCount)} owners of 10 members`, ...columns],
      own.rows.map((row, at) => [...row, ...[limited, ...earlier].map(({ rows }) => rows[at][1])]),
    ),
    sources
      ? `The restart is ${(earlier[0].toChecked / own.toChecked).toFixed(1)} times as fast as ${EARLIER_RELEASE}'s.`
      : `${EARLIER_RELEASE} is left out, since this clone lacks that commit.`,
  ].join('\n\n');
}
