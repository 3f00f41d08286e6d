import { cpus, type CpuInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Admin } from '../support/admin.js';
import { namespaceObject } from '../support/objects.js';
import { concurrently } from '../support/shapes.js';

export const objectCount = Number(process.env.OBJECTS || 1000);
export const rounds = Number(process.env.ROUNDS || 3);

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function seconds(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export { concurrently };

function busyShare(before: CpuInfo[]): number {
  const sum = (all: CpuInfo[], of: (times: CpuInfo['times']) => number) =>
    all.reduce((total, { times }) => total + of(times), 0);
  const [after, whole] = [cpus(), (times) => times.user + times.nice + times.sys + times.irq + times.idle];
  return (
    1 -
    (sum(after, ({ idle }) => idle) - sum(before, ({ idle }) => idle)) /
      (sum(after, whole) - sum(before, whole))
  );
}

/**
 * Waits until the controllers have finished with what came before, so that it is charged to nobody.
 * Every write in the cluster advances one revision, and a couple a second are leases. On a machine that
 * has other work, it gives up on an idle CPU after ten tries.
 */
export async function quiet(admin: Admin) {
  const revision = async () =>
    Number((await admin.request('GET', '/api/v1/namespaces?limit=1')).body.metadata.resourceVersion);
  for (let tries = 1; ; tries++) {
    const [written, times] = [await revision(), cpus()];
    await sleep(700);
    if ((busyShare(times) < 0.15 || tries > 10) && (await revision()) - written <= 2) return;
  }
}

/** The namespace is wholly gone before this resolves. */
export async function inNamespace<T>(admin: Admin, use: (namespace: string) => Promise<T>): Promise<T> {
  const namespace = await admin.namespace('bench');
  const result = await use(namespace);
  await admin.delete(namespaceObject(namespace));
  while (await admin.get(namespaceObject(namespace))) await sleep(250);
  return result;
}
