import { InputError } from './errors.js';

export const MAX_INPUT_BYTES = 64 * 1024 * 1024;
/** Levels of mappings and sequences. The deepest real manifests, CRD schemas, have about 40. */
export const MAX_DEPTH = 200;
/** Values that the aliases of one input may stand for, and values in one object. */
export const MAX_VALUES = 1_000_000;

export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

/** Five times what a ledger holds. */
const MAX_OBJECTS = 100_000;

export function checkObjectCount(count: number, origin: string): void {
  if (count > MAX_OBJECTS) throw new InputError(`${origin}: more than ${MAX_OBJECTS} objects in one input`);
}
