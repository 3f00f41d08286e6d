import { isDeepStrictEqual } from 'node:util';
import type { Stored } from '../../../kube/resource.js';
import { FIELD_MANAGER } from '../../../kube/write.js';
import { shortNote } from '../../../ledger/capacity.js';
import { isJsonObject, itemsAt, valueAt, type JsonObject } from '../../../manifest/object.js';
import type { OwnStatus } from '../api/options.js';
import type { Condition } from '../api/outcome.js';

// An Event's message may be no longer.
const MESSAGE_LENGTH = 1000;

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

export function readyCondition(
  { reason, message }: Pick<Condition, 'reason' | 'message'>,
  observedGeneration: number,
  before?: Partial<Condition>,
): Condition {
  const undecided = reason === 'Progressing' || reason === 'Suspended';
  const status = reason === 'Applied' ? 'True' : undecided ? 'Unknown' : 'False';
  return {
    type: 'Ready',
    status,
    reason,
    // A cut may leave half a character, which the server would store as another.
    message: Buffer.from(shortNote(message, MESSAGE_LENGTH)).toString(),
    observedGeneration,
    lastTransitionTime: (before?.status === status ? before.lastTransitionTime : undefined) ?? timestamp(),
  };
}

/** The merge patch that gives an owner this status, or undefined if it has it. With no `own`, other fields stay. */
export function statusPatch(
  owner: Stored,
  ready: Condition,
  own: OwnStatus | undefined,
): JsonObject | undefined {
  const { observedGeneration } = ready;
  const added = (own?.conditions ?? []).map(({ message = '', ...condition }) => {
    const held = heldCondition(owner, condition.type);
    const since = held?.status === condition.status ? held.lastTransitionTime : undefined;
    return { ...condition, message, observedGeneration, lastTransitionTime: since ?? timestamp() };
  });
  const wanted = [...added, ready];
  const fields = own && fieldsPatch(owner, own.fields ?? {});
  if (!fields && wanted.every((one) => sameCondition(heldCondition(owner, one.type), one))) return undefined;
  const others = conditionsOf(owner).filter(
    (held) => !wanted.some(({ type }) => type === valueAt(held, 'type')),
  );
  return { ...fields, conditions: [...others, ...wanted] };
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
