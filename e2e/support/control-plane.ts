import { resolve } from 'node:path';
import { launchServers, type Launched } from '../../src/testing/launch.js';
import { findServerPrograms } from '../../src/testing/programs.js';
import { accessFrom, type Access } from './access.js';
import { Admin } from './admin.js';

export { reservePort } from '../../src/testing/ports.js';

export interface Plane extends Access, Pick<Launched, 'restartApiServer' | 'restartEtcd' | 'stop'> {
  admin: Admin;
}

const cannotRestart = () => Promise.reject(new Error('Only a control plane started here can be restarted.'));

/** A control plane that something else started, and will stop. */
export function existingPlane(kubeconfig: string): Plane {
  const access = accessFrom(resolve(kubeconfig));
  return {
    ...access,
    admin: new Admin(access.kubeConfig),
    restartApiServer: cannotRestart,
    restartEtcd: cannotRestart,
    stop: async () => {},
  };
}

/** The control plane of kube-inventory/testing, unless E2E_KUBECONFIG names a cluster. */
export async function startControlPlane(): Promise<Plane> {
  if (process.env.E2E_KUBECONFIG) return existingPlane(process.env.E2E_KUBECONFIG);
  const { kubeconfig, restartApiServer, restartEtcd, stop } = await launchServers(findServerPrograms());
  return { ...existingPlane(kubeconfig), restartApiServer, restartEtcd, stop };
}
