import { shortNote } from '../../ledger/capacity.js';
import { InputError, messageOf } from '../../manifest/errors.js';
import { isJsonObject } from '../../manifest/object.js';
import type { InventoryEvent } from '../options.js';
import type { Change, FieldChange, Result } from '../result.js';
import { sidesOf, withSides, type Sides } from '../sides.js';

/** Replaces the values that the caller has called sensitive. */
export type Mask = (message: string) => string;

/** Validation quotes the value that it refuses, which may be a whole pod template. */
const MESSAGE_LENGTH = 1400;

/** It is masked first: a value that was cut in two would no longer be found. */
const redact = (mask: Mask, message: string): string => shortNote(mask(message), MESSAGE_LENGTH);

function redactValue(mask: Mask, value: unknown): unknown {
  if (typeof value === 'string') return mask(value);
  if (Array.isArray(value)) return value.map((item) => redactValue(mask, item));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, redactValue(mask, item)]));
}

function redactChange(mask: Mask, change: Change): Change {
  const { message, fields } = change;
  if (message === undefined && fields === undefined) return change;
  const redactField = ({ path, ...values }: FieldChange): FieldChange => ({
    path,
    ...(redactValue(mask, values) as typeof values),
  });
  return {
    ...change,
    ...(message !== undefined && { message: redact(mask, message) }),
    ...(fields && {
      fields: withSides(fields.map(redactField), redactValue(mask, sidesOf(fields)) as Sides | undefined),
    }),
  };
}

export function redactEvent(mask: Mask, event: InventoryEvent): InventoryEvent {
  if (event.type === 'plan')
    return { ...event, changes: event.changes.map((one) => redactChange(mask, one)) };
  if (event.type === 'change') return { ...event, change: redactChange(mask, event.change) };
  return { ...event, message: mask(event.message) };
}

export function redactResult(mask: Mask, result: Result): Result {
  const { changes, error } = result;
  return {
    ...result,
    changes: changes.map((change) => redactChange(mask, change)),
    ...(error !== undefined && { error: mask(error) }),
  };
}

/** An error that quotes a value is replaced, since its stack quotes it too. */
export function redactError(mask: Mask, error: unknown): unknown {
  const quotes = (text: string): boolean => mask(text) !== text;
  if (error instanceof InputError)
    return error.problems.some(quotes) ? new InputError(error.problems.map(mask)) : error;
  return quotes(messageOf(error)) ? new Error(mask(messageOf(error))) : error;
}
