import { isDeepStrictEqual } from 'node:util';
import type { Stored } from '../../../kube/resource.js';
import { FIELD_MANAGER } from '../../../kube/write.js';
import { isJsonObject, itemsAt, valueAt, type JsonObject } from '../../../manifest/object.js';
import type { OwnStatus } from '../api/options.js';
import type { Condition } from '../api/outcome.js';
import { fitMessage } from '../step/limits.js';
import type { StepResult } from '../step/result.js';

/** The fields of `status` that the library writes. */
export const LIBRARY_FIELDS = ['conditions', 'inventory', 'observedGeneration'];

type AnyCondition = Record<'type' | 'status' | 'reason' | 'message', string> & { observedGeneration: number };

const timestamp = (): string => new Date().toISOString().replace(/\.\d+/, '');

const conditionsOf = (owner: Stored | undefined): unknown[] => itemsAt(owner, 'status', 'conditions');

export const heldCondition = (owner: Stored | undefined, type: string): Partial<Condition> | undefined =>
  conditionsOf(owner).find((condition) => valueAt(condition, 'type') === type) as
    Partial<Condition> | undefined;

/** The conditions of many built-in kinds have no observedGeneration, and the server drops an empty message. */
export function sameCondition(held: Partial<Condition> | undefined, wanted: AnyCondition): boolean {
  const { status, reason, message = '', observedGeneration = wanted.observedGeneration } = held ?? {};
  const same = status === wanted.status && reason === wanted.reason && message === wanted.message;
  return same && observedGeneration === wanted.observedGeneration;
}

export type Verdict = Pick<Condition, 'status' | 'reason' | 'message'>;

export function verdictOf({
  reason,
  message,
  paused,
}: Pick<StepResult, 'reason' | 'message' | 'paused'>): Verdict {
  const undecided = reason === 'Progressing' || reason === 'Suspended';
  const status = reason === 'Applied' ? 'True' : undecided ? 'Unknown' : 'False';
  return { status, reason: paused?.reason ?? reason, message };
}

const RANK = { False: 0, Unknown: 1, True: 2 };

/** At the same status the library's verdict stands, since it names what the step itself met. */
export const lowerOf = (library: Verdict, own: OwnStatus['ready']): Verdict =>
  own && RANK[own.status] < RANK[library.status] ? { message: '', ...own } : library;

export function readyCondition(
  { status, reason, message }: Verdict,
  observedGeneration: number,
  before?: Partial<Condition>,
): Condition {
  return {
    type: 'Ready',
    status,
    reason,
    message: fitMessage(message),
    observedGeneration,
    lastTransitionTime: (before?.status === status ? before.lastTransitionTime : undefined) ?? timestamp(),
  };
}

/** The status that a step calls for. */
export interface WantedStatus {
  ready: Condition;
  /** Adds the condition `Stalled`, with the reason and message of `Ready`. */
  stalled?: boolean;
  /** Absent if `status` was not called, or threw. */
  own?: OwnStatus;
}

/** The merge patch that gives an owner this status, or undefined if it has it. With no `own`, other fields stay. */
export function statusPatch(owner: Stored, { ready, stalled, own }: WantedStatus): JsonObject | undefined {
  const { observedGeneration } = ready;
  const given = [
    ...(own?.conditions ?? []).filter(({ type }) => !stalled || type !== 'Stalled'),
    ...(stalled ? [{ type: 'Stalled', status: 'True', reason: ready.reason, message: ready.message }] : []),
  ];
  const added = given.map(({ message = '', ...condition }) => {
    const held = heldCondition(owner, condition.type);
    const since = held?.status === condition.status ? held.lastTransitionTime : undefined;
    return { ...condition, message, observedGeneration, lastTransitionTime: since ?? timestamp() };
  });
  const wanted = [...added, ready];
  const types = new Set<unknown>(wanted.map(({ type }) => type));
  const recovered = !types.has('Stalled') && holdsOurStalled(owner);
  const fields = own && fieldsPatch(owner, own.fields ?? {});
  const same = wanted.every((one) => sameCondition(heldCondition(owner, one.type), one));
  if (!fields && same && !recovered) return undefined;
  if (recovered) types.add('Stalled');
  const others = conditionsOf(owner).filter((held) => !types.has(valueAt(held, 'type')));
  return { ...fields, conditions: [...others, ...wanted] };
}

/** Ours is written together with `Ready`, as its twin. Any other is the author's or another controller's. */
function holdsOurStalled(owner: Stored): boolean {
  const [stalled, ready] = [heldCondition(owner, 'Stalled'), heldCondition(owner, 'Ready')];
  return (
    stalled?.status === 'True' &&
    ready?.status === 'False' &&
    stalled.reason === ready.reason &&
    stalled.message === ready.message
  );
}

/** The owner's managedFields say which fields were written by us, also by an earlier process. */
function fieldsPatch(owner: Stored, fields: JsonObject): JsonObject | undefined {
  const ours = owner.metadata.managedFields?.filter(
    ({ manager, subresource }) => manager === FIELD_MANAGER && subresource === 'status',
  );
  const written = (ours ?? [])
    .flatMap(({ fieldsV1 }) => Object.keys(valueAt(fieldsV1, 'f:status') ?? {}))
    .flatMap((key) => (key.startsWith('f:') ? [key.slice(2)] : []));
  const names = [...written, ...Object.keys(fields)].filter((name) => !LIBRARY_FIELDS.includes(name));
  return differences(owner.status, fields, names);
}

function differences(held: unknown, wanted: JsonObject, names: readonly string[]): JsonObject | undefined {
  const changes = names.flatMap((name): [string, unknown][] => {
    const [was, is] = [valueAt(held, name) ?? null, valueAt(wanted, name) ?? null];
    if (!isJsonObject(was) || !isJsonObject(is)) return isDeepStrictEqual(was, is) ? [] : [[name, is]];
    const nested = differences(was, is, Object.keys({ ...was, ...is }));
    return nested ? [[name, nested]] : [];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
