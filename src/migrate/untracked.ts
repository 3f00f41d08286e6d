import { markedAs, markedBy } from '../inventory/member/mark.js';
import { mainManagerOf } from '../inventory/member/provenance.js';
import { validMarks, visibleLedgers } from '../inventory/observe/other-inventories.js';
import { liveOf } from '../inventory/observe/live.js';
import type { ReadOptions } from '../inventory/options.js';
import { objectId, type ObjectId } from '../inventory/result.js';
import { withConnection, type Run } from '../inventory/run/run.js';
import type { Connection } from '../inventory/run/target.js';
import type { Api } from '../kube/read-many.js';
import { checkedNamespace, nameOf } from '../ledger/format.js';
import { readLedger } from '../ledger/store.js';
import { InputError } from '../manifest/errors.js';
import { keyOf } from '../manifest/identity.js';
import type { Findings, LiveObject } from './candidate.js';
import { managedBy } from './managed-by.js';
import { unreferencedParents } from './parents.js';
import { scanKinds, type ScanScope } from './scan.js';
import { isMachineMade } from './skip.js';
import { holdersOf } from '../inventory/member/holders.js';

/** An object that no ledger lists, and that no controller made. */
export interface Untracked extends ObjectId {
  createdAt?: string;
  /** The field manager that wrote most of it, such as `kubectl-create`. */
  createdBy?: string;
  /** The other tool that manages it, in the form that `from` takes. */
  managedBy?: string;
  /** The inventory whose mark it has, and whose ledger has lost it. */
  markedFor?: string;
}

export interface UntrackedListing {
  untracked: Untracked[];
  /** What could not be read, so that the list may be wrong there. */
  unread?: string[];
}

export function untrackedListing(
  connection: Connection,
  { namespace, ...options }: ReadOptions & { namespace?: string },
): Promise<UntrackedListing> {
  return withConnection(connection, options, async (api) => {
    const scope =
      namespace === undefined
        ? { namespaces: [], everywhere: true }
        : { namespaces: [checkedNamespace(namespace)], clusterScoped: false };
    const { objects, gaps } = await findUntracked(api, scope, Infinity);
    const managers = await managedBy(api, objects);
    const untracked = objects.map(({ ref, metadata }) => {
      const [createdBy, from, markedFor] = [
        mainManagerOf(metadata),
        managers.get(keyOf(ref)),
        [...(holdersOf(ref, metadata)?.keys() ?? [markedBy(ref, metadata)])][0],
      ];
      return {
        ...objectId(ref, metadata.uid),
        createdAt: metadata.creationTimestamp,
        ...(createdBy && { createdBy }),
        ...(from && { managedBy: from }),
        ...(markedFor && { markedFor }),
      };
    });
    return { untracked, ...(gaps.length > 0 && { unread: gaps }) };
  });
}

/** What `adopt` considers: the untracked objects of its namespace, and whatever has its mark and no entry. */
export async function untrackedCandidates({ api, id, ledgers }: Run): Promise<Findings> {
  const entries = (await readLedger(ledgers, id, { salvage: true }))?.entries;
  const unsettled: LiveObject[] = [];
  const where = (object: LiveObject): boolean => {
    const { ref, metadata } = object;
    if (!markedAs(id, ref, metadata)) return ref.namespace === id.namespace;
    // A run that was killed has left an entry with no UID, and a restore one with an old UID.
    if (entries?.get(keyOf(ref))?.uid !== metadata.uid) unsettled.push(object);
    return false;
  };
  const { objects, gaps } = await findUntracked(api, { namespaces: [id.namespace], everywhere: true, where });
  return { candidates: [...objects, ...unsettled].map(({ ref }) => ({ ...ref, incidental: true })), gaps };
}

async function findUntracked(
  api: Api,
  { where = () => true, ...scope }: ScanScope,
  named?: number,
): Promise<{ objects: LiveObject[]; gaps: string[] }> {
  // A mark of its own shows that an inventory applied it, whoever has become its owner since.
  const isMarked = ({ ref, metadata }: LiveObject): boolean => markedBy(ref, metadata) !== undefined;
  // A StatefulSet's claims outlive it. Those whose StatefulSet exists are dropped below.
  const isLooseClaim = ({ ref, metadata }: LiveObject): boolean =>
    ref.group === '' && ref.kind === 'PersistentVolumeClaim' && !metadata.ownerReferences?.length;
  const matters = (object: LiveObject): boolean =>
    where(object) &&
    !object.metadata.deletionTimestamp &&
    (isMarked(object) || isLooseClaim(object) || !isMachineMade(object));
  const { objects, gaps } = await scanKinds(api, { ...scope, where: matters }, named);

  // The ledgers are read last: an entry is written before its object, so a run under way shows nothing here.
  const listed = new Set<string | undefined>();
  for (const { id, ledger } of await visibleLedgers(api.client, scope.namespaces)) {
    if (ledger instanceof InputError || ledger.damage)
      gaps.push(`the ledger of ${nameOf(id)} cannot be read`);
    if (ledger instanceof InputError) continue;
    // No inventory would delete an object that is only patched.
    for (const { uid, role } of ledger.entries.values()) if (role !== 'patch') listed.add(uid);
  }
  const unlisted = objects.filter(({ metadata }) => !listed.has(metadata.uid));
  const present = unlisted
    .filter(isMarked)
    .map(({ ref, metadata }) => ({ ref, live: liveOf({ metadata }, ref) }));
  const held = await validMarks(api.client, present);
  const parents = await unreferencedParents(
    api.client,
    unlisted.filter((object) => !isMarked(object)),
  );
  const order = ({ ref }: LiveObject): string => `${ref.namespace} ${ref.kind} ${ref.name}`;
  return {
    objects: unlisted
      .filter(({ ref }) => !held.has(keyOf(ref)) && !parents.has(keyOf(ref)))
      .sort((a, b) => (order(a) < order(b) ? -1 : 1)),
    gaps,
  };
}
