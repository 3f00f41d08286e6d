import { connect, type Cluster } from '../cluster/cluster.js';
import type { ClusterFlags } from './flags.js';
import { loadKubeconfig } from './kubeconfig.js';

/** Makes no request. */
export function openCluster(flags: ClusterFlags): { cluster: Cluster; namespace: string } {
  const { config, namespace } = loadKubeconfig(flags);
  return { cluster: connect(config), namespace };
}
