import { hasCode } from '../kube/errors.js';
import type { Stored } from '../kube/resource.js';
import { shortNote } from '../ledger/capacity.js';
import { messageOf } from '../manifest/errors.js';
import { valueAt } from '../manifest/object.js';
import { hashOf } from './intent.js';
import type { Condition } from './outcome.js';
import type { Task } from './task.js';
import type { Verdict } from './verdict.js';

// An Event's message may be no longer.
const MESSAGE_LENGTH = 1000;

function conditionsOf(owner: Stored | undefined): unknown[] {
  const conditions = valueAt(owner, 'status', 'conditions');
  return Array.isArray(conditions) ? conditions : [];
}

const isReady = (condition: unknown): boolean => valueAt(condition, 'type') === 'Ready';

export const readyOf = (owner: Stored | undefined): Partial<Condition> | undefined =>
  conditionsOf(owner).find(isReady) as Partial<Condition> | undefined;

/** The conditions of many built-in kinds have no observedGeneration. */
export function says(held: Partial<Condition> | undefined, ready: Condition): boolean {
  const { status, reason, message, observedGeneration = ready.observedGeneration } = held ?? {};
  const same = status === ready.status && reason === ready.reason && message === ready.message;
  return same && observedGeneration === ready.observedGeneration;
}

export function conditionFor(
  { reason, message }: Pick<Verdict, 'reason' | 'message'>,
  observedGeneration: number,
  before?: Partial<Condition>,
): Condition {
  const status = reason === 'Applied' ? 'True' : reason === 'Progressing' ? 'Unknown' : 'False';
  const since = before?.status === status ? before.lastTransitionTime : undefined;
  return {
    type: 'Ready',
    status,
    reason,
    // A cut may leave half a character, which the server would store as another.
    message: Buffer.from(shortNote(message, MESSAGE_LENGTH)).toString(),
    observedGeneration,
    lastTransitionTime: since ?? new Date().toISOString().replace(/\.\d+/, ''),
  };
}

/** Without the subresource, a status write would count as a new generation. A kubelet owns its own Ready. */
function holdsStatus({ subject, options: { writeStatus = true } }: Task): boolean {
  const { group, kind, subresources } = subject.resource;
  return writeStatus && subresources.includes('status') && !(group === '' && /^(Pod|Node)$/.test(kind));
}

/** A built-in kind's `status.observedGeneration` is its own controller's. */
const isBuiltIn = (group: string): boolean => !group.includes('.') || group.endsWith('.k8s.io');

/** Writes the condition if that is news. `lost` means that the write failed, and may succeed another time. */
export async function writeReady(
  task: Task,
  verdict: Pick<Verdict, 'reason' | 'message'>,
  { ifStale = false }: { ifStale?: boolean } = {},
): Promise<{ ready: Condition; lost?: true }> {
  const { subject, history } = task;
  const held = holdsStatus(task) ? readyOf(subject.current) : undefined;
  const before = held?.observedGeneration === undefined ? (history.ready ?? held) : held;
  const ready = conditionFor(verdict, task.owner.metadata.generation ?? 0, before);
  const gist = hashOf([ready.reason, ready.message, ready.observedGeneration]);
  const current =
    before && (before.observedGeneration ?? ready.observedGeneration) === ready.observedGeneration;
  if (!holdsStatus(task) || history.refused === gist || (ifStale && current)) return { ready };

  const change = (owner: Stored): { status: object } | undefined => {
    if (says(readyOf(owner), ready)) return undefined;
    const others = conditionsOf(owner).filter((condition) => !isReady(condition));
    const observedGeneration = isBuiltIn(subject.ref.group) ? undefined : ready.observedGeneration;
    return { status: { observedGeneration, inventory: task.id, conditions: [...others, ready] } };
  };
  try {
    await subject.patch(task.api, change, '/status');
    // The server drops what the schema does not have.
    history.refused = says(readyOf(subject.current), ready) ? undefined : gist;
  } catch (error) {
    task.warnings.push(`cannot write the status: ${messageOf(error)}`);
    if (!hasCode(error, 400, 403, 422)) return { ready, lost: true };
    if (!hasCode(error, 403)) history.refused = gist;
  }
  return { ready };
}
