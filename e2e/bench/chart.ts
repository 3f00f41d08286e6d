import { duration } from './format.js';

interface Group {
  title: string;
  /** Ours first. NaN for a contender that sat the step out. */
  bars: { name: string; seconds: number }[];
}

const [width, margin, barStart, barRoom, rowHeight] = [720, 20, 120, 520, 22];

/** Horizontal bars on one scale, on a background of their own so that they read in any theme. */
export function chart(groups: Group[]): string {
  const ran = ({ bars }: Group) => bars.filter(({ seconds }) => Number.isFinite(seconds));
  const longest = Math.max(...groups.flatMap(ran).map(({ seconds }) => seconds));
  const shapes: string[] = [];
  const text = (x: number, y: number, content: string, attributes = '') =>
    shapes.push(`<text x="${x}" y="${y}" ${attributes}>${content}</text>`);

  let y = 0;
  for (const group of groups) {
    text(margin, (y += rowHeight + 12), group.title, 'font-weight="600" font-size="14"');
    for (const [index, { name, seconds }] of ran(group).entries()) {
      y += rowHeight;
      const length = Math.max(1, Math.round((seconds / longest) * barRoom));
      const fill = index === 0 ? '#0969da' : name === 'floor' ? '#d0d7de' : '#8c959f';
      text(barStart - 8, y, name, 'text-anchor="end"');
      shapes.push(`<rect x="${barStart}" y="${y - 13}" width="${length}" height="16" fill="${fill}"/>`);
      text(barStart + length + 6, y, duration(seconds), index === 0 ? 'font-weight="600"' : '');
    }
  }
  const caption = 'Whole-process time; shorter is better. The floor is the bare requests.';
  text(margin, (y += rowHeight + 12), caption, 'fill="#59636e"');

  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${y + margin}" viewBox="0 0 ${width} ${y + margin}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<title>Time for each step, by tool</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
${shapes.join('\n')}
</svg>
`;
}
