import type { Change } from '../../../inventory/result.js';
import type { Target } from '../../../inventory/run/target.js';
import { listAll } from '../../../kube/reader.js';
import { refTo, type Ref, type Stored } from '../../../kube/resource.js';
import { InputError } from '../../../manifest/errors.js';
import { describe } from '../../../manifest/identity.js';
import { apiAs, memberNamespaceOf, runOptionsOf, type ReconcileContext } from '../step/context.js';
import type { Settings } from '../api/options.js';

type Legacy = NonNullable<Settings['adoptLegacy']>;

/** Makes members of the objects that an earlier operator made for this owner. */
export async function adoptLegacyObjects(
  context: ReconcileContext,
  target: Target,
  legacy: Legacy,
): Promise<Change[]> {
  const refs = await findLegacyObjects(context, target.owner?.serviceAccountName, legacy);
  if (refs.length === 0) return [];
  const { adoptForOwner } = await import('../../../migrate/verbs.js');
  const options = { ...runOptionsOf(context), absorbManagers: legacy.fieldManagers };
  const { changes, skipped = [] } = await adoptForOwner(target, refs, options);
  for (const object of skipped) context.warn(`${describe(object)} is not adopted: ${object.message}`);
  return changes;
}

async function findLegacyObjects(
  context: ReconcileContext,
  account: string | undefined,
  { kinds, selector }: Legacy,
): Promise<Ref[]> {
  const { client, discovery } = apiAs(context, account);
  const catalog = await discovery.catalog(client, (cached) => kinds.every((kind) => cached.spelled(kind)));
  const { id, ref } = context.handle;
  const isOwned = ({ metadata }: Stored): boolean =>
    metadata.ownerReferences?.some(({ uid }) => uid === id.uid) ?? false;

  const found: Ref[][] = [];
  for (const kind of kinds) {
    const endpoint = catalog.spelled(kind);
    if (!endpoint)
      throw new InputError(`adoptLegacy names the kind ${kind}, which the cluster does not serve`);
    const list = (namespace: string, labelSelector?: string): Promise<Stored[]> =>
      listAll(client.reader, { endpoint, namespace, labelSelector, depth: 'metadata' });
    // A cluster-scoped owner has no namespace, and its dependents may be in any.
    const owned = (await list(endpoint.namespaced ? ref.namespace : '')).filter(isOwned);
    const selected = selector && endpoint.namespaced ? await list(memberNamespaceOf(context), selector) : [];
    const others = [...owned, ...selected].filter(({ metadata }) => metadata.uid !== id.uid);
    found.push(others.map(({ metadata }) => refTo(endpoint, metadata.namespace ?? '', metadata.name)));
  }
  return found.flat();
}
