/* eslint-disable no-restricted-imports -- a Context reads as one Bundle's account, which need not see those that depend on it */
import { connectionOf } from '../cluster/connection.js';
import type { Cluster } from '../index.js';
import type { Client } from '../kube/client.js';
import { isRefusal } from '../kube/errors.js';
import { listAll } from '../kube/reader.js';
import { refTo } from '../kube/resource.js';
import { listSome } from '../messages/list.js';
import { Waiting } from '../operator/index.js';
import { chainTo, namedInDependsOn, bundleKey } from './depends-on.js';
import { accountOf, type Bundle } from './spec.js';

const BUNDLES = { group: 'kube-inventory.dev', version: 'v1alpha1', kind: 'Bundle', plural: 'bundles' };
const FINALIZER = 'kube-inventory.dev/cleanup';
/** One command deletes several Bundles a moment apart, in any order. */
const TOGETHER_MS = 3000;
const POLL_MS = 1000;

/** A `finalize` that holds a Bundle's members while a Bundle that depends on it is being deleted too. */
export function afterDependents(cluster: Cluster): (bundle: Bundle) => Promise<void> {
  const { client } = connectionOf(cluster);
  let listing: Promise<unknown[]> | undefined;
  // Bundles that are deleted together share a list.
  const list = (): Promise<unknown[]> =>
    (listing ??= listAll(client.reader, { endpoint: BUNDLES, namespace: '', depth: 'whole' }).finally(
      () => (listing = undefined),
    ));

  return async (bundle) => {
    const all = new Map(((await list()) as Bundle[]).map((one) => [bundleKey(one.metadata), one]));
    const justDeleted =
      Math.abs(Date.now() - Date.parse(bundle.metadata.deletionTimestamp ?? '')) < TOGETHER_MS;
    const first: string[] = [];
    for (const [name, other] of all) {
      const { deletionTimestamp, finalizers } = other.metadata;
      if (!(deletionTimestamp ?? justDeleted) || !finalizers?.includes(FINALIZER)) continue;
      if (!namedInDependsOn(other).some((id) => bundleKey(id) === bundleKey(bundle.metadata))) continue;
      // In a cycle, each would wait for the next.
      if (await chainTo(other, bundle, (id) => Promise.resolve(all.get(bundleKey(id))))) continue;
      if (await mayRead(client, other, bundle)) first.push(name);
    }
    if (first.length > 0)
      throw new Waiting(`Bundles that depend on this one go first: ${listSome(first, 3)}`, {
        retryAfterMs: POLL_MS,
      });
  };
}

/** Otherwise any tenant could hold up another's deletion, by naming its Bundle. */
async function mayRead(
  client: Client,
  dependent: Bundle,
  { metadata: { namespace, name } }: Bundle,
): Promise<boolean> {
  if (dependent.metadata.namespace === namespace) return true;
  const as = `system:serviceaccount:${dependent.metadata.namespace}:${accountOf(dependent)}`;
  try {
    await client.with({ as }).reader.get(refTo(BUNDLES, namespace, name), 'metadata');
    return true;
  } catch (error) {
    if (isRefusal(error) && error.code === 403) return false;
    throw error;
  }
}
