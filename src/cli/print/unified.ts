import { structuredPatch, type StructuredPatchHunk } from 'diff';
import type { Sides } from '../../inventory/sides.js';
import { dumpYaml } from './data.js';
import { printable, printableLines } from './terminal.js';

const CONTEXT = 3;
// The search is quadratic in this. Past it, the documents are shown as removed and added whole.
const MAX_EDITS = 2000;
// js-yaml puts a text with a tab on one quoted line, so while it dumps, a private character stands in.
const TAB = '\ue000';

/** The hunks of a unified diff between two documents as YAML, line by line, and safe for a terminal. */
export function unifiedDiff({ before, after }: Sides): string[] {
  const [old, next] = [before ? yamlLines(before) : [], yamlLines(after)];
  const text = (lines: string[]): string => lines.map((line) => `${line}\n`).join('');
  const options = { context: CONTEXT, maxEditLength: MAX_EDITS };
  const hunks = structuredPatch('', '', text(old), text(next), '', '', options)?.hunks ?? [
    {
      ...{ oldStart: 1, oldLines: old.length, newStart: 1, newLines: next.length },
      lines: [...old.map((line) => `-${line}`), ...next.map((line) => `+${line}`)],
    },
  ];
  return hunks.flatMap((hunk) => [headerOf(hunk, old, next), ...hunk.lines]);
}

/** A tab is common in a script or a configuration file, and can do no harm inside a line. */
export function yamlLines(document: object): string[] {
  const replacer = (_: string, value: unknown): unknown =>
    typeof value === 'string' && value.includes('\n') ? printableLines(value.replaceAll('\t', TAB)) : value;
  // With its name first, a list item says what it is before it says what has changed.
  const sortKeys = (a: string, b: string): number =>
    Number(b === 'name') - Number(a === 'name') || (a < b ? -1 : 1);
  const lines = dumpYaml(document, { replacer, sortKeys }).slice(0, -1).split('\n');
  return lines.map((line) => printable(line).replaceAll(TAB, '\t'));
}

function headerOf(hunk: StructuredPatchHunk, old: string[], next: string[]): string {
  const range = (start: number, length: number): string => `${length === 0 ? start - 1 : start},${length}`;
  const lead = hunk.lines.findIndex((line) => !line.startsWith(' '));
  const removes = hunk.lines[lead]?.startsWith('-');
  const path = removes ? pathTo(old, hunk.oldStart - 1 + lead) : pathTo(next, hunk.newStart - 1 + lead);
  const ranges = `-${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)}`;
  return `@@ ${ranges} @@${path && ` ${path}`}`;
}

/** The keys that enclose a line, as in `spec.containers[api].env`. It stands where git puts a function's name. */
function pathTo(lines: readonly string[], index: number): string {
  let depth = lines[index]?.search(/\S/) ?? 0;
  let path = '';
  for (let at = index - 1; at >= 0 && depth > 0; at--) {
    const [, indent, dash = '', key, value] = /^( *)(- )?([^\s:]+):(?: (.*))?$/.exec(lines[at] ?? '') ?? [];
    if (indent === undefined || indent.length >= depth) continue;
    if (indent.length + dash.length < depth) path = `.${key ?? ''}${path}`;
    if (dash) path = `[${key === 'name' ? (value ?? '') : ''}]${path}`;
    depth = indent.length;
  }
  return path.replace(/^\./, '');
}
