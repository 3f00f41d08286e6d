import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

export interface ServerPrograms {
  etcd: string;
  apiServer: string;
  /** envtest's programs have none. */
  controllerManager: string | undefined;
}

const HOW_TO_INSTALL =
  'micromamba create -y -p ~/.kube-servers -c conda-forge kubernetes-server etcd, ' +
  'and set KUBEBUILDER_ASSETS=~/.kube-servers/bin';

export const NO_CONTROLLER_MANAGER =
  'The control plane has no controller manager: kube-controller-manager is in neither KUBEBUILDER_ASSETS nor PATH. ' +
  'So nothing is garbage-collected, a deleted Namespace stays Terminating, a Namespace gets no default ' +
  'ServiceAccount, and a Deployment or Job gets no pods and never becomes ready. ' +
  `To get one, run ${HOW_TO_INSTALL}.`;

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

export function findServerPrograms(): ServerPrograms {
  const { KUBEBUILDER_ASSETS = '', PATH = '' } = process.env;
  const folders = [KUBEBUILDER_ASSETS, ...PATH.split(delimiter)].filter(Boolean);
  const find = (name: string): string | undefined =>
    folders.map((folder) => resolve(folder, name)).find(isProgram);
  const [etcd, apiServer] = [find('etcd'), find('kube-apiserver')];
  if (etcd && apiServer) return { etcd, apiServer, controllerManager: find('kube-controller-manager') };

  const missing = [!etcd && 'etcd', !apiServer && 'kube-apiserver'].filter(Boolean).join(' and ');
  throw new Error(
    `Cannot find ${missing} in KUBEBUILDER_ASSETS (${KUBEBUILDER_ASSETS || 'not set'}) or on PATH. ` +
      `Run ${HOW_TO_INSTALL}. The folder that "setup-envtest use -p path" prints works too, ` +
      'but has no controller manager.',
  );
}
