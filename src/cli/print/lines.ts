import { diffArrays } from 'diff';

export interface Line {
  sign: '+' | '-' | ' ';
  text: string;
}

const CONTEXT = 2;
// The search is quadratic in this. Past it, the texts are shown as removed and added whole.
const MAX_EDITS = 2000;

/** The lines that differ, with a few around them. "..." stands for the rest. */
export function diffLines(before: string[], after: string[]): Line[] {
  const lines = diffArrays(before, after, { maxEditLength: MAX_EDITS })?.flatMap(
    ({ added, removed, value }) => signed(added ? '+' : removed ? '-' : ' ', value),
  ) ?? [...signed('-', before), ...signed('+', after)];
  const near = lines.map((_, at) =>
    lines.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some(({ sign }) => sign !== ' '),
  );
  return lines.flatMap((line, at) =>
    near[at] ? [line] : near[at - 1] === false ? [] : signed(' ', ['...']),
  );
}

const signed = (sign: Line['sign'], texts: readonly string[]): Line[] =>
  texts.map((text) => ({ sign, text }));
