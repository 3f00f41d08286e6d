import { diffChars } from 'diff';

const plain = (name: string): string => name.toLowerCase().replace(/[-_ ]/g, '');

/** A letter or two apart, or a long name without its end, as `serviceAccount` is. */
function isNear(given: string, known: string): boolean {
  if (given.length >= 8 && known.startsWith(given)) return true;
  if (given.startsWith(known) && given.length - known.length <= 2) return true;
  const parts = diffChars(given, known);
  const letters = (side: 'added' | 'removed'): number =>
    parts.reduce((sum, part) => sum + (part[side] ? part.count : 0), 0);
  return Math.max(letters('added'), letters('removed')) <= (known.length >= 9 ? 2 : 1);
}

/** The keys that are not known. `meant` is a known one that is missing, and that the key looks like a typo of. */
export function unknownKeys(given: object, known: readonly string[]): { key: string; meant?: string }[] {
  return Object.keys(given)
    .filter((key) => !known.includes(key))
    .map((key) => ({
      key,
      meant: known.find((name) => !(name in given) && isNear(plain(key), plain(name))),
    }));
}
