import { oneLine, stdout, type Tone } from './terminal.js';

export interface Column<Row> {
  title: string;
  text: (row: Row) => string | undefined;
  /** Shown for a row with no text. `-` by default. */
  empty?: string;
  tone?: (row: Row) => Tone | undefined;
  /** Shown with `-o wide` only. */
  wide?: boolean;
  /** Left out when no row has anything in it. */
  optional?: boolean;
}

const GAP = 3;

export function table<Row>(rows: readonly Row[], columns: readonly Column<Row>[], wide: boolean): string {
  if (rows.length === 0) return '';
  const cells = columns
    .filter((column) => (wide || !column.wide) && (!column.optional || rows.some(column.text)))
    .map(({ title, text, tone, empty = '-' }, index, shown) => {
      const last = index === shown.length - 1;
      const texts = rows.map((row) => oneLine(text(row) || empty));
      const width = texts.reduce((widest, { length }) => Math.max(widest, length), title.length) + GAP;
      return [title, ...texts].map((cell, line) => {
        const row = rows[line - 1];
        return paint(cell, row && tone?.(row)) + (last ? '' : ' '.repeat(width - cell.length));
      });
    });
  const line = (index: number): string => `${cells.map((column) => column[index]).join('')}\n`;
  return Array.from({ length: rows.length + 1 }, (_, index) => line(index)).join('');
}

export const paint = (text: string, tone: Tone | undefined): string =>
  tone ? stdout.colors[tone](text) : text;

/** "2 created, 1 failed", in the order of `tones`. */
export function tally<Word extends string>(
  words: readonly Word[],
  tones: Record<Word, Tone | undefined>,
): string {
  return (Object.keys(tones) as Word[])
    .map((word) => ({ word, count: words.filter((each) => each === word).length }))
    .filter(({ count }) => count > 0)
    .map(({ word, count }) => paint(`${count} ${word}`, tones[word]))
    .join(', ');
}

/** Joins blocks of lines with an empty line between them. */
export const paragraphs = (...blocks: string[]): string => blocks.filter(Boolean).join('\n');

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

/** "90s", "5m", "3d". The time may come from a clock that is ahead of ours. */
export function age(time: string | undefined, now: number = Date.now()): string | undefined {
  const seconds = Math.max(0, (now - Date.parse(time ?? '')) / 1000);
  if (Number.isNaN(seconds)) return undefined;
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
