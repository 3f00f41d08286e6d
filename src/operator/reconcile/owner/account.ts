import type { Client } from '../../../kube/client.js';
import { hasCode, isAbsent } from '../../../kube/errors.js';
import { NAMESPACES, refTo, type Endpoint, type Ref } from '../../../kube/resource.js';
import { create } from '../../../kube/write.js';
import { isDnsSubdomain } from '../../../manifest/identity.js';

export const SERVICE_ACCOUNTS: Endpoint = {
  group: '',
  version: 'v1',
  kind: 'ServiceAccount',
  plural: 'serviceaccounts',
};

export const EVENTS: Endpoint = { group: '', version: 'v1', kind: 'Event', plural: 'events' };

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
  if (names.length === 0 || (await isClosed(client, namespace))) return undefined;
  for (const name of new Set(names)) if (await accountExists(client, namespace, name)) return name;
  return undefined;
}

/** Whether a namespace is terminating or gone. Without the right to read it, a dry run of an Event tells. */
async function isClosed(client: Client, namespace: string): Promise<boolean> {
  try {
    return !(await isActive(client, refTo(NAMESPACES, '', namespace)));
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
  }
  const probe = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { generateName: 'probe-' },
    involvedObject: { namespace },
  };
  return create(client, refTo(EVENTS, namespace, ''), probe, { dryRun: true }).then(
    () => false,
    (error: unknown) => {
      if (refusesCreates(error, namespace)) return true;
      if (hasCode(error, 403, 422)) return false;
      throw error;
    },
  );
}

/** Whether a create failed because its namespace is terminating or gone. */
export const refusesCreates = (error: unknown, namespace: string): boolean =>
  isAbsent(error, namespace) ||
  (hasCode(error, 403) &&
    (error.status.details?.causes ?? []).some(({ reason }) => reason === 'NamespaceTerminating'));

async function isActive(client: Client, ref: Ref): Promise<boolean> {
  const object = await client.reader.get(ref, 'metadata');
  return object !== undefined && !object.metadata.deletionTimestamp;
}
