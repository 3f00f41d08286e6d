import { randomBytes } from 'node:crypto';
import type { Client } from '../kube/client.js';
import { refTo, SECRETS, type Ref } from '../kube/resource.js';
import { retryOnConflict } from '../kube/retry.js';
import { createOrReplace } from '../kube/write.js';
import { LEDGER_LABEL, type InventoryId } from './format.js';
import { readLedger, type Snapshot } from './store.js';
import { InputError } from '../manifest/errors.js';
import { describe } from '../manifest/identity.js';
import { textAt } from '../manifest/object.js';

/**
 * The ledger holds a keyed hash of a chart's inputs, so that its readers cannot test guesses at the values.
 * The key is in a Secret that the ledger owns, and that the garbage collector removes with it.
 */
export const chartKeyRef = ({ namespace, name }: InventoryId): Ref =>
  refTo(SECRETS, namespace, `chart-key.${name}`);

export const newChartKey = (): Buffer => randomBytes(32);

/** Undefined if this ledger has none. That of a ledger which was deleted is about to go too. */
export async function readChartKey(
  client: Client,
  id: InventoryId,
  ledger: Snapshot | undefined,
): Promise<Buffer | undefined> {
  const secret = await client.reader.get(chartKeyRef(id), 'whole');
  if (!secret) return undefined;
  const { labels, ownerReferences = [] } = secret.metadata;
  if (labels?.[LEDGER_LABEL] === undefined) {
    throw new InputError(
      `${describe(chartKeyRef(id))} is not this inventory's, which needs that name for its chart's key`,
    );
  }
  const key = textAt(secret, 'data', 'key');
  const isCurrent = ledger && ownerReferences.every(({ uid }) => uid === ledger.metadata.uid);
  return key && isCurrent ? Buffer.from(key, 'base64') : undefined;
}

/** Stores the key if the ledger holds the `inputs` that were made with it, and says whether it does. */
export function saveChartKey(client: Client, id: InventoryId, key: Buffer, inputs: string): Promise<boolean> {
  const ref = chartKeyRef(id);
  return retryOnConflict(ref.name, async () => {
    const { resourceVersion } = (await client.reader.get(ref, 'metadata'))?.metadata ?? {};
    const ledger = await readLedger(client, id);
    if (ledger?.rollout?.inputs !== inputs) return false;
    const { name, uid } = ledger.metadata;
    const metadata = {
      name: ref.name,
      resourceVersion,
      labels: { [LEDGER_LABEL]: 'chart-key' },
      ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name, uid }],
    };
    await createOrReplace(client, ref, {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata,
      data: { key: key.toString('base64') },
    });
    return true;
  });
}
