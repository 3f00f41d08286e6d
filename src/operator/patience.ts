import type { Task } from './task.js';

/** How long a step keeps its worker while it waits for a hook, and for the cluster, where a webhook may hang. */
export const PATIENCE_MS = { hooks: 1000, cluster: 5000 };

/** Awaits `work`, which must not reject. Past `ms` it runs `meanwhile`, and lets another step have the worker. */
export async function patiently<T>(
  { loop }: Task,
  ms: number,
  work: Promise<T>,
  meanwhile?: () => Promise<unknown>,
): Promise<{ value: T; slow: boolean }> {
  let timer: NodeJS.Timeout | undefined;
  const waited = new Promise<true>((resolve) => (timer = setTimeout(resolve, ms, true)));
  const slow = await Promise.race([waited, work.then(() => false)]);
  clearTimeout(timer);
  if (slow) {
    const both = Promise.all([work, meanwhile?.()]);
    await (loop?.aside(both) ?? both);
  }
  return { value: await work, slow };
}
