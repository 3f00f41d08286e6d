// kubectl reads YAML with go-yaml v2, whose scalars are neither YAML 1.1's nor 1.2's.
import { FAILSAFE_SCHEMA, Type } from 'js-yaml';

const TAG = 'tag:yaml.org,2002:';
export const FLOAT_TAG = `${TAG}float`;
export const MERGE_TAG = `${TAG}merge`;

const spellings = (...words: string[]): string[] =>
  words.flatMap((word) => [word, word.toUpperCase(), word.replace(/[a-z]/, (first) => first.toUpperCase())]);
const NULLS = new Set(spellings('', '~', 'null'));
const TRUE = new Set(spellings('y', 'yes', 'true', 'on'));
const BOOLEANS = new Set([...TRUE, ...spellings('n', 'no', 'false', 'off')]);
const NOT_FINITE = new Map([
  ...spellings('.inf', '+.inf').map((word) => [word, Infinity] as const),
  ...spellings('-.inf').map((word) => [word, -Infinity] as const),
  ...['.nan', '.NaN', '.NAN'].map((word) => [word, NaN] as const),
]);

/** Most scalars are words, and one comparison rules them out. */
const mayBeNumber = (text: string): boolean => text.charCodeAt(0) <= 0x39;

function readInteger(text: string): number | bigint | undefined {
  if (!mayBeNumber(text)) return undefined;
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  const [, sign, digits] =
    /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d{0,19})$/i.exec(
      text.replaceAll('_', '').replace(/^0b([-+])/, '$10b'),
    ) ?? [];
  if (digits === undefined) return undefined;
  const value = BigInt(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
  if (value < -(2n ** 63n) || value >= 2n ** (sign ? 63n : 64n)) return undefined;
  return value >= 2n ** 63n || Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function readFloat(text: string): number | undefined {
  if (!mayBeNumber(text)) return undefined;
  const digits = text.replace(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '');
  if (!/^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i.test(digits)) return NOT_FINITE.get(text);
  // Adding zero turns -0 into 0.
  return Number.isFinite(Number(digits)) ? Number(digits) + 0 : undefined;
}

export const isNumberToKubectl = (text: string): boolean =>
  (readInteger(text) ?? readFloat(text)) !== undefined;

/** A float used as a key becomes text as Go prints a float32. */
export function floatKey(value: number): string {
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? '.nan' : single > 0 ? '.inf' : '-.inf';
  let precision = 1;
  while (Math.fround(Number(single.toPrecision(precision))) !== single) precision++;
  const shortest = Number(single.toPrecision(precision));
  const size = Math.abs(shortest);
  return size === 0 || (size >= 1e-4 && size < 1e6)
    ? String(shortest)
    : shortest.toExponential().replace(/(?<=e[-+])\d$/, '0$&');
}

/** js-yaml passes null for a node that has a tag and no text. */
function scalar(name: string, read: (text: string) => unknown): Type {
  const construct = (text: string | null): unknown => read(text ?? '');
  return new Type(TAG + name, {
    kind: 'scalar',
    resolve: (text: string | null) => construct(text) !== undefined,
    construct,
  });
}

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', (text) => (text.length <= 4 && NULLS.has(text) ? null : undefined)),
    scalar('bool', (text) => (text.length <= 5 && BOOLEANS.has(text) ? TRUE.has(text) : undefined)),
    scalar('int', readInteger),
    scalar('float', readFloat),
    scalar('merge', (text) => (text === '<<' ? text : undefined)),
  ],
  explicit: [
    scalar('binary', (text) =>
      /^[\sA-Za-z\d+/=]*$/.test(text) ? Buffer.from(text, 'base64').toString() : undefined,
    ),
    // Any other tag is ignored.
    ...(['scalar', 'sequence', 'mapping'] as const).map(
      (kind) => new Type('', { kind, multi: true, construct: (value: unknown) => value ?? '' }),
    ),
  ],
});
