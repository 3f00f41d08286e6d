import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
// The package's index would bring every generated model with it.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { InputError } from '../manifest/errors.js';
import type { ClusterFlags } from './flags.js';
import { readKubeconfig } from './kubeconfig-file.js';
import { proxyFor } from './proxy.js';

const POD_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

/** The cluster, user and namespace that kubectl would use. `root` is where a pod's files are mounted. */
export function loadKubeconfig(flags: ClusterFlags, root = ''): { config: KubeConfig; namespace: string } {
  const all = findConfig(flags, root);
  const name = flags.context || all.currentContext;
  if (!name) throw new InputError('the kubeconfig has no current context; name one with --context');
  const context = all.getContextObject(name);
  if (!context) throw new InputError(`the kubeconfig has no context "${name}"`);
  const cluster = all.getCluster(context.cluster);
  if (!cluster) throw new InputError(`the kubeconfig has no server for the cluster "${context.cluster}"`);
  const user = context.user ? all.getUser(context.user) : { name: 'anonymous' };
  if (!user) throw new InputError(`the kubeconfig has no user "${context.user}"`);

  // kubectl speaks plain HTTP, as to `kubectl proxy`, but sends no credentials over it.
  const plain = cluster.server.startsWith('http:') && !cluster.skipTLSVerify;
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      ...cluster,
      skipTLSVerify: cluster.skipTLSVerify || plain,
      proxyUrl: cluster.proxyUrl || proxyFor(cluster.server),
    },
    { ...(plain ? { name: user.name } : user), impersonateUser: flags.as || user.impersonateUser },
  );
  return { config, namespace: flags.namespace ?? (context.namespace?.trim() || 'default') };
}

function findConfig({ kubeconfig }: ClusterFlags, root: string): KubeConfig {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  const usual = KUBECONFIG ? KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = (kubeconfig ? [kubeconfig] : usual.filter((path) => existsSync(path))).map(readKubeconfig);
  const config = new KubeConfig();
  // A look-up by name takes the first match, so the first file wins.
  config.loadFromOptions({
    clusters: files.flatMap(({ clusters }) => clusters),
    users: files.flatMap(({ users }) => users),
    contexts: files.flatMap(({ contexts }) => contexts),
    currentContext: files.find(({ currentContext }) => currentContext)?.currentContext,
  });
  if (kubeconfig || config.contexts.length > 0) return config;
  if (!KUBERNETES_SERVICE_HOST || !existsSync(root + POD_TOKEN)) {
    throw new InputError(
      `found no kubeconfig with a context at ${usual.join(', ')}; name one with --kubeconfig or KUBECONFIG`,
    );
  }
  config.loadFromCluster(root);
  return config;
}
