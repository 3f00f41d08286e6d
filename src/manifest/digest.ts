import { createHash } from 'node:crypto';
import stableStringify from 'fast-json-stable-stringify';

/** A hash of a manifest that does not depend on the order of its keys. */
export function digest(manifest: unknown): string {
  return createHash('sha256').update(stableText(manifest)).digest('hex').slice(0, 32);
}

function stableText(value: unknown): string {
  try {
    return stableStringify(value);
  } catch {
    // The library throws on a bigint. The wrapper keeps one apart from a string of the same digits.
    const wrapped = JSON.stringify(value, (_, item: unknown) =>
      typeof item === 'bigint' ? { '\0bigint': item.toString() } : item,
    );
    return stableStringify(JSON.parse(wrapped));
  }
}
