import { clusterOf, type Cluster } from '../cluster/cluster.js';
import { Client } from '../kube/client.js';
import type { ClusterFlags } from './flags.js';
import { loadKubeconfig } from './kubeconfig.js';
import { asFlag } from './wording.js';

/** Makes no request. */
export function openCluster(flags: ClusterFlags): { cluster: Cluster; namespace: string } {
  const { config, namespace } = loadKubeconfig(flags);
  return { cluster: clusterOf(Client.create(config), asFlag), namespace };
}
