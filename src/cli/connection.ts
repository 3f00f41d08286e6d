import { subscribe } from 'node:diagnostics_channel';
import { clusterOf, type Cluster } from '../cluster/cluster.js';
import { Client, type Scope } from '../kube/client.js';
import { requestLog, type LoggedRequest } from '../kube/request-log.js';
import { loadKubeconfig } from '../kubeconfig/load.js';
import type { ClusterFlags } from './flags.js';
import { oneLine, stderr } from './print/terminal.js';
import { asFlag } from './wording.js';

interface Opened {
  cluster: Cluster;
  /** The same cluster, with a check before each DELETE. */
  guarded: (beforeDelete: Scope['beforeDelete']) => Cluster;
  namespace: string;
  /** The context and the server, for people. */
  where: string;
}

/** Makes no request. */
export function openCluster(flags: ClusterFlags): Opened {
  const { config, namespace, context } = loadKubeconfig(flags);
  if (flags.verbose) subscribe(requestLog.name, (request) => logRequest(request as LoggedRequest));
  const client = Client.create(config);
  return {
    cluster: clusterOf(client, asFlag),
    guarded: (beforeDelete) => clusterOf(client.with({ beforeDelete }), asFlag),
    namespace,
    where: `${context ? `context ${context}` : 'no context'}, server ${client.address}`,
  };
}

function logRequest({ method, url, answer, ms }: LoggedRequest): void {
  // On a terminal, the progress line is erased first.
  const erase = stderr.columns() === undefined ? '' : '\r\x1b[K';
  stderr.write(`${erase}${oneLine(`${method} ${url} ${answer} in ${Math.round(ms)} ms`)}\n`);
}
