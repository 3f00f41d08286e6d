import type { Change } from '../../../inventory/result.js';
import { refTo } from '../../../kube/resource.js';
import { deleteHooksRef, ledgerRef } from '../../../ledger/store.js';
import type { Identity } from '../../../manifest/identity.js';
import { SERVICE_ACCOUNTS } from '../owner/account.js';
import { memberNamespaceOf, type ReconcileContext } from '../step/context.js';
import { isAtRest } from './trust.js';
import { repairedDrift } from '../step/fights.js';
import type { Interests, ObjectInterest } from '../api/loop-link.js';
import type { MemberRef } from '../status/members.js';
import type { Settings } from '../api/options.js';
import type { StepResult } from '../step/result.js';
import type { RenderSource } from '../step/sources.js';

export const statusUsesMembers = ({ options, handle }: ReconcileContext): boolean =>
  handle.alive && options.status !== undefined && options.statusReadsMembers !== false;

/** What the loop must watch after this step. */
export function interestsOf(
  context: ReconcileContext,
  { wait, serviceAccountName }: Settings,
  result: StepResult,
  all: readonly MemberRef[],
): Interests {
  const { reads, state, handle, id } = context;
  const { reason, sources = [], paused, repair } = result;
  const atRest = isAtRest(result);
  // With no render to repair them from, the members of an owner that waits matter only to `status`.
  const members = paused && !repair && !statusUsesMembers(context) ? [] : all;
  const interestIn = (
    object: Identity & { change?: Change },
    role: ObjectInterest['role'],
  ): ObjectInterest => {
    const { group, kind, namespace, name, change } = object;
    const applied = reads.appliedRevisionOf(object);
    // Any other write of the step's own calls for another step, to see what has come of it.
    const isSettled = atRest || role === 'proof' || (role === 'member' && change && repairedDrift(change));
    const seen = (isSettled ? applied : undefined) ?? reads.revisionOf(object);
    return {
      group,
      kind,
      namespace,
      name,
      role,
      seen,
      applied,
      pausedUntil: state.fights.pausedUntil(object),
    };
  };
  const followsAll = (handle.alive && wait === true) || statusUsesMembers(context);
  const isUnserved = ({ change }: MemberRef): boolean =>
    change?.action === 'waiting' && change.reason === 'unavailable';
  // One that waits behind a gate to be created may be of a kind that is not served yet.
  const existing = members.filter(
    (member) => !isUnserved(member) && !(member.change?.reason === 'blocked' && !reads.metadataOf(member)),
  );
  const objects: ObjectInterest[] = existing.map((member) =>
    interestIn(member, followsAll || member.change?.reason === 'not-ready' ? 'health' : 'member'),
  );

  const records = [ledgerRef(id), ...[deleteHooksRef(id)].filter((secret) => reads.revisionOf(secret))];
  if (handle.alive)
    for (const record of records) objects.push({ ...interestIn(record, 'proof'), local: true });
  if (serviceAccountName !== undefined && handle.alive) {
    const account = refTo(SERVICE_ACCOUNTS, memberNamespaceOf(context), serviceAccountName);
    objects.push(interestIn(account, reason === 'PreflightFailed' ? 'source' : 'proof'));
  }
  const catalog = members.some(isUnserved) ? '' : undefined;
  return withSources({ objects, catalog, readAt: context.startedAt }, sources);
}

export function withSources(
  { objects, catalog, readAt }: Interests,
  sources: readonly RenderSource[] = [],
): Interests {
  return {
    objects: [...objects, ...sources.flatMap(({ interests }) => interests)],
    catalog: sources.find((source) => source.catalog)?.catalog ?? catalog,
    readAt,
  };
}
