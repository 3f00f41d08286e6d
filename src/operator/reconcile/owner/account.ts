import type { Client } from '../../../kube/client.js';
import { NAMESPACES, refTo, type Endpoint, type Ref } from '../../../kube/resource.js';
import { isDnsSubdomain } from '../../../manifest/identity.js';

export const SERVICE_ACCOUNTS: Endpoint = {
  group: '',
  version: 'v1',
  kind: 'ServiceAccount',
  plural: 'serviceaccounts',
};

export const accountUser = (namespace: string, name: string | undefined): string | undefined =>
  name === undefined ? undefined : `system:serviceaccount:${namespace}:${name}`;

/** The server lets an operator impersonate an account that does not exist, with whatever is still bound to it. */
export async function accountExists(client: Client, namespace: string, name: string): Promise<boolean> {
  return isDnsSubdomain(name) && isActive(client, refTo(SERVICE_ACCOUNTS, namespace, name));
}

/**
 * Whose rights clean up: the first of these accounts that still exists, or with none the operator's own.
 * A terminating namespace loses its RoleBindings and its accounts in no fixed order, so none counts there.
 */
export async function cleanupAccount(
  client: Client,
  namespace: string,
  names: readonly string[],
): Promise<string | undefined> {
  if (names.length === 0 || !(await isActive(client, refTo(NAMESPACES, '', namespace)))) return undefined;
  for (const name of new Set(names)) if (await accountExists(client, namespace, name)) return name;
  return undefined;
}

async function isActive(client: Client, ref: Ref): Promise<boolean> {
  const object = await client.reader.get(ref, 'metadata');
  return object !== undefined && !object.metadata.deletionTimestamp;
}
