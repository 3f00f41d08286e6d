import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import type { ClusterEntry, UserEntry } from '../kube/auth/entries.js';
import type { KubeConfigLike } from '../kube/credentials.js';
import { proxyFor } from '../kube/proxy-env.js';
import { RefusalError } from '../manifest/errors.js';
import type { ImpersonatingUser } from './file.js';
import { findContext, podNamespace, type ContextChoice } from './find.js';

/** kubectl's flags that override a part of the context. */
export interface ContextOverrides extends ContextChoice {
  namespace?: string;
  token?: string;
  as?: string;
  asGroup?: string[];
  certificateAuthority?: string;
  insecureSkipTlsVerify?: boolean;
}

/** The cluster, user and namespace that kubectl would use. `root` is where a pod's files are mounted. */
export function loadKubeconfig(
  overrides: ContextOverrides = {},
  root: string = '',
): { config: KubeConfigLike; namespace: string; context: string | undefined } {
  const found = findContext(overrides, root);
  const cluster = clusterWith(found.cluster, overrides);
  const user = userWith(found.user, overrides);
  // kubectl speaks plain HTTP, as to `kubectl proxy`, but sends no credentials over it.
  const plain = /^http:/i.test(cluster.server);
  const config = {
    getCurrentCluster: (): ClusterEntry => (plain ? { ...cluster, skipTLSVerify: true } : cluster),
    getCurrentUser: (): UserEntry => (plain ? { impersonateUser: user.impersonateUser } : user),
    async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
      // The package's index would bring every generated model into the command's bundle.
      const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
      const real = new KubeConfig();
      real.loadFromClusterAndUser(
        { skipTLSVerify: false, ...this.getCurrentCluster(), name: 'current' },
        { ...this.getCurrentUser(), name: 'current' },
      );
      await real.applyToHTTPSOptions(options);
      options.headers = { ...(options.headers as OutgoingHttpHeaders), ...impersonationHeaders(user) };
    },
  };
  const namespace = overrides.namespace ?? (found.namespace?.trim() || podNamespace(root) || 'default');
  return { config, namespace, context: found.name };
}

function clusterWith(cluster: ClusterEntry, overrides: ContextOverrides): ClusterEntry {
  const { certificateAuthority: caFile, insecureSkipTlsVerify: skipTLSVerify } = overrides;
  const trust = caFile || skipTLSVerify ? { caFile, caData: undefined, skipTLSVerify } : {};
  // kubectl takes a server with no scheme for plain HTTP, whatever CA the cluster names.
  const server = (overrides.server || cluster.server).replace(/^(?!\w+:\/\/)/, 'http://');
  return {
    ...cluster,
    ...trust,
    server,
    // That name belongs to the server that is being replaced.
    tlsServerName: overrides.server ? undefined : cluster.tlsServerName,
    proxyUrl: cluster.proxyUrl ?? proxyFor(server),
  };
}

function userWith(found: ImpersonatingUser, { token, as, asGroup }: ContextOverrides): ImpersonatingUser {
  const user = {
    ...found,
    token: token || found.token,
    impersonateUser: as || found.impersonateUser,
    impersonateGroups: asGroup ?? found.impersonateGroups,
  };
  if (!user.impersonateUser && Object.keys(impersonationHeaders(user)).length > 0) {
    const remedy = { goal: 'To name one', option: 'as', value: 'USER' };
    throw new RefusalError([{ message: 'a group cannot be impersonated without a user', remedy }]);
  }
  return user;
}

function impersonationHeaders(user: ImpersonatingUser): OutgoingHttpHeaders {
  const { impersonateGroups: groups = [], impersonateUid: uid, impersonateExtra: extra } = user;
  return {
    ...(groups.length > 0 && { 'Impersonate-Group': groups }),
    ...(uid && { 'Impersonate-Uid': uid }),
    ...Object.fromEntries(
      Object.entries(extra ?? {}).map(([key, values]) => [
        `Impersonate-Extra-${encodeURIComponent(key)}`,
        values,
      ]),
    ),
  };
}
