const origins = new WeakMap<object, string>();

/** `file:line` of an object that `parseManifests` returned. */
export function originOf(object: object): string | undefined {
  return origins.get(object);
}

export function setOrigin(object: object, origin: string): void {
  origins.set(object, origin);
}

/** Names a line of the input, counted from 1. */
export type Locate = (line: number) => string;

/** A value that should be an object, and where it came from. */
export interface Located {
  value: unknown;
  origin: string;
}
