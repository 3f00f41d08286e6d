export interface Line {
  sign: '+' | '-' | ' ';
  text: string;
}

const CONTEXT = 2;
// Past this many pairs of lines, a changed stretch is shown as removed and added whole.
const MAX_PAIRS = 4_000_000;

/** The lines that differ, with a few around them. "..." stands for the rest. */
export function diffLines(before: readonly string[], after: readonly string[]): Line[] {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const lines = [
    ...signed(' ', before.slice(0, head)),
    ...align(before.slice(head, before.length - tail), after.slice(head, after.length - tail)),
    ...signed(' ', before.slice(before.length - tail)),
  ];
  const near = lines.map((_, at) =>
    lines.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some(({ sign }) => sign !== ' '),
  );
  return lines.flatMap((line, at) =>
    near[at] ? [line] : near[at - 1] === false ? [] : signed(' ', ['...']),
  );
}

const signed = (sign: Line['sign'], texts: readonly string[]): Line[] =>
  texts.map((text) => ({ sign, text }));

/** By their longest common subsequence. */
function align(before: readonly string[], after: readonly string[]): Line[] {
  const lines: Line[] = [];
  let [i, j] = [0, 0];
  if (before.length * after.length <= MAX_PAIRS) {
    const width = after.length + 1;
    const lengths = new Uint16Array((before.length + 1) * width);
    const common = (x: number, y: number): number => lengths[x * width + y] ?? 0;
    for (let x = before.length - 1; x >= 0; x--) {
      for (let y = after.length - 1; y >= 0; y--) {
        lengths[x * width + y] =
          before[x] === after[y] ? common(x + 1, y + 1) + 1 : Math.max(common(x + 1, y), common(x, y + 1));
      }
    }
    while (i < before.length && j < after.length) {
      const sign = before[i] === after[j] ? ' ' : common(i + 1, j) >= common(i, j + 1) ? '-' : '+';
      lines.push({ sign, text: (sign === '+' ? after[j] : before[i]) ?? '' });
      if (sign !== '+') i++;
      if (sign !== '-') j++;
    }
  }
  return [...lines, ...signed('-', before.slice(i)), ...signed('+', after.slice(j))];
}
