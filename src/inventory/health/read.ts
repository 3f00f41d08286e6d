import { readMany, type Api, type ReadResult } from '../../kube/read-many.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { healthOf, type Health } from './rules.js';

export interface Assessed {
  object: Stored;
  health: Health;
}

/** Whether an object's health depends on more than its existence. If not, it is never read whole. */
export async function statusChecker(
  api: Api,
): Promise<(ref: Ref, annotations: Record<string, string> | undefined) => boolean> {
  const catalog = await api.discovery.catalog(api.client);
  return ({ group, kind }) =>
    !['', 'rbac.authorization.k8s.io'].includes(group) ||
    (catalog.find(group, kind)?.subresources.includes('status') ?? false);
}

/** Reads objects whole, with the health of each, by identity. */
export function readHealth(api: Api, refs: readonly Ref[]): Promise<Map<string, ReadResult<Assessed>>> {
  return readMany(api, refs, 'whole', (object, ref) => ({ object, health: healthOf(ref, object) }));
}
