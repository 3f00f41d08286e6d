import { createHash } from 'node:crypto';

const DIGITS = '0123456789';
const ALPHANUMERIC = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ${DIGITS}`;
const CLASSES = new Map([
  ['\\d', DIGITS],
  ['\\a', ALPHANUMERIC],
  ['\\w', `${ALPHANUMERIC}_`],
  ['\\A', '!"#$%&\'()*+,-./:;<=>?@[\\]^_`{|}~'],
]);
const MAX_REPEAT = 255;
const MAX_EXPRESSION = 256;

/**
 * Expands each `[a-z0-9]{8}` of an OpenShift expression, or returns undefined if one is malformed.
 * The same seed, name and expression always give the same text. A change here changes running passwords.
 */
export function expandExpression(expression: string, name: string, seed: Buffer): string | undefined {
  if (expression === '' || expression.length > MAX_EXPRESSION) return undefined;
  const pieces = expression.split(/(\[[^\]]*\]\{\w*\})/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const [, ranges = '', count] = /^\[(.*)\]\{(\d+)\}$/.exec(piece) ?? [];
    const [alphabet, length] = [alphabetOf(ranges), Number(count)];
    if (!alphabet || !(length >= 1 && length <= MAX_REPEAT)) return undefined;
    const bytes = createHash('shake256', { outputLength: length * 4 })
      .update(seed)
      .update(JSON.stringify([name, expression, index]))
      .digest();
    return Array.from({ length }, (_, at) => alphabet[bytes.readUInt32BE(at * 4) % alphabet.length]).join('');
  });
  return pieces.includes(undefined) ? undefined : pieces.join('');
}

function alphabetOf(ranges: string): string | undefined {
  const parts = (ranges.match(/\\.|\w-\w|./g) ?? []).map((range) => {
    if (range.startsWith('\\')) return CLASSES.get(range);
    const [first, last] = [range.charCodeAt(0), range.charCodeAt(range.length - 1)];
    if (first > last || last > 0x7e) return undefined;
    return String.fromCharCode(...Array.from({ length: last - first + 1 }, (_, step) => first + step));
  });
  return parts.includes(undefined) ? undefined : [...new Set(parts.join(''))].join('');
}
