import { Client } from '../kube/client.js';
import { listAll } from '../kube/reader.js';
import { CONFIG_MAPS, NAMESPACES } from '../kube/resource.js';
import { readKubeconfigs } from '../kubeconfig/find.js';
import { loadKubeconfig } from '../kubeconfig/load.js';
import { LEDGER_LABEL, LEDGER_PREFIX } from '../ledger/format.js';
import type { ClusterFlags } from './flags.js';

// Someone is waiting at a prompt.
const TIMEOUT_MS = 5000;

export async function namesOf(
  what: 'context' | 'namespace' | 'inventory',
  flags: ClusterFlags,
): Promise<string[]> {
  if (what === 'context') {
    return readKubeconfigs(flags.kubeconfig).flatMap(({ contexts }) =>
      contexts.flatMap(({ name }) => name ?? []),
    );
  }
  const { config, namespace } = loadKubeconfig(flags);
  const { reader } = Client.create(config).with({ signal: AbortSignal.timeout(TIMEOUT_MS), readOnly: true });
  const [query, prefix] =
    what === 'namespace'
      ? [{ endpoint: NAMESPACES, namespace: '' }, '']
      : [{ endpoint: CONFIG_MAPS, namespace, labelSelector: LEDGER_LABEL }, LEDGER_PREFIX];
  const found = await listAll(reader, { ...query, depth: 'metadata' });
  return found.flatMap(({ metadata: { name } }) =>
    name.startsWith(prefix) ? name.slice(prefix.length) : [],
  );
}
