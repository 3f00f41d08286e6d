import type { Target } from '../../../inventory/run/target.js';
import { isRefusal } from '../../../kube/errors.js';
import { listAll } from '../../../kube/reader.js';
import { refTo, type Metadata, type OwnerReference, type Ref, type Stored } from '../../../kube/resource.js';
import { InputError } from '../../../manifest/errors.js';
import { describe, isObjectName, keyOf, splitApiVersion } from '../../../manifest/identity.js';
import { normalize } from '../../../manifest/normalize.js';
import type { Manifest, ObjectInput } from '../../../manifest/object.js';
import { apiAs, memberNamespaceOf, runOptionsOf, type ReconcileContext } from '../step/context.js';
import type { Settings } from '../api/options.js';

type Legacy = NonNullable<Settings['adoptLegacy']>;

interface Found {
  ref: Ref;
  metadata: Metadata;
}

/** Makes members of the objects that an earlier operator made for this owner. */
export async function adoptLegacyObjects(
  context: ReconcileContext,
  target: Target,
  legacy: Legacy,
  rendered: readonly ObjectInput[],
): Promise<void> {
  const account = target.owner?.serviceAccountName;
  const wanted = new Set(normalize(rendered).flatMap(({ manifest }) => possibleKeys(manifest, target)));
  const refs: Ref[] = [];
  const left: string[] = [];
  for (const found of await findLegacyObjects(context, account, legacy)) {
    // What is adopted and not rendered is pruned, where the garbage collector would leave it to its other owner.
    const other = wanted.has(keyOf(found.ref)) ? undefined : await otherOwnerOf(context, account, found);
    if (other) left.push(`${describe(found.ref)} is not adopted: ${describe(other)} owns it too`);
    else refs.push(found.ref);
  }
  if (refs.length > 0) {
    const { adoptForOwner } = await import('../../../migrate/verbs.js');
    const options = { ...runOptionsOf(context), absorbManagers: legacy.fieldManagers };
    const { skipped = [] } = await adoptForOwner(target, refs, options);
    left.push(...skipped.map((object) => `${describe(object)} is not adopted: ${object.message}`));
  }
  for (const message of left) context.warn(message, 'NotAdopted');
}

/** As a cluster-scoped object, and as a namespaced one. */
function possibleKeys({ apiVersion, kind, metadata }: Manifest, { defaultNamespace = '' }: Target): string[] {
  const { group } = splitApiVersion(apiVersion);
  return ['', metadata.namespace ?? defaultNamespace].map((namespace) =>
    keyOf({ group, kind, namespace, name: metadata.name }),
  );
}

/** An owner besides ours that is not known to be gone. */
async function otherOwnerOf(
  context: ReconcileContext,
  account: string | undefined,
  { ref, metadata }: Found,
): Promise<OwnerReference | undefined> {
  const { client, discovery } = apiAs(context, account);
  for (const other of metadata.ownerReferences?.filter(({ uid }) => uid !== context.handle.id.uid) ?? []) {
    const resource = (await discovery.catalog(client)).find(
      splitApiVersion(other.apiVersion).group,
      other.kind,
    );
    if (!resource || (resource.namespaced && !ref.namespace) || !isObjectName(other.name)) return other;
    const gone = await client.reader
      .get(refTo(resource, resource.namespaced ? ref.namespace : '', other.name), 'metadata')
      .then(
        (live) => live?.metadata.uid !== other.uid,
        (error: unknown) => {
          if (isRefusal(error)) return false;
          throw error;
        },
      );
    if (!gone) return other;
  }
  return undefined;
}

async function findLegacyObjects(
  context: ReconcileContext,
  account: string | undefined,
  { kinds, selector }: Legacy,
): Promise<Found[]> {
  const { client, discovery } = apiAs(context, account);
  const catalog = await discovery.catalog(client, (cached) => kinds.every((kind) => cached.spelled(kind)));
  const { id, ref } = context.handle;
  const isOwned = ({ metadata }: Stored): boolean =>
    metadata.ownerReferences?.some(({ uid }) => uid === id.uid) ?? false;

  const found = new Map<string, Found>();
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
    for (const { metadata } of others) {
      const object = refTo(endpoint, metadata.namespace ?? '', metadata.name);
      found.set(keyOf(object), { ref: object, metadata });
    }
  }
  return [...found.values()];
}
