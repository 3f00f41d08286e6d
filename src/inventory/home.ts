import { hasCode } from '../kube/errors.js';
import { get } from '../kube/read.js';
import { NAMESPACES, refTo, type Ref } from '../kube/resource.js';
import { create } from '../kube/write.js';
import type { Entries } from '../ledger/entry.js';
import { nameOf } from '../ledger/format.js';
import { keyOf } from '../manifest/identity.js';
import { liveOf, type Live } from './observe/live.js';
import type { Run } from './run.js';

/** The Namespace that holds the ledger. */
export const homeOf = ({ id }: Run): Ref => refTo(NAMESPACES, '', id.namespace);

/** For `--create-namespace`. The Namespace gets no mark and no entry, so it is never deleted. */
export function homeCreator(
  run: Run,
  { createNamespace }: { createNamespace?: boolean },
): (() => Promise<void>) | undefined {
  if (!createNamespace) return undefined;
  return async () => {
    const ref = homeOf(run);
    await create(run.ledgers, ref, {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: ref.name },
    }).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
  };
}

/** The ledger's own Namespace exists before the ledger and after it, so there its mark stands in for an entry. */
export async function markedHome(run: Run): Promise<Live | undefined> {
  if (run.embedding) return undefined;
  const ref = homeOf(run);
  const stored = await get(run.api.client, ref, 'metadata').catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
  });
  const live = stored && liveOf(stored, ref);
  return live?.markedBy === nameOf(run.id) ? live : undefined;
}

/** The entries of an inventory that has no ledger. A terminating Namespace could hold none. */
export async function entriesWithoutLedger(run: Run): Promise<Entries> {
  const [ref, home] = [homeOf(run), await markedHome(run)];
  return new Map(home && !home.terminating ? [[keyOf(ref), { ...ref, uid: home.uid }]] : []);
}
