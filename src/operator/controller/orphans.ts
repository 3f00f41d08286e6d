import type { Client } from '../../kube/client.js';
import { readMany, type Api } from '../../kube/read-many.js';
import { refTo, type Stored } from '../../kube/resource.js';
import { served, type Kind } from '../../kube/watch.js';
import type { InventoryId } from '../../ledger/format.js';
import { readLedger } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { keyOf } from '../../manifest/identity.js';
import { reportOrphan, listLedgerIds } from '../reconcile/adoption/orphans.js';
import { isOfKind, UID_SUFFIX_LENGTH, uidSuffix, type OwnerId } from '../reconcile/owner/id.js';
import { PostedEvents } from '../reconcile/step/events.js';

interface SweepResult {
  orphans: { inventory: InventoryId; message: string }[];
  /** They have left the selector and are being deleted: nobody else may come to take their finalizer off. */
  unselectedOwners: Stored[];
}

interface KnownLedger {
  id: InventoryId;
  owner?: OwnerId;
  events: PostedEvents;
}

/** Looks into the ledgers whose owners a controller does not see. */
export class LedgerSweeper {
  /** By ledger UID. A ledger never changes its owner, so it is read once. */
  private ledgers = new Map<string, KnownLedger>();

  constructor(
    private readonly api: Api,
    private readonly kind: Kind,
  ) {}

  async sweep(namespace: string, selectedUids: readonly string[]): Promise<SweepResult> {
    const { client } = this.api;
    const resource = await served(this.api, this.kind);
    const unseen = (await this.ledgersOfOthers(namespace, selectedUids)).flatMap(({ owner, ...ledger }) =>
      owner && isOfKind(owner, this.kind)
        ? [{ ...ledger, owner, ref: refTo(resource, owner.namespace ?? '', owner.name) }]
        : [],
    );
    const refs = unseen.map(({ ref }) => ref);
    const reads = await readMany(this.api, refs, 'metadata', ({ metadata }) => metadata);
    const found: SweepResult = { orphans: [], unselectedOwners: [] };
    for (const { id, owner, ref, events } of unseen) {
      const read = reads.get(keyOf(ref));
      if (read?.state === 'live' && read.object.uid === owner.uid) {
        const deleted = read.object.deletionTimestamp && (await client.reader.get(ref, 'whole'));
        if (deleted && deleted.metadata.uid === owner.uid) found.unselectedOwners.push(deleted);
      } else if (read?.state !== 'unknown') {
        const message = await reportOrphan(client, id, owner, events);
        if (message) found.orphans.push({ inventory: id, message });
      }
    }
    return found;
  }

  private async ledgersOfOthers(namespace: string, selectedUids: readonly string[]): Promise<KnownLedger[]> {
    const { client } = this.api;
    const selected = new Set(selectedUids.map(uidSuffix));
    const ledgers = new Map<string, KnownLedger>();
    await client.each(await listLedgerIds(client, namespace), async ({ id, uid }) => {
      if (selected.has(id.name.slice(-UID_SUFFIX_LENGTH))) return;
      ledgers.set(
        uid,
        this.ledgers.get(uid) ?? { id, owner: await ownerOf(client, id), events: new PostedEvents() },
      );
    });
    this.ledgers = ledgers;
    return [...ledgers.values()];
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
