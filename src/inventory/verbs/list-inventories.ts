import { hasCode } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import type { Api } from '../../kube/read-many.js';
import { checkedNamespace, type LedgerOwner } from '../../ledger/format.js';
import { listLedgers, type Listed, type Snapshot } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { isDnsLabel, keyOf, splitApiVersion } from '../../manifest/identity.js';
import { valueAt } from '../../manifest/object.js';
import type { Heading, Summary } from '../listing/listing.js';
import { visibleLedgers } from '../observe/other-inventories.js';
import type { ReadOptions } from '../options.js';
import { withConnection } from '../run/run.js';
import { resolveSpelling } from '../member/spelling.js';
import type { Connection } from '../run/target.js';

export function listInventories(
  connection: Connection,
  { namespace, owner, ...options }: ReadOptions & { namespace?: string; owner?: string },
): Promise<Summary[]> {
  return withConnection(connection, options, async (api) => {
    if (namespace !== undefined) checkedNamespace(namespace);
    if (owner === undefined) return (await listLedgers(api.client, namespace ?? '')).map(summaryOf);
    return keptFor(api, await resolveSpelling(api, owner, namespace ?? 'default'), namespace ?? 'default');
  });
}

/** The live owner's inventory comes first. Any others are left from earlier owners of its name. */
async function keptFor(api: Api, ref: Ref, namespace: string): Promise<Summary[]> {
  const object = await api.client.reader.get(ref, 'whole').catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
  });
  const stated = valueAt(object, 'status', 'inventory', 'namespace');
  const nearby = typeof stated === 'string' && isDnsLabel(stated) ? [stated, namespace] : [namespace];
  const isOwner = ({ apiVersion, namespace = '', ...rest }: LedgerOwner): boolean =>
    keyOf({ ...rest, ...splitApiVersion(apiVersion), namespace }) === keyOf(ref);
  const isCurrent = ({ owner }: Summary): number => Number(owner?.uid === object?.metadata.uid);
  return (await visibleLedgers(api.client, nearby))
    .map(summaryOf)
    .filter(({ owner }) => owner && isOwner(owner))
    .sort((a, b) => isCurrent(b) - isCurrent(a));
}

function summaryOf({ id, metadata, ledger }: Listed): Summary {
  if (ledger instanceof InputError)
    return { ...id, entryCount: 0, createdAt: metadata.creationTimestamp, error: ledger.message };
  return {
    ...id,
    entryCount: ledger.entries.size,
    ...headingOf(ledger),
    ...(ledger.damage && { error: ledger.damage.message }),
  };
}

export function headingOf({ owner, lock, lastRun, metadata }: Snapshot): Heading {
  return {
    ...(owner && { owner }),
    ...(lock && { lock: { holder: lock.holder, since: lock.since } }),
    ...(lastRun && {
      lastRun: {
        verb: lastRun.verb,
        ok: lastRun.ok,
        at: lastRun.at,
        ...(lastRun.message && { message: lastRun.message }),
      },
    }),
    createdAt: metadata.creationTimestamp,
  };
}
