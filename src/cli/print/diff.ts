import type { Action, Change, FieldChange, Result } from '../../inventory/result.js';
import { describe } from '../../manifest/identity.js';
import type { Format } from '../flags.js';
import { formatData, formatNames, toYaml } from './data.js';
import { diffLines, type Line } from './lines.js';
import { ACTION_TONES, summaryOf } from './result.js';
import { paint, paragraphs } from './table.js';
import { oneLine, printable } from './terminal.js';

const DIFFERENT: readonly Action[] = ['created', 'updated', 'adopted', 'deleted'];
const SIGN_TONES = { '+': 'green', '-': 'red', ' ': 'dim' } as const;

export const differences = ({ changes }: Result): Change[] =>
  changes.filter(({ action }) => DIFFERENT.includes(action));

export function formatDiff(result: Result, format: Format): string {
  if (format === 'name') return formatNames(differences(result));
  const shown = result.changes.filter(({ action }) => format === 'wide' || action !== 'unchanged');
  return formatData(result, format) ?? paragraphs(...shown.map(formatChange), summaryOf(result));
}

function formatChange(change: Change): string {
  const { action, reason, message, fields = [] } = change;
  const why = `${reason ? ` (${reason})` : ''}${message ? `: ${oneLine(message)}` : ''}`;
  const title = `${paint(printable(describe(change)), 'bold')} ${paint(action, ACTION_TONES[action])}${why}\n`;
  return title + fields.map(formatField).join('');
}

function formatField(field: FieldChange): string {
  const lines = linesOf(field).map(
    // A tab is common in a script or a configuration file, and can do no harm inside a line.
    ({ sign, text }) =>
      `  ${paint(`${sign} ${text.split('\t').map(printable).join('\t')}`, SIGN_TONES[sign])}\n`,
  );
  return (field.path && `  ${printable(field.path)}\n`) + lines.join('');
}

function linesOf({ before, after }: FieldChange): Line[] {
  if (typeof before === 'string' && typeof after === 'string' && (before + after).includes('\n')) {
    return diffLines(before.split('\n'), after.split('\n'));
  }
  const asYaml = (value: unknown): string[] =>
    value === undefined ? [] : toYaml(value, { sortKeys: true }).slice(0, -1).split('\n');
  const [old, next] = [asYaml(before), asYaml(after)];
  // Two masked values of a Secret look alike.
  if (old.length === 1 && old[0] === next[0] && next.length === 1)
    return [...diffLines(old, []), ...diffLines([], next)];
  return diffLines(old, next);
}
