import { Client } from '../kube/client.js';
import type { KubeConfigLike } from '../kube/credentials.js';
import { loadKubeconfig } from '../kubeconfig/load.js';
import { asLibraryOption } from '../messages/remedy.js';
import { clusterOf, type Cluster } from './cluster.js';

/**
 * Call it once in a process: it holds the connections, the discovery cache and the request queue.
 * With no argument it finds the cluster as kubectl does: by `KUBECONFIG`, `~/.kube/config` or the pod's account.
 *
 * @throws InputError if there is no usable kubeconfig.
 */
export function connect(kubeConfig: KubeConfigLike = loadKubeconfig().config): Cluster {
  return clusterOf(Client.create(kubeConfig), asLibraryOption);
}
