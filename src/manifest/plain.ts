import { InputError } from './errors.js';
import { MAX_DEPTH, TOO_DEEP, type ValueCounter } from './limits.js';
import type { JsonObject } from './object.js';

/** The static side of a client-node model class. */
interface ModelClass {
  attributeTypeMap?: { name: string; baseName: string }[];
}

/**
 * A deep copy that holds only JSON values, with the fields of model instances under their names on the wire.
 *
 * @throws InputError with the cause alone.
 */
export function toPlain(root: JsonObject, counter: ValueCounter): JsonObject {
  const path: (string | number)[] = [];
  counter.nextObject();

  function child(key: string | number, value: unknown): unknown {
    if (path.push(key) > MAX_DEPTH) throw new InputError(`contains itself or ${TOO_DEEP}`);
    const cause = counter.add();
    if (cause) throw new InputError(cause);
    const result = copy(value);
    path.pop();
    return result;
  }

  function copy(value: unknown): unknown {
    if (typeof value === 'string' || typeof value === 'boolean' || typeof value === 'bigint') return value;
    if (value === null || value === undefined) return null;
    if (Number.isFinite(value)) return value;
    if (Array.isArray(value)) return Array.from(value, (item, index) => child(index, item));
    if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
    // JSON.stringify would turn a Map, a Promise or NaN into {} or null without a word.
    const type = Object.prototype.toString.call(value);
    if (type === '[object Object]') return copyFields(value as JsonObject);
    throw new InputError(`${path.join('.')} holds a value that JSON cannot: ${type.slice(8, -1)}`);
  }

  function copyFields(object: JsonObject): JsonObject {
    const model = (Object.getPrototypeOf(object) as { constructor?: ModelClass } | null)?.constructor;
    const result: JsonObject = {};
    for (const key of Object.keys(object)) {
      if (object[key] === undefined) continue;
      const name = model?.attributeTypeMap?.find((field) => field.name === key)?.baseName ?? key;
      const value = child(name, object[key]);
      if (name !== '__proto__') result[name] = value;
      else
        Object.defineProperty(result, name, { value, enumerable: true, writable: true, configurable: true });
    }
    return result;
  }

  return copyFields(root);
}
