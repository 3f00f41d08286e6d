import { readMany, type Api, type ReadResult } from '../../kube/read-many.js';
import { refTo, type Ref, type Stored } from '../../kube/resource.js';
import type { InventoryId, LedgerOwner } from '../../ledger/format.js';
import type { Snapshot } from '../../ledger/store.js';
import { describe, isObjectName, keyOf, splitApiVersion, type Identity } from '../../manifest/identity.js';
import { statusChecker } from '../health/read.js';
import { conditionOf, withReason } from '../health/status.js';
import type { Heading, OwnerProblem } from './listing.js';

export function headingOf(
  { owner, lock, lastRun, metadata }: Snapshot,
  ownerProblem?: OwnerProblem,
): Heading {
  return {
    ...(owner && { owner }),
    ...(ownerProblem && { ownerProblem }),
    ...(lock && { lock: { holder: lock.holder, since: lock.since } }),
    ...(lastRun && {
      lastRun: {
        verb: lastRun.verb,
        ok: lastRun.ok,
        at: lastRun.at,
        ...(lastRun.message && { message: lastRun.message }),
        ...(lastRun.waiting && { waiting: true }),
      },
    }),
    createdAt: metadata.creationTimestamp,
  };
}

export const identityOfOwner = ({ apiVersion, kind, namespace = '', name }: LedgerOwner): Identity => ({
  group: splitApiVersion(apiVersion).group,
  kind,
  namespace,
  name,
});

/** Reads these owners, and tells what is wrong with each. Of one that cannot be read, nothing is known to be. */
export async function readOwnerProblems(
  api: Api,
  owners: readonly LedgerOwner[],
): Promise<(id: InventoryId, owner: LedgerOwner | undefined) => OwnerProblem | undefined> {
  if (owners.length === 0) return () => undefined;
  const wanted = owners.map(identityOfOwner).filter(({ name }) => isObjectName(name));
  const catalog = await api.discovery.catalog(api.client, (cached) =>
    wanted.every(({ group, kind }) => cached.find(group, kind)),
  );
  const refs = wanted.flatMap(({ group, kind, namespace, name }) => {
    const resource = catalog.find(group, kind);
    return resource ? refTo(resource, namespace, name) : [];
  });
  const hasStatus = await statusChecker(api);
  const read = (whole: boolean): Promise<Map<string, ReadResult<{ uid: string; problem?: OwnerProblem }>>> =>
    readMany(
      api,
      refs.filter((ref) => hasStatus(ref, undefined) === whole),
      whole ? 'whole' : 'metadata',
      (object, ref) => ({ uid: object.metadata.uid, problem: notReady(ref, object) }),
    );
  const reads = new Map([...(await read(true)), ...(await read(false))]);

  return (id, owner) => {
    if (!owner) return undefined;
    const identity = identityOfOwner(owner);
    const found = reads.get(keyOf(identity));
    if (found?.state === 'live' && found.object.uid === owner.uid) return found.object.problem;
    if (found ? found.state === 'unknown' : catalog.outage(identity.group)) return undefined;
    const fate = found?.state === 'live' ? 'was replaced by another of its name' : 'is gone';
    return orphaned(id, `${describe(owner)} ${found ? fate : 'is of a kind that is no longer served'}`);
  };
}

export function notReady(ref: Ref, owner: Stored): OwnerProblem | undefined {
  const ready = conditionOf(owner, 'Ready');
  if (!ready || ready.status === 'True') return undefined;
  const next =
    ready.status === 'False' ? 'fix the cause, and let the operator try again' : 'wait for the operator';
  return { reason: 'not-ready', message: withReason(`${describe(ref)} is not Ready`, ready), next };
}

function orphaned({ name, namespace }: InventoryId, fate: string): OwnerProblem {
  return {
    reason: 'orphaned',
    message: `the ledger is orphaned: its owner ${fate}, and no operator looks after the members`,
    next:
      `to delete the members and their data: inventory delete ${name} -n ${namespace}. ` +
      `To leave them running: inventory release ${name} --all -n ${namespace}`,
  };
}
