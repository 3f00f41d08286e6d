import type { Cluster } from '../../cluster/cluster.js';
import { connectionOf } from '../../cluster/connection.js';
import type { Api } from '../../kube/read-many.js';
import { poll } from '../../kube/retry.js';
import { withDeadline } from '../../kube/signals.js';
import { served } from '../../kube/watch.js';
import { splitApiVersion } from '../../manifest/identity.js';
import type { Owner } from '../reconcile/api/options.js';
import { runAsLeader } from './election.js';
import { checkLoopOptions, emitterOf, type ControllerOptions } from './options.js';
import { followOwners } from './owners.js';

/** A CRD that was applied a moment ago is not served yet. */
const KIND_WAIT_MS = 5000;

/** Runs a step for each owner whenever one is due. It rejects only if it cannot start. */
export async function runController<O = Owner>(cluster: Cluster, given: ControllerOptions<O>): Promise<void> {
  const options = given as ControllerOptions;
  checkLoopOptions(options);
  const emit = emitterOf(options);
  const connection = connectionOf(cluster);
  const until = (signal: AbortSignal): Api => ({ ...connection, client: connection.client.with({ signal }) });
  const lead = (signal: AbortSignal): Promise<void> => followOwners(until(signal), options, emit);

  await withDeadline({ timeoutMs: Infinity, parent: options.signal }, async (signal) => {
    await checkOwners(until(signal), options);
    await (options.lease ? runAsLeader(until(signal).client, options.lease, { lead, emit }) : lead(signal));
  }).catch((error: unknown) => {
    if (!options.signal?.aborted) throw error;
  });
}

/** A wrong kind, selector or right would otherwise be retried for ever, in silence. */
async function checkOwners(
  api: Api,
  { apiVersion, kind, namespace = '', selector }: ControllerOptions,
): Promise<void> {
  const { group, version } = splitApiVersion(apiVersion);
  const giveUpAt = performance.now() + KIND_WAIT_MS;
  await poll(api.client.scope.signal, async () => {
    const catalog = await api.discovery.refresh(api.client);
    return catalog.find(group, kind, version) !== undefined || performance.now() > giveUpAt;
  });
  const endpoint = await served(api, { group, kind, version });
  const query = { endpoint, namespace: endpoint.namespaced ? namespace : '', labelSelector: selector };
  await api.client.reader.pages({ ...query, depth: 'metadata', limit: 1 }).next();
}
