import { isJsonObject, textAt, valueAt, type JsonObject } from '../../manifest/object.js';

/** An item of `status.conditions`, as any controller may write it. */
export interface StatusCondition {
  type?: string;
  status?: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastUpdateTime?: string;
  lastTransitionTime?: string;
  severity?: string;
}

/** The objects in the list under a path. A custom resource may have anything there. */
export const objectsAt = (object: unknown, ...path: string[]): JsonObject[] =>
  [valueAt(object, ...path)].flat().filter(isJsonObject);

/** When a condition was last written. NaN if it does not say, so that no comparison holds. */
export const timeOf = ({ lastUpdateTime, lastTransitionTime }: StatusCondition): number =>
  Date.parse(lastTransitionTime ?? lastUpdateTime ?? '');

/** The conditions under a path, one of each type. Of a type that is repeated, the newest counts, or else the last. */
export function conditionsIn(object: unknown, ...path: string[]): StatusCondition[] {
  const byType = new Map<string | undefined, StatusCondition>();
  for (const condition of objectsAt(object, ...path).map(parseCondition)) {
    const held = byType.get(condition.type) ?? {};
    const ahead =
      Number(held.observedGeneration) - Number(condition.observedGeneration) ||
      timeOf(held) - timeOf(condition);
    if (!(ahead > 0)) byType.set(condition.type, condition);
  }
  return [...byType.values()];
}

/** Some controllers write `true` for `"True"`, or `ready` for `Ready`. */
function parseCondition(item: JsonObject): StatusCondition {
  const word = (value: unknown): string | undefined =>
    typeof value === 'string' || typeof value === 'boolean'
      ? String(value).replace(
          /^(true|false|ready)$/i,
          (all) => all.charAt(0).toUpperCase() + all.slice(1).toLowerCase(),
        )
      : undefined;
  return { ...item, type: word(item.type), status: word(item.status), reason: textAt(item, 'reason') };
}

export const allConditions = (object: unknown): StatusCondition[] =>
  conditionsIn(object, 'status', 'conditions');

const isBlank = (value: unknown): boolean =>
  typeof value === 'object' ? Object.values(value ?? {}).every(isBlank) : !value;

/** Whether no controller has written to it. A CRD's defaults may have put empty fields there. */
export const hasNoStatus = (object: unknown): boolean => isBlank(valueAt(object, 'status'));

export const conditionOf = (object: unknown, type: string): StatusCondition | undefined =>
  allConditions(object).find((condition) => condition.type === type);

export function trueCondition(object: unknown, type: string): StatusCondition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === 'True' ? condition : undefined;
}

/** Whether a status or a condition was written for an earlier spec than the object has now. */
export const isOutdated = (object: unknown, observedGeneration: unknown): boolean =>
  Number(observedGeneration ?? Infinity) < Number(valueAt(object, 'metadata', 'generation') ?? -Infinity);

/** "Prefix: Reason: message", from whichever of them there are. */
export const withReason = (prefix: string, source: unknown): string =>
  [prefix, textAt(source, 'reason'), textAt(source, 'message')?.trim()].filter(Boolean).join(': ');

/** A controller's failure to create a pod, without the pod's name, which differs at every attempt. */
export const creationFailure = (source: unknown): string =>
  withReason('', source).replace(/(Error creating: )?pods "[^"]*" is forbidden: /, '');
