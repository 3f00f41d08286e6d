import { Client } from '../kube/client.js';
import type { KubeConfigLike } from '../kube/credentials.js';
import { asLibraryOption } from '../messages/remedy.js';
import { clusterOf, type Cluster } from './cluster.js';

/** Call it once in a process: it holds the connections, the discovery cache and the request queue. */
export function connect(kubeConfig: KubeConfigLike): Cluster {
  return clusterOf(Client.create(kubeConfig), asLibraryOption);
}
