import { hasCode } from '../../kube/errors.js';
import type { Api } from '../../kube/read-many.js';
import { refTo, type Ref, type Stored } from '../../kube/resource.js';
import { checkedNamespace, type InventoryId } from '../../ledger/format.js';
import type { Listed } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { isObjectName, keyOf, splitApiVersion } from '../../manifest/identity.js';
import type { Membership } from '../listing/listing.js';
import { inventoriesIn, parseInventory } from '../member/mark.js';
import { resolveSpelling } from '../member/spelling.js';
import { liveOf } from '../observe/live.js';
import { validMarks, visibleLedgers } from '../observe/other-inventories.js';
import type { ReadOptions } from '../options.js';
import { objectId } from '../result.js';
import { withConnection } from '../run/run.js';
import type { Connection } from '../run/target.js';
import { holdersOf } from '../member/holders.js';
import { patchesOf } from '../member/patches.js';

/** An object or one of its owners. An owner that the caller may not read has only the UID of the reference. */
interface Link {
  ref: Ref;
  uid?: string;
  stored?: Stored;
}

/** Which inventory holds an object, or else the nearest of its owners: by its mark, else by the ledgers. */
export function findMembership(
  connection: Connection,
  text: string,
  { namespace = 'default', ...options }: ReadOptions & { namespace?: string },
): Promise<Membership> {
  return withConnection(connection, options, async (api) => {
    const start = await resolveSpelling(api, text, checkedNamespace(namespace));
    let ledgers: Listed[] | undefined;
    const holderOf = async ({ ref, uid, stored }: Link): Promise<InventoryId | undefined> => {
      const marks = await validMarks(api.client, stored ? [{ ref, live: liveOf(stored, ref) }] : []);
      const marked = marks.get(keyOf(ref));
      if (marked !== undefined) return parseInventory(marked);
      ledgers ??= await visibleLedgers(api.client, [namespace, start.namespace]);
      return ledgers.find(({ ledger }) => {
        const entry = ledger instanceof InputError ? undefined : ledger.entries.get(keyOf(ref));
        return entry !== undefined && entry.role !== 'patch' && (uid === undefined || entry.uid === uid);
      })?.id;
    };

    const stored = await api.client.reader.get(start, 'metadata');
    const object = { ref: start, uid: stored?.metadata.uid, stored };
    if (!stored) return { inventory: (await holderOf(object)) ?? null, exists: false };
    const patches = patchesOf(start, stored.metadata);
    const patchedBy = patches && { patchedBy: inventoriesIn(patches) };
    for await (const link of lineage(api, object)) {
      const inventory = await holderOf(link);
      if (!inventory) continue;
      const holders = link.stored && holdersOf(link.ref, link.stored.metadata);
      const via = link !== object && { via: objectId(link.ref, link.uid) };
      return { inventory, ...via, ...(holders && { holders: inventoriesIn(holders) }), ...patchedBy };
    }
    return { inventory: null, ...patchedBy };
  });
}

/** An object and then its owners, the nearest first and a controller before the rest. References may form a cycle. */
async function* lineage({ client, discovery }: Api, object: Link): AsyncGenerator<Link> {
  const catalog = await discovery.catalog(client);
  const links = new Map([[object.uid, object]]);
  for (const link of links.values()) {
    yield link;
    const owners = link.stored?.metadata.ownerReferences ?? [];
    for (const { apiVersion, kind, name, uid } of owners.toSorted(
      (a, b) => Number(!a.controller) - Number(!b.controller),
    )) {
      const resource = catalog.find(splitApiVersion(apiVersion).group, kind);
      if (!resource || links.has(uid) || !isObjectName(name)) continue;
      const ref = refTo(resource, resource.namespaced ? link.ref.namespace : '', name);
      const found = await client.reader.get(ref, 'metadata').catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
      });
      links.set(uid, { ref, uid, stored: found?.metadata.uid === uid ? found : undefined });
    }
  }
}
