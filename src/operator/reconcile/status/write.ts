import { hasCode } from '../../../kube/errors.js';
import type { Stored } from '../../../kube/resource.js';
import type { Member, OwnStatus } from '../api/options.js';
import type { Condition } from '../api/outcome.js';
import { hashJson } from '../api/revision.js';
import { hasFinalizer, warnOfFailedWrite, type ReconcileContext } from '../step/context.js';
import { asError, type StepResult } from '../step/result.js';
import type { RenderSource } from '../step/sources.js';
import { callWithContext, type ReadAccess } from '../user/call.js';
import { maskOf } from './events.js';
import { ownStatusOf } from './own.js';
import {
  heldCondition,
  lowerOf,
  readyCondition,
  statusPatch,
  verdictOf,
  type WantedStatus,
} from './patch.js';

/** A step's status, and how the call of `status` went. */
export interface StepStatus extends WantedStatus {
  /** What it threw. */
  error?: Error;
  /** What it asked. */
  sources?: readonly RenderSource[];
}

/** Without the subresource, a status write would count as a new generation. A kubelet owns its own Ready. */
function holdsStatus({ handle, options: { writeStatus = true } }: ReconcileContext): boolean {
  const { group, kind, subresources } = handle.resource;
  return writeStatus && subresources.includes('status') && !(group === '' && /^(Pod|Node)$/.test(kind));
}

/** A built-in kind's `status.observedGeneration` is its own controller's. */
const isBuiltIn = (group: string): boolean => !group.includes('.') || group.endsWith('.k8s.io');

function lastReady(context: ReconcileContext): Partial<Condition> | undefined {
  const held = holdsStatus(context) ? heldCondition(context.handle.current, 'Ready') : undefined;
  return held?.observedGeneration === undefined ? (context.state.ready ?? held) : held;
}

export function readyFor(
  context: ReconcileContext,
  result: Pick<StepResult, 'reason' | 'message' | 'paused'>,
  lowered?: OwnStatus['ready'],
): Condition {
  const verdict = lowerOf(verdictOf(result), lowered);
  return readyCondition(verdict, context.owner.metadata.generation ?? 0, lastReady(context));
}

/** With no `members`, the operator's own part of the status stays as it is. */
export async function wantedStatus(
  context: ReconcileContext,
  result: StepResult,
  members: Member[] | undefined,
  access: ReadAccess,
): Promise<StepStatus> {
  const {
    options: { status },
    state,
  } = context;
  const mask = maskOf(context, result);
  const masked = { ...result, message: mask(result.message) };
  const stalled = result.paused?.as === 'stalled';
  const ready = readyFor(context, masked);
  if (!status || !members) return { ready, stalled };

  const revision = result.reason === 'Applied' ? result.rendered?.revision : undefined;
  const step = { members, ready: { ...ready }, revision, state: result.rendered?.state };
  const called = await callWithContext(context, access, async (owner, offered) =>
    ownStatusOf(await status({ owner, ...step }, offered), mask),
  );
  const { sources } = called;
  if ('thrown' in called) {
    // A failure of `status` must not raise what it had lowered.
    const lowered = state.lowered ?? loweredEarlier(context);
    return { ready: readyFor(context, masked, lowered), stalled, error: asError(called.thrown), sources };
  }
  state.lowered = called.value?.ready;
  return { ready: readyFor(context, masked, state.lowered), stalled, own: called.value, sources };
}

const LIBRARY_REASONS =
  /^(Applied|Progressing|Suspended|Unhealthy|Deleting|(Preflight|Render|Apply|Delete)Failed)$/;

/** By another process, for the same generation. */
function loweredEarlier(context: ReconcileContext): OwnStatus['ready'] {
  const { status, reason, message, observedGeneration } = lastReady(context) ?? {};
  const stands = !context.state.ready && observedGeneration === context.owner.metadata.generation;
  return stands && status && reason && !LIBRARY_REASONS.test(reason)
    ? { status, reason, message }
    : undefined;
}

export const hashStatus = ({ ready, stalled, own }: WantedStatus): string =>
  hashJson([ready.status, ready.reason, ready.message, ready.observedGeneration, stalled, own]);

export function needsStatusWrite(context: ReconcileContext, wanted: WantedStatus): boolean {
  const { current } = context.handle;
  if (!current || !holdsStatus(context) || context.state.refusedStatus === hashStatus(wanted)) return false;
  return statusPatch(current, wanted) !== undefined;
}

/** Writes the status if that is news. False if the write failed, and may succeed another time. */
export async function writeStatus(context: ReconcileContext, wanted: WantedStatus): Promise<boolean> {
  if (!needsStatusWrite(context, wanted)) return true;
  const { handle, state, warn } = context;
  const libraryPart = { ready: wanted.ready, stalled: wanted.stalled };
  // On an owner with our finalizer, this field is the record that it has had a ledger.
  const inventory = state.hasLedger || !hasFinalizer(context) ? context.id : undefined;
  const change = (owner: Stored): { status: object } | undefined => {
    const patch = statusPatch(owner, wanted);
    const observedGeneration = isBuiltIn(handle.ref.group) ? undefined : wanted.ready.observedGeneration;
    return patch && { status: { ...patch, observedGeneration, inventory } };
  };
  try {
    await handle.patch(context.api, change, 'status');
  } catch (error) {
    // etcd's limit on the size of an object comes as a 500.
    const refused = hasCode(error, 400, 403, 413, 422, 500);
    warnOfFailedWrite(context, 'write the status', error, refused ? 'StatusRefused' : undefined);
    if (!refused || hasCode(error, 403)) return refused;
    // A field of the operator's own that the server refuses must not leave `Ready` stale.
    const written = !wanted.own || (await writeStatus(context, libraryPart));
    if (!written || hasCode(error, 500)) return false;
    state.refusedStatus = hashStatus(wanted);
    return true;
  }
  // The server drops what the schema does not have.
  const dropped = handle.current && statusPatch(handle.current, wanted);
  state.refusedStatus = dropped && hashStatus(wanted);
  const fields = Object.keys(dropped ?? {}).filter((name) => name !== 'conditions');
  if (fields.length > 0)
    warn(
      `the server did not store status.${fields.join(', status.')} as given: see the schema of ${handle.id.kind}`,
      'StatusRefused',
    );
  return true;
}

/** During a slow render, and only if the status is about another generation: a slow resync must not write. */
export async function writeProgressing(context: ReconcileContext): Promise<void> {
  const ready = readyFor(context, { reason: 'Progressing', message: 'waiting for the render' });
  const before = lastReady(context);
  const current =
    before && (before.observedGeneration ?? ready.observedGeneration) === ready.observedGeneration;
  if (!current) await writeStatus(context, { ready });
}
