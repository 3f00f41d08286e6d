import { hasCode } from '../../../kube/errors.js';
import type { Stored } from '../../../kube/resource.js';
import { untilAborted } from '../../../kube/signals.js';
import { messageOf } from '../../../manifest/errors.js';
import { fromJson, toJson } from '../../../manifest/json.js';
import type { ReconcileContext } from '../step/context.js';
import { hashJson } from '../api/revision.js';
import type { Member, OwnStatus } from '../api/options.js';
import type { Condition } from '../api/outcome.js';
import { heldCondition, LIBRARY_FIELDS, readyCondition, statusPatch } from './patch.js';
import { asError, type StepResult } from '../step/result.js';

/** The status that a step calls for. */
export interface WantedStatus {
  ready: Condition;
  /** Absent if `status` was not called, or threw. */
  own?: OwnStatus;
  /** What `status` threw. */
  error?: Error;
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

export const readyFor = (
  context: ReconcileContext,
  result: Pick<StepResult, 'reason' | 'message'>,
): Condition => readyCondition(result, context.owner.metadata.generation ?? 0, lastReady(context));

/** With no `members`, the operator's own part of the status stays as it is. */
export async function wantedStatus(
  context: ReconcileContext,
  result: StepResult,
  members: Member[] | undefined,
): Promise<WantedStatus> {
  const { options, owner, signal } = context;
  const ready = readyFor(context, result);
  if (!options.status || !members) return { ready };
  const revision = result.reason === 'Applied' ? result.rendered?.revision : undefined;
  try {
    const returned = await untilAborted(signal, () =>
      options.status?.({ owner, members, ready: { ...ready }, revision }),
    );
    // As the server will hold it: a Date is a string there, and an undefined field is absent.
    const own = fromJson(toJson(returned ?? {})) as OwnStatus;
    const taken = LIBRARY_FIELDS.find((name) => own.fields?.[name] !== undefined);
    if (taken) throw new Error(`the field ${taken} is the library's own`);
    if (own.conditions?.some(({ type }) => type === 'Ready'))
      throw new Error("the condition Ready is the library's own");
    return { ready, own };
  } catch (thrown) {
    return { ready, error: asError(thrown) };
  }
}

export const hashStatus = ({ ready, own }: WantedStatus): string =>
  hashJson([ready.reason, ready.message, ready.observedGeneration, own]);

export function needsStatusWrite(context: ReconcileContext, wanted: WantedStatus): boolean {
  const { current } = context.handle;
  if (!current || !holdsStatus(context) || context.state.refusedStatus === hashStatus(wanted)) return false;
  return statusPatch(current, wanted.ready, wanted.own) !== undefined;
}

/** Writes the status if that is news. False if the write failed, and may succeed another time. */
export async function writeStatus(context: ReconcileContext, wanted: WantedStatus): Promise<boolean> {
  if (!needsStatusWrite(context, wanted)) return true;
  const { handle, state } = context;
  const { ready, own } = wanted;
  const change = (owner: Stored): { status: object } | undefined => {
    const patch = statusPatch(owner, ready, own);
    const observedGeneration = isBuiltIn(handle.ref.group) ? undefined : ready.observedGeneration;
    return patch && { status: { ...patch, observedGeneration, inventory: context.id } };
  };
  try {
    await handle.patch(context.api, change, 'status');
    // The server drops what the schema does not have.
    state.refusedStatus = handle.current && change(handle.current) ? hashStatus(wanted) : undefined;
    return true;
  } catch (error) {
    context.warn(`cannot write the status: ${messageOf(error)}`);
    if (!hasCode(error, 400, 422)) return hasCode(error, 403);
    // A field of the operator's own that the schema refuses must not leave `Ready` stale.
    if (own && !(await writeStatus(context, { ready }))) return false;
    state.refusedStatus = hashStatus(wanted);
    return true;
  }
}

/** During a slow render, and only if the status is about another generation: a slow resync must not write. */
export async function writeProgressing(context: ReconcileContext): Promise<void> {
  const ready = readyFor(context, { reason: 'Progressing', message: 'waiting for the render' });
  const before = lastReady(context);
  const current =
    before && (before.observedGeneration ?? ready.observedGeneration) === ready.observedGeneration;
  if (!current) await writeStatus(context, { ready });
}
