export const count = (value: number) => value.toLocaleString('en-US');
export const duration = (seconds: number) => `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
export const megabytes = (bytes: number) => `${Math.round(bytes / 1e6)} MB`;
export const kilobytes = (bytes: number) => `${count(Math.round(bytes / 1e3))} kB`;

export function table(header: string[], rows: (string | number)[][]): string {
  const cells = [header, ...rows].map((row) => row.map(String));
  const widths = header.map((_, column) => Math.max(3, ...cells.map((row) => row[column].length)));
  cells.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return cells.map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at])).join(' | ')} |`).join('\n');
}
