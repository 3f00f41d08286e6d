import { HOOK_ANNOTATIONS } from './annotations.js';
import { valueAt, type JsonObject } from './object.js';

/** A hook replaces its predecessor of the same name, so one that has only a `generateName` is named by that. */
export function withHookName(object: JsonObject): JsonObject {
  const prefix = valueAt(object, 'metadata', 'generateName');
  if (typeof prefix !== 'string' || valueAt(object, 'metadata', 'name')) return object;
  if (!HOOK_ANNOTATIONS.some((key) => valueAt(object, 'metadata', 'annotations', key))) return object;
  const { generateName, ...metadata } = object.metadata as JsonObject;
  return { ...object, metadata: { ...metadata, name: prefix.replace(/-+$/, '') } };
}
