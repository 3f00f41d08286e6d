import type { Client } from '../kube/client.js';
import { listAll } from '../kube/reader.js';
import { CONFIG_MAPS, refTo, type Stored } from '../kube/resource.js';
import { readMany, type Api } from '../kube/read-many.js';
import { served, type Kind } from '../kube/watch.js';
import {
  LEDGER_LABEL,
  LEDGER_PREFIX,
  type InventoryId,
  type LedgerOwner as OwnerId,
} from '../ledger/format.js';
import { ledgerRef, readLedger } from '../ledger/store.js';
import { InputError } from '../manifest/errors.js';
import { describe, keyOf, splitApiVersion } from '../manifest/identity.js';
import { postWarning } from './events.js';
import { uidSuffix } from './subject.js';

/**
 * The rule for a ledger whose owner went without its finalizer: it is reported, and nothing is deleted.
 * A restored backup looks just the same, and so does an owner that someone meant to drop alone.
 */
export async function reportOrphan(
  client: Client,
  id: InventoryId,
  owner: OwnerId,
  announced: Set<string>,
): Promise<string | undefined> {
  const ledger = await client.reader.get(ledgerRef(id), 'metadata');
  if (!ledger) return undefined;
  const message =
    `${describe(owner)} is gone, and has left its members behind. ` +
    `Delete them with: inventory delete ${id.name} -n ${id.namespace}`;
  const { name, uid } = ledger.metadata;
  if (!announced.has(uid)) {
    announced.add(uid);
    const object = { apiVersion: 'v1', kind: 'ConfigMap', namespace: id.namespace, name, uid };
    await postWarning(client, object, { reason: 'Orphaned', message }).catch(() => announced.delete(uid));
  }
  return message;
}

export interface Orphan {
  inventory: InventoryId;
  message: string;
}

/** Looks into the ledgers whose owners a controller does not see. */
export class Sweeper {
  /** By ledger UID. A ledger never changes its owner, so it is read once. */
  private owners = new Map<string, { id: InventoryId; owner?: OwnerId }>();
  private readonly announced = new Set<string>();

  constructor(
    private readonly api: Api,
    private readonly kind: Kind,
  ) {}

  /** `strays` have left the selector and are being deleted: nobody else may come to take their finalizer off. */
  async sweep(
    namespace: string,
    seenUids: Iterable<string>,
  ): Promise<{ orphans: Orphan[]; strays: Stored[] }> {
    const resource = await served(this.api, this.kind);
    const unseen = (await this.unseen(namespace, seenUids)).map(({ id, owner }) => {
      return { id, owner, ref: refTo(resource, owner.namespace ?? '', owner.name) };
    });
    const refs = unseen.map(({ ref }) => ref);
    const reads = await readMany(this.api, refs, 'metadata', (object) => object);
    const found: { orphans: Orphan[]; strays: Stored[] } = { orphans: [], strays: [] };
    for (const { id, owner, ref } of unseen) {
      const read = reads.get(keyOf(ref));
      if (read?.state === 'live' && read.object.metadata.uid === owner.uid) {
        const stray =
          read.object.metadata.deletionTimestamp && (await this.api.client.reader.get(ref, 'whole'));
        if (stray && stray.metadata.uid === owner.uid) found.strays.push(stray);
      } else if (read?.state !== 'unknown') {
        const message = await reportOrphan(this.api.client, id, owner, this.announced);
        if (message) found.orphans.push({ inventory: id, message });
      }
    }
    return found;
  }

  private async unseen(
    namespace: string,
    uids: Iterable<string>,
  ): Promise<{ id: InventoryId; owner: OwnerId }[]> {
    const { client } = this.api;
    const seen = new Set([...uids].map(uidSuffix));
    const query = { endpoint: CONFIG_MAPS, namespace, labelSelector: LEDGER_LABEL };
    const known = this.owners;
    this.owners = new Map();
    await client.each(await listAll(client.reader, { ...query, depth: 'metadata' }), async ({ metadata }) => {
      const { name, uid } = metadata;
      if (seen.has(name.slice(-36)) || !name.startsWith(LEDGER_PREFIX)) return;
      const id = { namespace, name: name.slice(LEDGER_PREFIX.length) };
      this.owners.set(uid, known.get(uid) ?? { id, owner: await ownerOf(client, id) });
    });
    const { group, kind } = this.kind;
    return [...this.owners.values()].flatMap(({ id, owner }) =>
      owner?.kind === kind && splitApiVersion(owner.apiVersion).group === group ? [{ id, owner }] : [],
    );
  }
}

async function ownerOf(client: Client, id: InventoryId): Promise<OwnerId | undefined> {
  try {
    return (await readLedger(client, id, { salvage: true }))?.owner;
  } catch (error) {
    // One ledger of a later format must not hide the others.
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
