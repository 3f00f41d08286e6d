import type { Client } from './client.js';
import type { Ref } from './resource.js';

// A review stores nothing. `dryRun` says so to audit logs and proxies too.
async function review<T>(client: Client, path: string, spec?: object): Promise<T> {
  const request = { method: 'POST', path, query: { dryRun: 'All' }, body: { spec } } as const;
  return (await client.request<{ status: T }>(request)).status;
}

export async function mayDelete(client: Client, { group, plural, namespace, name }: Ref): Promise<boolean> {
  const resourceAttributes = { verb: 'delete', group, resource: plural, namespace, name };
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  return (await review<{ allowed: boolean }>(client, path, { resourceAttributes })).allowed;
}
