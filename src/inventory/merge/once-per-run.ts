import type { Client } from '../../kube/client.js';

/** Makes a cache that lasts for one run, which all of a run's clients know by its signal. */
export function oncePerRun<T>(): (client: Client, key: string, read: () => Promise<T>) => Promise<T> {
  const runs = new WeakMap<AbortSignal, Map<string, Promise<T>>>();
  return ({ scope: { signal } }, key, read) => {
    const known = runs.get(signal) ?? new Map<string, Promise<T>>();
    const value = known.get(key) ?? read();
    runs.set(signal, known.set(key, value));
    return value;
  };
}
