import { subscribe } from 'node:diagnostics_channel';
import { clusterOf, type Cluster } from '../cluster/cluster.js';
import { Client } from '../kube/client.js';
import { requestLog, type LoggedRequest } from '../kube/request-log.js';
import { loadKubeconfig } from '../kubeconfig/load.js';
import type { ClusterFlags } from './flags.js';
import { oneLine, stderr } from './print/terminal.js';
import { asFlag } from './wording.js';

/** Makes no request. */
export function openCluster(flags: ClusterFlags): { cluster: Cluster; namespace: string } {
  const { config, namespace } = loadKubeconfig(flags);
  if (flags.verbose) subscribe(requestLog.name, (request) => logRequest(request as LoggedRequest));
  return { cluster: clusterOf(Client.create(config), asFlag), namespace };
}

function logRequest({ method, url, answer, ms }: LoggedRequest): void {
  // On a terminal, the progress line is erased first.
  const erase = stderr.columns() === undefined ? '' : '\r\x1b[K';
  stderr.write(`${erase}${oneLine(`${method} ${url} ${answer} in ${Math.round(ms)} ms`)}\n`);
}
