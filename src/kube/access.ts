import type { Client } from './client.js';
import type { Ref } from './resource.js';

// A review stores nothing. `dryRun` says so to audit logs and proxies too.
async function review<T>(client: Client, path: string, spec?: object): Promise<T> {
  const request = { method: 'POST', path, query: { dryRun: 'All' }, body: { spec } } as const;
  return (await client.request<{ status: T }>(request)).status;
}

export async function mayDelete(client: Client, { group, plural, namespace, name }: Ref): Promise<boolean> {
  // A review for a pull request is not run by whoever will apply it.
  if (client.scope.dryRuns) return true;
  const resourceAttributes = { verb: 'delete', group, resource: plural, namespace, name };
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  return (await review<{ allowed: boolean }>(client, path, { resourceAttributes })).allowed;
}

export interface UserInfo {
  username?: string;
  groups?: string[];
}

/** Whom the API server takes the caller for. */
export async function whoAmI(client: Client): Promise<UserInfo> {
  return (await review<{ userInfo: UserInfo }>(client, '/apis/authentication.k8s.io/v1/selfsubjectreviews'))
    .userInfo;
}

export interface PolicyRule {
  verbs?: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
}

/** What RBAC lets the caller do in a namespace. A rule comes once for each binding that grants it. */
export async function ownRules(client: Client, namespace: string): Promise<PolicyRule[]> {
  const path = '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews';
  return (
    (await review<{ resourceRules?: PolicyRule[] | null }>(client, path, { namespace })).resourceRules ?? []
  );
}
