import { isJsonObject, textAt, valueAt, type JsonObject } from '../../manifest/object.js';

/** An item of `status.conditions`, as any controller may write it. */
export interface StatusCondition {
  type?: string;
  status?: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastUpdateTime?: string;
}

/** The objects in the list under a path. A custom resource may have anything there. */
export const objectsAt = (object: unknown, ...path: string[]): JsonObject[] =>
  [valueAt(object, ...path)].flat().filter(isJsonObject);

export const allConditions = (object: unknown): StatusCondition[] =>
  objectsAt(object, 'status', 'conditions');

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
