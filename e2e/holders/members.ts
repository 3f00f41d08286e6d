import type { Result } from '../../src/index.js';
import { admin, configMap, ledgerOf, object, type Json, type Proxy } from '../support/index.js';

export const SHARED = 'kube-inventory.dev/shared';
export const PATCH = 'kube-inventory.dev/patch';

export const withAnnotations = (manifest: Json, annotations: object): Json => ({
  ...manifest,
  metadata: { ...manifest.metadata, annotations: { ...manifest.metadata.annotations, ...annotations } },
});
export const shared = (manifest: Json) => withAnnotations(manifest, { [SHARED]: 'true' });

/** A patch that sets these fields of an object. */
export const patchOf = ({ apiVersion, kind, metadata }: Json, fields: Json) =>
  withAnnotations(object(apiVersion, kind, metadata.name, metadata.namespace, fields), { [PATCH]: 'true' });

export const common = (ns: string, data: object = { key: 'value' }) => configMap('common', ns, { data });

export const dataOf = async (manifest: Json) => (await admin.get(manifest))?.data;
export const formatOf = async (name: string, ns: string) =>
  (await admin.get(ledgerOf(name, ns)))?.data.format;

/** Options for a run, and the warnings that it gives. */
export function listening(options: object = {}) {
  const warnings: string[] = [];
  const onEvent = (event: Json) => void (event.type === 'warning' && warnings.push(event.message));
  return { warnings, options: { ...options, onEvent } };
}

export const EMPTY = { allowEmpty: true };

export interface Crash {
  nth: number;
  landed: boolean;
}

/** Runs a verb that is killed at a write, if it makes that many. Says whether it was. */
export async function runKilled(
  proxy: Proxy,
  ledger: Json,
  crash: Crash | null,
  run: (options: object) => Promise<Result>,
) {
  proxy.reset();
  // After the kill no request of the run arrives, so it neither commits nor unlocks.
  const die = () => proxy.rule({ respond: { status: 403 } });
  const fault = crash?.landed
    ? ({ after: die, fault: 'lose-reply' } as const)
    : ({ before: die, fault: 'drop' } as const);
  const rule = proxy.rule({ match: { write: true }, nth: crash?.nth ?? Infinity, ...fault });
  await run({ allowEmpty: true, concurrency: 1, lockTtlMs: 600_000 }).catch((error) => {
    if (rule.hits === 0) throw error;
  });
  rule.remove();
  if (rule.hits === 0) return false;
  proxy.reset();
  // Stands for the ten minutes in which the lock would expire.
  const lock = (await admin.get(ledger))?.data.lock;
  if (lock) await admin.patch(ledger, { data: { lock: JSON.stringify({ ...JSON.parse(lock), ttlMs: 1 }) } });
  return true;
}
