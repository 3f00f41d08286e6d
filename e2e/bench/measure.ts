import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Admin } from '../support/admin.js';
import { namespaceObject } from '../support/objects.js';

export const objectCount = Number(process.env.OBJECTS || 1000);
export const rounds = Number(process.env.ROUNDS || 3);

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function seconds(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export const concurrently = <T>(items: T[], work: (item: T) => Promise<unknown>) =>
  new PQueue({ concurrency: 32 }).addAll(items.map((item) => () => work(item)));

/**
 * Waits until the controllers have finished with what came before, so that it is charged to nobody.
 * Every write in the cluster advances one revision. A couple a second are leases.
 */
export async function quiet(admin: Admin) {
  const revision = async () =>
    Number((await admin.request('GET', '/api/v1/namespaces?limit=1')).body.metadata.resourceVersion);
  for (;;) {
    const before = await revision();
    await sleep(1000);
    if ((await revision()) - before <= 2) return;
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
