import { hasCode } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import { checkedNamespace, type LedgerOwner } from '../../ledger/format.js';
import { listLedgers, type Listed } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { isDnsLabel, keyOf } from '../../manifest/identity.js';
import { valueAt } from '../../manifest/object.js';
import { attentionFor } from '../listing/attention.js';
import { entryStatuses } from '../listing/entries.js';
import { headingOf, identityOfOwner, notReady, readOwnerProblems } from '../listing/heading.js';
import type { EntryStatus, Overview, OverviewOptions, Summary } from '../listing/listing.js';
import { resolveSpelling } from '../member/spelling.js';
import { visibleLedgers } from '../observe/other-inventories.js';
import { withConnection } from '../run/run.js';
import type { Connection } from '../run/target.js';

/** The inventories of a namespace, of the cluster or of one owner, and why any needs attention. */
export function readOverview(given: Connection, options: OverviewOptions): Promise<Overview> {
  return withConnection(given, options, async (connection) => {
    const { namespace, owner } = options;
    if (namespace !== undefined) checkedNamespace(namespace);
    if (owner === undefined) {
      const ledgers = await listLedgers(connection.client, namespace ?? '');
      return { inventories: await summariesOf(connection, ledgers, options) };
    }
    const home = namespace ?? 'default';
    return keptFor(connection, await resolveSpelling(connection, owner, home), home, options);
  });
}

const ownerIn = ({ ledger }: Listed): LedgerOwner | undefined =>
  ledger instanceof InputError ? undefined : ledger.owner;

/** The live owner's inventory comes first. Any others are left from earlier owners of its name. */
async function keptFor(
  connection: Connection,
  ref: Ref,
  namespace: string,
  options: OverviewOptions,
): Promise<Overview> {
  const object = await connection.client.reader.get(ref, 'whole').catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
  });
  const stated = valueAt(object, 'status', 'inventory', 'namespace');
  const nearby = typeof stated === 'string' && isDnsLabel(stated) ? [stated, namespace] : [namespace];
  const isCurrent = (listed: Listed): number => Number(ownerIn(listed)?.uid === object?.metadata.uid);
  const ledgers = (await visibleLedgers(connection.client, nearby))
    .filter((listed) => {
      const owner = ownerIn(listed);
      return owner && keyOf(identityOfOwner(owner)) === keyOf(ref);
    })
    .sort((a, b) => isCurrent(b) - isCurrent(a));
  // An owner whose first render failed has no ledger yet.
  const ownerProblem = object && !ledgers.some(isCurrent) ? notReady(ref, object) : undefined;
  return {
    inventories: await summariesOf(connection, ledgers, options),
    ...(ownerProblem && { ownerProblem }),
  };
}

async function summariesOf(
  connection: Connection,
  ledgers: readonly Listed[],
  { check, ledgerOnly }: OverviewOptions,
): Promise<Summary[]> {
  const owners = ledgerOnly ? [] : ledgers.flatMap((listed) => ownerIn(listed) ?? []);
  const problemOf = await readOwnerProblems(connection, owners);
  // Otherwise each inventory that is checked at once would ask for the catalog itself.
  if (check) await connection.discovery.catalog(connection.client);

  const summaries: Summary[] = [];
  await connection.client.each(ledgers.entries(), async ([index, { id, metadata, ledger }]) => {
    let summary: Summary = { ...id, entryCount: 0, createdAt: metadata.creationTimestamp };
    let entries: EntryStatus[] = [];
    if (ledger instanceof InputError) summary.error = ledger.message;
    else {
      const heading = headingOf(ledger, problemOf(id, ledger.owner));
      summary = { ...summary, entryCount: ledger.entries.size, ...heading };
      if (ledger.damage) summary.error = ledger.damage.message;
      entries = await entryStatuses(connection, id, ledger, { ledgerOnly: !check });
    }
    const attention = attentionFor(summary, entries);
    summaries[index] = { ...summary, ...(attention.length > 0 && { attention }) };
  });
  return summaries;
}
