import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { listAll, type Query } from '../kube/reader.js';
import { CONFIG_MAPS, refTo, SECRETS, type Metadata, type Ref, type Stored } from '../kube/resource.js';
import { createOrReplace } from '../kube/write.js';
import { InputError } from '../manifest/errors.js';
import { keyOf, type Identity } from '../manifest/identity.js';
import { valueAt } from '../manifest/object.js';
import {
  DamagedLedgerError,
  decode,
  encode,
  LEDGER_LABEL,
  LEDGER_PREFIX,
  type InventoryId,
  type Ledger,
  type LedgerData,
} from './format.js';

/** One version of a ledger, as the cluster held it. */
export interface Snapshot extends Ledger {
  metadata: Metadata;
  /** Set if this is only what could be salvaged. */
  damage?: DamagedLedgerError;
}

export interface Listed {
  id: InventoryId;
  metadata: Metadata;
  /** An error for one that cannot be opened at all. */
  ledger: Snapshot | InputError;
}

export const ledgerRef = ({ namespace, name }: InventoryId): Ref =>
  refTo(CONFIG_MAPS, namespace, LEDGER_PREFIX + name);

/** The Secret that holds the manifests of the delete hooks. */
export const deleteHooksRef = ({ namespace, name }: InventoryId): Ref =>
  refTo(SECRETS, namespace, LEDGER_PREFIX + name);

export const isLedgerObject = (id: InventoryId, object: Identity): boolean =>
  [ledgerRef(id), deleteHooksRef(id)].some((ref) => keyOf(ref) === keyOf(object));

/** Refuses a damaged ledger, unless the caller can do with what is left of it. */
export async function readLedger(
  client: Client,
  id: InventoryId,
  { salvage = false }: { salvage?: boolean } = {},
): Promise<Snapshot | undefined> {
  const stored = await client.reader.get(ledgerRef(id), 'whole');
  const snapshot = stored && open(id, stored);
  if (snapshot?.damage && !salvage) throw snapshot.damage;
  return snapshot;
}

/** An empty namespace means all of them. */
export async function listLedgers(client: Client, namespace: string): Promise<Listed[]> {
  return (await listAll(client.reader, ledgerQuery(namespace))).flatMap(listed);
}

/** Holds one page at a time. It may visit a ledger twice, if the server loses its place between two pages. */
export async function scanLedgers(
  client: Client,
  namespace: string,
  visit: (ledger: Listed) => void,
): Promise<void> {
  try {
    for await (const { items } of client.reader.pages(ledgerQuery(namespace)))
      items.flatMap(listed).forEach(visit);
  } catch (error) {
    if (!hasCode(error, 410)) throw error;
    (await listLedgers(client, namespace)).forEach(visit);
  }
}

const ledgerQuery = (namespace: string): Query => ({
  endpoint: CONFIG_MAPS,
  namespace,
  depth: 'whole',
  labelSelector: LEDGER_LABEL,
  limit: 100,
});

function listed(configMap: Stored): Listed[] {
  const { metadata } = configMap;
  if (!metadata.name.startsWith(LEDGER_PREFIX)) return [];
  const id = { namespace: metadata.namespace ?? '', name: metadata.name.slice(LEDGER_PREFIX.length) };
  try {
    return [{ id, metadata, ledger: open(id, configMap) }];
  } catch (error) {
    if (error instanceof InputError) return [{ id, metadata, ledger: error }];
    throw error;
  }
}

/** Compare-and-swap on `base`, or a create. Never an apply patch, which would bring a deleted ledger back. */
export async function writeLedger(
  client: Client,
  id: InventoryId,
  ledger: Ledger,
  base?: Metadata,
): Promise<Metadata> {
  const ref = ledgerRef(id);
  const { managedFields, labels, ...kept } = base ?? { name: ref.name, managedFields: [], labels: {} };
  const { metadata } = await createOrReplace(client, ref, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { ...kept, labels: { ...labels, [LEDGER_LABEL]: 'true' } } as Metadata,
    ...encode(ledger),
  });
  return metadata;
}

function open(id: InventoryId, stored: Stored): Snapshot {
  const { metadata } = stored;
  if (metadata.labels?.[LEDGER_LABEL] === undefined && valueAt(stored, 'data', 'format') === undefined) {
    throw new InputError(
      `ConfigMap ${id.namespace}/${metadata.name} exists and is not a ledger: choose another name`,
    );
  }
  try {
    return { ...decode(id, stored as LedgerData), metadata };
  } catch (error) {
    if (error instanceof DamagedLedgerError) return { ...error.salvage, metadata, damage: error };
    throw error;
  }
}
