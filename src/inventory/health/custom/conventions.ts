import { isJsonObject, textAt, valueAt, type JsonObject } from '../../../manifest/object.js';
import { failedWith, NOT_OBSERVED, waitingFor, worstOf, type Health } from '../health.js';
import { byStandardConditions } from '../kinds.js';
import { allConditions, conditionOf, isOutdated, objectsAt, withReason } from '../status.js';
import { byConditions, byNestedConditions, countsBeside } from './conditions.js';
import { byErrorField, byOtherStates, byOwnState, byReplicas } from './fields.js';

/** What a status says by the conventions that most controllers keep. Undefined if it follows none. */
export function byConventions(object: unknown): Health | undefined {
  const status = valueAt(object, 'status');
  if (!isJsonObject(status)) return undefined;
  const standard = byStandardConditions(object);
  if (standard?.is === 'failed') return standard;

  const conditions = allConditions(object);
  const ready = conditionOf(object, 'Ready');
  if (ready?.status === 'True') {
    // A true Ready outweighs a phase. Only a fault, or a condition such as Synced, counts against it.
    const others = conditions.filter((condition) => countsBeside(ready, condition, object));
    const against = byConditions(object, others, ['needed', 'fault']);
    return standard?.is === 'ready' && against && against.is !== 'ready' ? waitingFor(against.why) : standard;
  }

  const state = byOwnState(status);
  const whole = worstOf([
    standard,
    byConditions(object, conditions, ['needed', 'fault']),
    missedDeadline(object),
    state,
  ]);
  if (whole?.is === 'failed') return mayBeAboutEarlierSpec(object) ? waitingFor(whole.why) : whole;
  if (whole?.is === 'waiting') return whole;
  return worstOf([whole, ...byParts(object, status, state, standard)]) ?? byOldConditions(object);
}

/** The weaker signs. Most of them count only if no field or condition has called the whole object ready. */
function byParts(
  object: unknown,
  status: JsonObject,
  state?: Health,
  standard?: Health,
): (Health | undefined)[] {
  const conditions = allConditions(object);
  const isRunning = /^running$/i.test(textAt(status, 'phase') ?? textAt(status, 'state') ?? '');
  const unfinished = conditions.find(
    ({ type = '', status }) => /^Completed?$/.test(type) && status !== 'True',
  );
  const always = [
    byOtherStates(status),
    byReplicas(object, status),
    state ? undefined : byConditions(object, conditions, ['busy']),
    isRunning && unfinished ? waitingFor(withReason(`not ${unfinished.type ?? ''}`, unfinished)) : undefined,
  ];
  if (state ?? standard) return always;
  return [
    byConditions(object, conditions, ['step']),
    byNestedConditions(object, status),
    ...always,
    byErrorField(status),
    awaitsCrossplaneReady(object),
  ];
}

function missedDeadline(object: unknown): Health | undefined {
  const progress = conditionOf(object, 'Progressing');
  const isMissed = progress?.status === 'False' && progress.reason === 'ProgressDeadlineExceeded';
  return isMissed ? failedWith(withReason('Progressing is False', progress)) : undefined;
}

/** Crossplane's providers, in any API group, write Synced with this reason before they first write Ready. */
function awaitsCrossplaneReady(object: unknown): Health | undefined {
  const [first, ...others] = allConditions(object).filter(({ type }) => !type?.endsWith('AsyncOperation'));
  const isAlone = first?.type === 'Synced' && first.reason === 'ReconcileSuccess' && others.length === 0;
  return isAlone ? waitingFor('it is Synced, and has no Ready condition yet') : undefined;
}

function byOldConditions(object: unknown): Health | undefined {
  const generations = allConditions(object).map(({ observedGeneration }) => observedGeneration);
  const areOld = generations.length > 0 && generations.every((generation) => isOutdated(object, generation));
  return areOld ? waitingFor(NOT_OBSERVED) : undefined;
}

/** A failure must not end the run that has just mended it. With no observedGeneration, the times of the writes tell. */
function mayBeAboutEarlierSpec(object: unknown): boolean {
  if (valueAt(object, 'status', 'observedGeneration') !== undefined) return false;
  const generations = allConditions(object).flatMap(({ observedGeneration }) => observedGeneration ?? []);
  if (generations.length > 0) return generations.every((generation) => isOutdated(object, generation));
  const lastWrite = (field: string): string =>
    objectsAt(object, 'metadata', 'managedFields')
      .flatMap((fields) => (valueAt(fields, 'fieldsV1', field) ? (textAt(fields, 'time') ?? []) : []))
      .sort()
      .at(-1) ?? '';
  return lastWrite('f:status') !== '' && lastWrite('f:status') < lastWrite('f:spec');
}
