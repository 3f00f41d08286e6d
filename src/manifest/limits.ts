import { InputError } from './errors.js';

export const MAX_INPUT_BYTES = 64 * 1024 * 1024;
/** Levels of mappings and sequences. The deepest real manifests, CRD schemas, have about 40. */
export const MAX_DEPTH = 200;
/** Values that the aliases of one input may stand for, and values in one object. */
export const MAX_VALUES = 1_000_000;

/** Values in one input. Real manifests have one for about every 30 bytes, so they reach the size limit first. */
const MAX_INPUT_VALUES = 4_000_000;

/** Lines and escapes in one YAML text. */
export const MAX_LINES = 5_000_000;

export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

/** Five times what a ledger holds. */
const MAX_OBJECTS = 100_000;

export function checkObjectCount(count: number, origin: string): void {
  if (count > MAX_OBJECTS) throw new InputError(`${origin}: more than ${MAX_OBJECTS} objects in one input`);
}

/** Counts the values of one input while it is read, so that a refusal comes before they fill the memory. */
export class ValueCounter {
  private inInput: number = 0;
  private inObject: number = 0;

  /** At the start of a document, or of an item of a List. */
  nextObject(): void {
    this.inInput++;
    this.inObject = 0;
  }

  /** Gives the cause if this passes a limit. */
  add(values: number = 1): string | undefined {
    this.inInput += values;
    this.inObject += values;
    if (this.inObject > MAX_VALUES) return `more than ${MAX_VALUES} values in one object`;
    return this.exhausted ? `more than ${MAX_INPUT_VALUES} values in one input` : undefined;
  }

  copy(): ValueCounter {
    return Object.assign(new ValueCounter(), this);
  }

  get exhausted(): boolean {
    return this.inInput > MAX_INPUT_VALUES;
  }
}
