import { isJsonObject, type JsonObject } from '../../../manifest/object.js';
import { failedWith, NOT_OBSERVED, READY, waitingFor, worstOf, type Health } from '../health.js';
import { conditionsIn, isOutdated, timeOf, withReason, type StatusCondition } from '../status.js';
import { meaningOf, wordsOf } from './words.js';

/**
 * - `needed` must be true.
 * - `fault` must not be true.
 * - `step` should be true and `busy` should not, but they count only where nothing speaks for the whole object.
 */
type Role = 'needed' | 'fault' | 'step' | 'busy';

/** Matched against the words of a condition's type. The first that fits decides. */
const ROLES: [RegExp, Role | undefined][] = [
  [/^no matching /, 'fault'],
  [/^(no|on) /, undefined],
  [/\bnot (ready|available|healthy|synced|reconciled|accepted|installed|deployed|found)$/, 'fault'],
  [/^partially /, 'busy'],
  [/\bnot\b/, undefined],
  [/\b(degraded|failed|failure|failing|errors?|errored|unhealthy|unavailable|invalid|conflicted)$/, 'fault'],
  [/^(failed|error|invalid)\b|\b(aborted|rejected|denied|irreconcilable|terminal|unrecoverable)$/, 'fault'],
  [/^(accepted|admitted|programmed|resolved refs|reconciled|installed)$|\b(synced|healthy)$/, 'needed'],
  [/\b(ready|available|succeeded|success|successful|deployed|established|initialized|provisioned)$/, 'step'],
  [
    /^completed?$|\b(applied|configured|reconciled|installed|valid|validated|synchronized|up to date)$/,
    'step',
  ],
  [/\b(progressing|in progress|pending|creating|provisioning|installing|initializing|upgrading)$/, 'busy'],
];

function roleOf({ type = '' }: StatusCondition): Role | undefined {
  const words = wordsOf(type).join(' ');
  return ROLES.find(([pattern]) => pattern.test(words))?.[1];
}

const describe = (condition: StatusCondition, place: string): string =>
  withReason(`${place}${condition.type ?? ''} is ${condition.status ?? 'not set'}`, condition);

function judge(object: unknown, condition: StatusCondition, place: string): Health | undefined {
  const { type = '', status, reason = '' } = condition;
  const role = roleOf(condition);
  if (status === undefined) return undefined;
  if (role === 'needed' || role === 'step') {
    if (status !== 'True') return waitingFor(describe(condition, place));
    const isOld = isOutdated(object, condition.observedGeneration);
    // A step that was taken for an earlier generation is often not taken again.
    if (isOld) return role === 'needed' ? waitingFor(`${NOT_OBSERVED} (${place}${type})`) : undefined;
    return READY;
  }
  if (status !== 'True') return undefined;
  // A Deployment, and the kinds that copy it, stay Progressing when they are done.
  if (type.endsWith('Progressing') && meaningOf(reason) === 'ready') return undefined;
  const isFinal = type === 'Failed' && place === '' && !isOutdated(object, condition.observedGeneration);
  return (isFinal ? failedWith : waitingFor)(describe(condition, place));
}

/** The worst that the conditions with these roles say. `place` is where they are, if not in `status.conditions`. */
export const byConditions = (
  object: unknown,
  conditions: readonly StatusCondition[],
  roles: readonly Role[],
  place: string = '',
): Health | undefined =>
  worstOf(
    conditions
      .filter((condition) => roles.some((role) => role === roleOf(condition)))
      .map((condition) => judge(object, condition, place)),
  );

/** Whether a condition still counts beside a true `Ready`. Some controllers only add conditions, and clear none. */
export function countsBeside(ready: StatusCondition, condition: StatusCondition, object: unknown): boolean {
  if (condition.severity === 'Info' || isOutdated(object, condition.observedGeneration)) return false;
  const isKeptUp = condition.observedGeneration !== undefined || condition.type === 'Degraded';
  return isKeptUp || roleOf(condition) !== 'fault' || !(timeOf(condition) < timeOf(ready));
}

/** The conditions one level down, such as those of each listener of a Gateway, or each parent of a route. */
export function byNestedConditions(object: unknown, status: JsonObject): Health | undefined {
  const answers = Object.entries(status).flatMap(([field, value]) => {
    const parts = [value].flat().flatMap((part: unknown, index) => {
      const conditions = isJsonObject(part) ? conditionsIn(part, 'conditions') : [];
      const place = `status.${field}${Array.isArray(value) ? `[${index}]` : ''}: `;
      const isOld = conditions.every(({ observedGeneration }) => isOutdated(object, observedGeneration));
      return conditions.length > 0 ? [{ conditions, place, isOld }] : [];
    });
    // A controller that no longer serves the object leaves its last report behind.
    const current = parts.some(({ isOld }) => !isOld) ? parts.filter(({ isOld }) => !isOld) : parts;
    return current.map(({ conditions, place }) => {
      const ready = conditions.filter(({ type }) => type === 'Ready');
      return worstOf([
        byConditions(object, conditions, ['needed', 'fault'], place),
        byConditions(object, ready, ['step'], place),
      ]);
    });
  });
  return worstOf(answers);
}
