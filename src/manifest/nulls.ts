import { isJsonObject } from './object.js';

/**
 * The value without the keys that hold null, as `kubectl apply` sends it. A server-side apply would
 * read such a key as a zero: `memory: null` would be a limit of 0.
 */
export function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutNulls) as T;
  if (!isJsonObject(value)) return value;
  const kept = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(kept.map(([key, item]) => [key, withoutNulls(item)])) as T;
}
