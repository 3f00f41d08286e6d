import { readMany, type Api, type ReadResult } from '../../kube/read-many.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { FAILED_WHEN, READY_WHEN } from '../../manifest/annotations.js';
import { claimsAwaitingPods } from './claims.js';
import { hasReadyColumn, learnColumns, learningColumns } from './ready-column.js';
import { reportedHealth, type Health } from './rules.js';
import { hasNoStatus } from './status.js';
import { isClaim } from './related.js';
import { EXISTS } from './when.js';

export interface Assessed {
  uid: string;
  object: Stored;
  health: Health;
}

/** Whether an object's health depends on more than its existence. If not, it is never read whole. */
export async function statusChecker(
  api: Api,
): Promise<(ref: Ref, annotations: Record<string, string> | undefined) => boolean> {
  const catalog = await api.discovery.catalog(api.client);
  return ({ group, kind }, annotations = {}) => {
    if (annotations[FAILED_WHEN] !== undefined) return true;
    if (annotations[READY_WHEN] !== undefined) return annotations[READY_WHEN].trim() !== EXISTS;
    // A custom resource can have a status without the subresource, and a kind not served yet may have either.
    const isThirdParty = group.includes('.') && !group.endsWith('.k8s.io');
    return isThirdParty || (catalog.find(group, kind)?.subresources.includes('status') ?? true);
  };
}

/** The health of an object that a watch has sent, as `readHealth` would give it. It makes no request. */
export const watchedHealth = (api: Api, ref: Ref, object: unknown): Health =>
  reportedHealth(ref, object, hasReadyColumn(api, ref));

/** Reads objects whole, with the health of each, by identity. A claim that only waits for a first pod is ready. */
export async function readHealth(api: Api, refs: readonly Ref[]): Promise<Map<string, ReadResult<Assessed>>> {
  const unbound: Assessed[] = [];
  const blank: [Ref, Assessed][] = [];
  const reads = await readMany({ ...api, client: learningColumns(api) }, refs, 'whole', (object, ref) => {
    const assessed = { uid: object.metadata.uid, object, health: reportedHealth(ref, object) };
    if (assessed.health.is === 'ready' && assessed.health.assumed && hasNoStatus(object))
      blank.push([ref, assessed]);
    if (isClaim(ref) && assessed.health.is === 'waiting') unbound.push(assessed);
    return assessed;
  });
  await learnColumns(
    api,
    blank.map(([ref]) => ref),
  );
  for (const [ref, assessed] of blank) assessed.health = watchedHealth(api, ref, assessed.object);
  const awaiting = await claimsAwaitingPods(
    api,
    unbound.map(({ object }) => object),
  );
  for (const claim of unbound) if (awaiting.has(claim.object.metadata.uid)) claim.health = { is: 'ready' };
  return reads;
}
