import { shortNote } from '../../ledger/capacity.js';
import { FAILED_WHEN, READY_WHEN } from '../../manifest/annotations.js';
import { isNamespace, isSecret, type Identity } from '../../manifest/identity.js';
import { textAt, valueAt } from '../../manifest/object.js';
import { customHealth, isCustom, isInert } from './custom/custom.js';
import { NOT_OBSERVED, waitingFor, type Health } from './health.js';
import { healthByKind } from './kinds.js';
import { hasEnded } from './pods.js';
import { allConditions, hasNoStatus, isOutdated } from './status.js';
import { evaluateWhen, EXISTS, healthAnnotationProblems } from './when.js';

export { conditionOf } from './status.js';
export { healthAnnotationProblems, type Health };

type KindOf = Pick<Identity, 'group' | 'kind'>;

const MESSAGE_LENGTH = 600;

/** An object's health, from the object alone. Its metadata is enough wherever `statusChecker` says no. */
export function objectHealth(ref: KindOf, object: unknown): Health {
  if (valueAt(object, 'metadata', 'deletionTimestamp'))
    return { is: 'waiting', why: whyTerminating(ref, object) };
  const health = byAnnotations(ref, object);
  if (health.is === 'ready') return health;
  const pause = ['paused', 'suspend'].find((field) => valueAt(object, 'spec', field) === true);
  const cause = pause && health.is === 'waiting' ? `spec.${pause} is true: ` : '';
  return { is: health.is, why: cause + shortNote(health.why, MESSAGE_LENGTH) };
}

/** `healthOf` as users see it: with the rule of the Ready column, and with the way round a rule that may be wrong. */
export function reportedHealth(ref: KindOf, object: unknown, hasReadyColumn: boolean = false): Health {
  const own = objectHealth(ref, object);
  const isNew = hasReadyColumn && own.is === 'ready' && own.assumed && hasNoStatus(object);
  const health = isNew ? waitingFor('it has no status yet, and its kind has a Ready column') : own;
  if (health.is === 'ready' || !isCustom(ref) || valueAt(object, 'metadata', 'deletionTimestamp'))
    return health;
  const has = (key: string): boolean => valueAt(object, 'metadata', 'annotations', key) !== undefined;
  const isOwnRule = has(READY_WHEN) || (health.is === 'failed' && has(FAILED_WHEN));
  return isOwnRule ? health : { ...health, why: `${health.why} (a ready-when annotation overrides this)` };
}

function byAnnotations(ref: KindOf, object: unknown): Health {
  const annotations = valueAt(object, 'metadata', 'annotations') as Record<string, string> | undefined;
  // A manifest like this is refused, but anyone can annotate the live object.
  const [problem] = healthAnnotationProblems(annotations);
  if (problem) return { is: 'failed', why: problem };

  const check = (key: string, name: string): { holds: boolean; why: string } | undefined => {
    const expression = annotations?.[key]?.trim();
    if (expression === undefined) return undefined;
    if (expression === EXISTS) return { holds: true, why: '' };
    const { holds, found } = evaluateWhen(expression, object);
    const outcome = holds ? 'is met' : 'is not met';
    return {
      holds,
      why: isSecret(ref) ? `${name} ${outcome}` : `${name} ${expression} ${outcome}: ${found}`,
    };
  };
  const [readyWhen, failedWhen] = [check(READY_WHEN, 'ready-when'), check(FAILED_WHEN, 'failed-when')];

  if (!readyWhen && !failedWhen?.holds && isInert(ref, object)) return { is: 'ready' };
  if (!isObserved(ref, object)) {
    const exists = annotations?.[READY_WHEN]?.trim() === EXISTS;
    return exists ? { is: 'ready' } : { is: 'waiting', why: NOT_OBSERVED };
  }
  if (failedWhen?.holds) return { is: 'failed', why: failedWhen.why };
  if (readyWhen?.holds) return { is: 'ready' };
  const health = isCustom(ref) ? customHealth(ref, object) : healthByKind(ref.group, ref.kind, object);
  // A Job that has failed will never meet its ready-when.
  return readyWhen && health.is !== 'failed' ? { is: 'waiting', why: readyWhen.why } : health;
}

/** The workloads' controllers always report the generation. A custom resource's may never, nor may an older kubelet. */
function isObserved({ group, kind }: KindOf, object: unknown): boolean {
  if (group === '' && kind === 'Pod' && hasEnded(object)) return true;
  const always = group === 'apps' && kind !== 'ControllerRevision';
  return !isOutdated(object, valueAt(object, 'status', 'observedGeneration') ?? (always ? 0 : undefined));
}

export function describeTerminating(finalizers: readonly string[]): string {
  const plural = finalizers.length > 1 ? 's' : '';
  return `terminating${finalizers.length > 0 ? `, held by the finalizer${plural} ${finalizers.join(', ')}` : ''}`;
}

/** What keeps an object that is being deleted. The controllers of a Namespace and a CRD say what is left. */
function whyTerminating(ref: KindOf, object: unknown): string {
  const finalizers = (valueAt(object, 'metadata', 'finalizers') ?? []) as string[];
  const left = allConditions(object)
    .filter(({ type, status }) => status === 'True' && (isNamespace(ref) || type === 'Terminating'))
    .flatMap((condition) => textAt(condition, 'message') ?? []);
  return [describeTerminating(finalizers), ...left].join('; ');
}
