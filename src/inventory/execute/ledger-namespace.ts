import { hasCode } from '../../kube/errors.js';
import { NAMESPACES, refTo, type Ref } from '../../kube/resource.js';
import { createIfAbsent } from '../../kube/write.js';
import type { Entries } from '../../ledger/entry.js';
import { keyOf } from '../../manifest/identity.js';
import { isMarkedFor, liveOf, type Live } from '../observe/live.js';
import type { Run } from '../run/run.js';

/** The Namespace that holds the ledger. */
export const ledgerNamespaceOf = ({ id }: Run): Ref => refTo(NAMESPACES, '', id.namespace);

/** For `--create-namespace`. The Namespace gets no mark and no entry, so it is never deleted. */
export async function createLedgerNamespace(run: Run): Promise<void> {
  const ref = ledgerNamespaceOf(run);
  await createIfAbsent(run.ledgers, ref, {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: ref.name },
  });
}

/** The ledger's own Namespace exists before the ledger and after it, so there its mark stands in for an entry. */
export async function markedLedgerNamespace(run: Run): Promise<Live | undefined> {
  if (run.owner) return undefined;
  const ref = ledgerNamespaceOf(run);
  const stored = await run.api.client.reader.get(ref, 'metadata').catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
  });
  const live = stored && liveOf(stored, ref);
  return live && isMarkedFor(live, run.id) ? live : undefined;
}

/** The entries of an inventory that has no ledger. A terminating Namespace could hold none. */
export async function entriesWithoutLedger(run: Run): Promise<Entries> {
  const [ref, home] = [ledgerNamespaceOf(run), await markedLedgerNamespace(run)];
  return new Map(
    home && !home.terminating
      ? [[keyOf(ref), { ...ref, uid: home.uid, role: home.holders && 'shared' }]]
      : [],
  );
}
