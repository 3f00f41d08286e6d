import { randomUUID } from 'node:crypto';

// Node 20 can neither write nor read a raw number, so a bigint crosses as a string that no data can contain.

/** JSON.stringify that writes a bigint as its digits. */
export function toJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const tag = randomUUID();
    return JSON.stringify(
      value,
      (_, item: unknown) => (typeof item === 'bigint' ? `${tag}${item.toString()}` : item),
      indent,
    ).replace(new RegExp(`"${tag}(-?\\d+)"`, 'g'), '$1');
  }
}

/** JSON.parse that reads an integer beyond 2^53, of up to 20 digits, as a bigint. */
export function fromJson(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!mayHoldLongInteger(text)) return rounded;

  const tag = randomUUID();
  let inString = false;
  const tagged = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    return !inString && /^-?\d{1,20}$/.test(token) && !Number.isSafeInteger(Number(token))
      ? `"${tag}${token}"`
      : token;
  });
  return JSON.parse(tagged, (_, item: unknown) =>
    typeof item === 'string' && item.startsWith(tag) ? BigInt(item.slice(tag.length)) : item,
  );
}

/** Hashes often hold a long run of digits, and are told apart by the letter or quote before it. */
function mayHoldLongInteger(text: string): boolean {
  for (const { index } of text.matchAll(LONG_DIGITS)) {
    if (/(^|[\s:,[])-?$/.test(text.slice(Math.max(index - 2, 0), index))) return true;
  }
  return false;
}

// Spelled out, the engine skips ahead 16 characters at a time; with a quantifier it visits each.
const LONG_DIGITS = new RegExp(`${'\\d'.repeat(16)}+`, 'g');
