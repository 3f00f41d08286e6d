import type { Cluster } from '../cluster/cluster.js';
import { connect } from '../cluster/connect.js';
import { connectionOf } from '../cluster/connection.js';
import { objectPath } from '../kube/resource.js';
import { loadKubeconfig } from '../kubeconfig/load.js';
import { launchServers } from './launch.js';
import { findServerPrograms, NO_CONTROLLER_MANAGER } from './programs.js';

/** One user's way into a control plane. */
export interface ClusterAccess {
  cluster: Cluster;
  /** The path of a kubeconfig, for kubectl, client-node or a child process. */
  kubeconfig: string;
}

/** Its `cluster` and `kubeconfig` are an administrator's. */
export interface ControlPlane extends ClusterAccess {
  /** False with envtest's programs alone. Nothing is then garbage-collected, and no workload gets pods. */
  hasControllerManager: boolean;
  /** Logs in as a ServiceAccount that exists, to test an operator with its own rights. */
  serviceAccount: (account: { namespace: string; name: string }) => Promise<ClusterAccess>;
  /** Ends the programs and removes their data. That also happens when this process ends, however it does. */
  stop: () => Promise<void>;
}

const SERVICE_ACCOUNTS = { group: '', version: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts' };

const accessBy = (kubeconfig: string): ClusterAccess => ({
  cluster: connect(loadKubeconfig({ kubeconfig }).config),
  kubeconfig,
});

/**
 * Starts an empty cluster with no nodes, on loopback. It takes etcd, kube-apiserver and kube-controller-manager
 * from the folder `KUBEBUILDER_ASSETS` or from `PATH`, and downloads nothing.
 */
export async function startControlPlane(): Promise<ControlPlane> {
  const programs = findServerPrograms();
  const hasControllerManager = programs.controllerManager !== undefined;
  if (!hasControllerManager) process.emitWarning(NO_CONTROLLER_MANAGER);
  const { kubeconfig, kubeconfigFor, stop } = await launchServers(programs);
  const admin = accessBy(kubeconfig);

  const serviceAccount: ControlPlane['serviceAccount'] = async ({ namespace, name }) => {
    const { status } = await connectionOf(admin.cluster).client.request<{ status: { token: string } }>({
      method: 'POST',
      path: `${objectPath({ ...SERVICE_ACCOUNTS, namespace, name })}/token`,
      body: { spec: { expirationSeconds: 24 * 3600 } },
    });
    return accessBy(kubeconfigFor(status.token, namespace));
  };
  return { ...admin, hasControllerManager, serviceAccount, stop };
}
