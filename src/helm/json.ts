/** JSON for helm, which reads every number in values as a float, so a `bigint` may be rounded here. */
export function jsonWithBigints(value: unknown): string {
  return JSON.stringify(value, (_, item: unknown) => (typeof item === 'bigint' ? Number(item) : item));
}
