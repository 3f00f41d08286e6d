import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { ClusterEntry } from '../kube/auth/entries.js';
import { InputError, RefusalError } from '../manifest/errors.js';
import { readKubeconfig, type ImpersonatingUser, type KubeconfigFile } from './file.js';

const POD_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface ContextChoice {
  kubeconfig?: string;
  context?: string;
  /** With an address at hand, no kubeconfig is needed. */
  server?: string;
}

export interface FoundContext {
  /** Absent for a pod's own account, and for a server that was given with no kubeconfig. */
  name?: string;
  cluster: ClusterEntry;
  user: ImpersonatingUser;
  namespace?: string;
}

const usualPaths = (): string[] =>
  process.env.KUBECONFIG ? process.env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];

export const readKubeconfigs = (named: string | undefined): KubeconfigFile[] =>
  (named ? [named] : usualPaths().filter((path) => existsSync(path))).map(readKubeconfig);

/** The context that kubectl would use. `root` is where a pod's files are mounted. */
export function findContext(
  { kubeconfig, context: chosen, server }: ContextChoice,
  root: string,
): FoundContext {
  const files = readKubeconfigs(kubeconfig);
  // A look-up by name takes the first match, so the first file wins.
  const contexts = files.flatMap((file) => file.contexts);
  const name = chosen || files.find((file) => file.currentContext)?.currentContext;
  if (!name && server) return { cluster: { server }, user: {} };
  if (!kubeconfig && contexts.length === 0) {
    const pod = podContext(root);
    if (pod && !chosen && !server) return pod;
    if (!pod) {
      const where = usualPaths().join(', ');
      throw missing(
        `found no kubeconfig with a context at ${where}; KUBECONFIG may name another`,
        'kubeconfig',
        'FILE',
      );
    }
  }

  if (!name) throw missing('the kubeconfig has no current context', 'context', 'NAME');
  const context = contexts.find((entry) => entry.name === name);
  if (!context) throw new InputError(`the kubeconfig has no context "${name}"`);
  const cluster = files.flatMap((file) => file.clusters).find((entry) => entry.name === context.cluster);
  if (!cluster?.server && !server) {
    throw new InputError(`the kubeconfig has no server for the cluster "${context.cluster ?? ''}"`);
  }
  const user = files.flatMap((file) => file.users).find((entry) => entry.name === context.user);
  if (context.user && !user) throw new InputError(`the kubeconfig has no user "${context.user}"`);
  return { name, cluster: cluster ?? { server: '' }, user: user ?? {}, namespace: context.namespace };
}

const missing = (message: string, option: string, value: string): RefusalError =>
  new RefusalError([{ message, remedy: { goal: 'To choose one', option, value } }]);

/** In a pod, kubectl takes this namespace wherever the context names none, also for another cluster. */
export function podNamespace(root: string): string | undefined {
  if (!podContext(root)) return undefined;
  const file = `${root}${POD_ACCOUNT}/namespace`;
  return process.env.POD_NAMESPACE || (existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined);
}

function podContext(root: string): FoundContext | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const file = (name: string): string => `${root}${POD_ACCOUNT}/${name}`;
  if (!host || !existsSync(file('token'))) return undefined;
  return {
    cluster: { server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`, caFile: file('ca.crt') },
    user: { authProvider: { name: 'tokenFile', config: { tokenFile: file('token') } } },
  };
}
