// An operator built on the library, with nothing to do.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Access } from '../support/access.js';
import type { Plane } from '../support/control-plane.js';
import { eventually } from '../support/eventually.js';
import { configMap, customKind } from '../support/objects.js';
import { buildProgram } from '../support/program.js';
import { startProxy } from '../support/proxy.js';
import { withControlPlane } from '../support/script.js';
import { driftRow } from './drift.js';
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

/** Creates the owners, and has an operator create their members. Each later operator starts with those in place. */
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

  const program = await buildProgram(readFileSync(new URL('owners-operator.ts', import.meta.url), 'utf8'));
  const start = (access: Access, intervalMs: number, nodeFlags: string[] = []) =>
    runUntilApplied(
      access,
      [...nodeFlags, program, `${group}/v1`, ledgerNamespace, String(intervalMs)],
      total,
    );
  await (await start(plane, HOUR_MS)).kill();
  await quiet(admin);
  return { owners, start };
}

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

async function resync(plane: Plane): Promise<string> {
  const { start } = await prepareOwners(plane, resyncCount);
  const proxy = await startProxy(plane);
  const operator = await start(proxy, RESYNC.intervalMs);
  try {
    // One for the owners, and one for each kind of member. Those open after the first steps.
    await eventually(() => proxy.seen({ watch: true }).length >= 6);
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
    return table(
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
  } finally {
    await operator.kill();
    proxy.close();
  }
}

/** Measured after a restart, because only a step that finds nothing to do fills the cache. */
async function atRest(plane: Plane): Promise<string> {
  const { owners, start } = await prepareOwners(plane, ownerCount);
  const members = owners.map(({ metadata }) => configMap(`${metadata.name}-0`, metadata.namespace));
  const measure = async (nodeFlags: string[]) => {
    let operator;
    const toChecked = await seconds(async () => (operator = await start(plane, HOUR_MS, nodeFlags)));
    try {
      await quiet(plane.admin);
      const drift = await driftRow(plane.admin, members);
      const { bytes, peakBytes } = await operator.figures();
      return [
        ['from a restart until all are checked', duration(toChecked)],
        ['memory at rest', megabytes(bytes)],
        ['peak memory', megabytes(peakBytes)],
        drift,
      ];
    } finally {
      await operator.kill();
    }
  };
  // V8 collects garbage less often where the heap may grow large, so the limit changes the memory in use.
  const [unlimited, limited] = [await measure([]), await measure(['--max-old-space-size=1024'])];
  return table(
    [`${count(ownerCount)} owners of 10 members`, "Node's default heap", 'heap limited to 1 GiB'],
    unlimited.map((row, at) => [...row, limited[at][1]]),
  );
}
