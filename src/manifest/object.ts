export type JsonObject = Record<string, unknown>;

interface Typed {
  apiVersion?: string;
  kind?: string;
  metadata?: object;
}

// A class has no index signature, and a literal with more fields needs one.
/** What the verbs accept: a plain JSON object, a List of them, a client-node model, or a cdk8s `ApiObject`. */
export type ObjectInput = Typed | (Typed & JsonObject);

/** A Kubernetes object as plain JSON. An integer beyond 2^53 is a `bigint`. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    [field: string]: unknown;
  };
  [field: string]: unknown;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The text under a path of keys, or undefined if it is empty or anything else is there. */
export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** The value under a path of keys, or undefined where the path leaves the object. */
export function valueAt(root: unknown, ...path: string[]): unknown {
  return path.reduce(
    (value, key) => (isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined),
    root,
  );
}

/** The items of the list under a path of keys. None if anything else is there. */
export function itemsAt(root: unknown, ...path: string[]): unknown[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value : [];
}

/** A copy of a mapping without these keys, and without those that hold undefined. */
export function omit(object: unknown, keys: readonly string[]): JsonObject {
  const pairs = isJsonObject(object) ? Object.entries(object) : [];
  return Object.fromEntries(pairs.filter(([key, value]) => value !== undefined && !keys.includes(key)));
}
