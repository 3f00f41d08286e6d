import { FAILED_WHEN, READY_WHEN } from '../../manifest/annotations.js';
import { toJson } from '../../manifest/json.js';
import { valueAt } from '../../manifest/object.js';
import { allConditions, isOutdated, withReason } from './status.js';

export const EXISTS = 'exists';

const CONDITION = /^condition=([\w./-]+)(?:=(True|False|Unknown))?$/i;
const FIELD = /^((?:\/(?:[^/=~\s]|~[01])+)+)=([^=\s].*)$/;

/** What is wrong with the `ready-when` and `failed-when` among these annotations. */
export function healthAnnotationProblems(annotations: Record<string, string> | undefined): string[] {
  return [READY_WHEN, FAILED_WHEN].flatMap((key) => {
    const text = annotations?.[key]?.trim();
    const mayExist = key === READY_WHEN;
    if (text === undefined || CONDITION.test(text) || FIELD.test(text) || (mayExist && text === EXISTS))
      return [];
    const forms = `${mayExist ? `${EXISTS}, ` : ''}condition=Synced, condition=Degraded=False or /status/phase=Running`;
    return [`annotation ${key}: ${JSON.stringify(text)} must have the form ${forms}`];
  });
}

/** Whether a well-formed expression holds, and what the object has in its place. */
export function evaluateWhen(expression: string, object: unknown): { holds: boolean; found: string } {
  const [, type, status = 'True'] = CONDITION.exec(expression) ?? [];
  if (type !== undefined) {
    const condition = allConditions(object).find((one) => sameWord(one.type, type));
    if (!condition) return { holds: false, found: `it has no ${type} condition` };
    if (isOutdated(object, condition.observedGeneration))
      return { holds: false, found: `its ${type} condition is for an earlier generation` };
    const found = withReason(`${type} is ${condition.status ?? 'not set'}`, condition);
    return { holds: sameWord(condition.status, status), found };
  }
  const [, pointer = '', wanted] = FIELD.exec(expression) ?? [];
  const value = pointer.split('/').slice(1).reduce(stepInto, object);
  if (value === undefined) return { holds: false, found: `${pointer} is not set` };
  const text = typeof value === 'string' ? value : toJson(value);
  return { holds: text === wanted, found: `${pointer} is ${text}` };
}

/** `kubectl wait --for=condition=ready` ignores case too. */
const sameWord = (found: unknown, wanted: string): boolean =>
  String(found).toLowerCase() === wanted.toLowerCase();

function stepInto(value: unknown, segment: string): unknown {
  if (Array.isArray(value)) return value[Number(segment)];
  return valueAt(value, segment.replaceAll('~1', '/').replaceAll('~0', '~'));
}
