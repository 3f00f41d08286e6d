import { isOpenShiftAccount, isOpenShiftBinding } from '../inventory/member/provenance.js';
import { makesClaim, STATEFUL_SETS } from '../inventory/member/set-claims.js';
import type { Client } from '../kube/client.js';
import { isRefusal } from '../kube/errors.js';
import { listAll } from '../kube/reader.js';
import { refTo, type Endpoint } from '../kube/resource.js';
import { keyOf } from '../manifest/identity.js';
import { isJsonObject, valueAt } from '../manifest/object.js';
import type { LiveObject } from './candidate.js';

const SERVICES: Endpoint = { group: '', version: 'v1', kind: 'Service', plural: 'services' };
const ROLE_BINDINGS: Endpoint = {
  group: 'rbac.authorization.k8s.io',
  version: 'v1',
  kind: 'RoleBinding',
  plural: 'rolebindings',
};

/**
 * Endpoints, volume claims and OpenShift's accounts have no ownerReference: only other objects tell them from those that
 * people made. Gives the parent of each, by identity. Where a parent may not be read, field managers decide.
 */
export async function unreferencedParents(
  client: Client,
  objects: LiveObject[],
): Promise<Map<string, string>> {
  const ofKind = (kind: string): LiveObject[] =>
    objects.filter(({ ref }) => ref.group === '' && ref.kind === kind);
  const parents = new Map<string, string>();

  await client.each(ofKind('Endpoints'), async ({ ref }) => {
    const service = await ifAllowed(client.reader.get(refTo(SERVICES, ref.namespace, ref.name), 'whole'));
    const selector = valueAt(service, 'spec', 'selector');
    if (isJsonObject(selector) && Object.keys(selector).length > 0)
      parents.set(keyOf(ref), `Service ${ref.name}`);
  });

  const claims = ofKind('PersistentVolumeClaim');
  await client.each(new Set(claims.map(({ ref }) => ref.namespace)), async (namespace) => {
    const sets = await ifAllowed(
      listAll(client.reader, { endpoint: STATEFUL_SETS, namespace, depth: 'whole' }),
    );
    for (const { ref } of claims.filter((claim) => claim.ref.namespace === namespace)) {
      const set = sets?.find((each) => makesClaim(each, ref.name));
      if (set) parents.set(keyOf(ref), `StatefulSet ${set.metadata.name}`);
    }
  });

  const accounts = objects.filter(({ ref }) => isOpenShiftAccount(ref));
  await client.each(new Set(accounts.map(({ ref }) => ref.namespace)), async (namespace) => {
    const bindings = await ifAllowed(
      listAll(client.reader, { endpoint: ROLE_BINDINGS, namespace, depth: 'metadata' }),
    );
    if (!bindings?.some(({ metadata }) => isOpenShiftBinding(refTo(ROLE_BINDINGS, namespace, metadata.name))))
      return;
    for (const { ref } of accounts)
      if (ref.namespace === namespace) parents.set(keyOf(ref), `Project ${namespace}`);
  });
  return parents;
}

function ifAllowed<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    if (isRefusal(error)) return undefined;
    throw error;
  });
}
