import { hasCode } from '../../kube/errors.js';
import { poolingLists } from '../../kube/pooled-lists.js';
import type { Endpoint, Ref } from '../../kube/resource.js';
import { checkedNamespace, type Ledger, type LedgerOwner } from '../../ledger/format.js';
import { listLedgers, type Listed } from '../../ledger/store.js';
import { InputError } from '../../manifest/errors.js';
import { isDnsLabel, keyOf } from '../../manifest/identity.js';
import { valueAt } from '../../manifest/object.js';
import { attentionFor } from '../listing/attention.js';
import { entryStatuses } from '../listing/entries.js';
import { examine } from '../listing/examine.js';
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

/** What is read to learn why a member is not ready. */
const isRelated = ({ kind }: Endpoint): boolean => ['Pod', 'ReplicaSet', 'Event'].includes(kind);

/** A release, say, leaves the manifests as they were. An apply with no revision has outdated the one before. */
const revisionOf = ({ history = [] }: Ledger): string | undefined =>
  history.find(({ verb, revision }) => revision !== undefined || verb === 'apply')?.revision;

async function summariesOf(
  connection: Connection,
  ledgers: readonly Listed[],
  { check, ledgerOnly }: OverviewOptions,
): Promise<Summary[]> {
  const owners = ledgerOnly ? [] : ledgers.flatMap((listed) => ownerIn(listed) ?? []);
  const problemOf = await readOwnerProblems(connection, owners);
  // All members are read together, so that the requests follow their kinds and not the inventories.
  const members = ledgers.flatMap(({ ledger }) =>
    ledger instanceof InputError ? [] : [...ledger.entries.values()],
  );
  const client = connection.client.with({ wrapReader: poolingLists(isRelated) });
  const reads = await examine({ ...connection, client }, check ? members : [], { findsDown: true });
  const down = new Set(
    [...reads.values()].flatMap((read) => (read.state === 'live' && read.object.down ? read.object.uid : [])),
  );

  const summaries: Summary[] = [];
  await connection.client.each(ledgers.entries(), async ([index, { id, metadata, ledger }]) => {
    let summary: Summary = { ...id, entryCount: 0, createdAt: metadata.creationTimestamp };
    let entries: EntryStatus[] = [];
    if (ledger instanceof InputError) summary.error = ledger.message;
    else {
      const heading = headingOf(ledger, problemOf(id, ledger.owner));
      summary = { ...summary, entryCount: ledger.entries.size, ...heading };
      if (ledger.damage) summary.error = ledger.damage.message;
      const revision = revisionOf(ledger);
      if (revision) summary.revision = revision;
      const examined = new Map(
        [...ledger.entries.keys()].flatMap((key) => {
          const read = reads.get(key);
          return read ? [[key, read] as const] : [];
        }),
      );
      entries = await entryStatuses(connection, id, ledger, { examined });
    }
    const deprecated = [...new Set(entries.flatMap((entry) => entry.deprecated ?? []))];
    if (deprecated.length > 0) summary.deprecated = deprecated;
    const attention = attentionFor(summary, entries, down);
    summaries[index] = { ...summary, ...(attention.length > 0 && { attention }) };
  });
  return summaries;
}
