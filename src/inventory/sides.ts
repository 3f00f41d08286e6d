import type { JsonObject } from '../manifest/object.js';
import type { FieldChange } from './result.js';

/** An object before and after an apply, as far as it may be shown. A new one has no `before`. */
export interface Sides {
  before: JsonObject | undefined;
  after: JsonObject;
}

// A unified diff needs the unchanged lines too. They are kept beside the result, whose JSON is a contract.
const sides = new WeakMap<readonly FieldChange[], Sides>();

/** The two documents that `fieldChanges` compared to get this array. */
export const sidesOf = (fields: readonly FieldChange[]): Sides | undefined => sides.get(fields);

export function withSides(fields: FieldChange[], shown: Sides | undefined): FieldChange[] {
  if (shown) sides.set(fields, shown);
  return fields;
}
