import { sidesOf } from '../../inventory/sides.js';
import type { Action, Change, Result, Skipped } from '../../inventory/result.js';
import { describe } from '../../manifest/identity.js';
import type { Format } from '../flags.js';
import { formatData, formatNames } from './data.js';
import { lossOf } from './data-loss.js';
import { ACTION_TONES, summaryOf } from './result.js';
import { paint, paragraphs } from './table.js';
import { oneLine, printable, type Tone } from './terminal.js';
import { unifiedDiff } from './unified.js';

const DIFFERENT: readonly Action[] = ['created', 'updated', 'adopted', 'deleted'];
const SIGN_TONES: Record<string, Tone> = { '+': 'green', '-': 'red', '@': 'cyan' };

export const differences = ({ changes }: Result): Change[] =>
  changes.filter(({ action }) => DIFFERENT.includes(action));

export function formatDiff(result: Result, format: Format): string {
  if (format === 'name') return formatNames(differences(result));
  const shown = result.changes.filter(({ action }) => format === 'wide' || action !== 'unchanged');
  const skipped = (result.skipped ?? []).map((object) => titleOf(object, 'skipped')).join('');
  return formatData(result, format) ?? paragraphs(...shown.map(formatChange), skipped, summaryOf(result));
}

function titleOf(object: Change | Skipped, action: Action | 'skipped'): string {
  const { reason, message, hook, wave, dependsOn }: Partial<Omit<Change, 'reason'>> & { reason?: string } =
    object;
  const notes = [
    reason,
    'action' in object && lossOf(object),
    hook && `${hook} hook`,
    wave && `wave ${wave}`,
    dependsOn?.length && `after ${dependsOn.join(', ')}`,
  ];
  const details = notes.filter(Boolean).join('; ');
  const why = `${details && ` (${oneLine(details)})`}${message ? `: ${oneLine(message)}` : ''}`;
  return `${paint(printable(describe(object)), 'bold')} ${paint(action, ACTION_TONES[action])}${why}\n`;
}

function formatChange(change: Change): string {
  const { action, kind, namespace, name, fields } = change;
  const sides = fields && sidesOf(fields);
  if (!sides) return titleOf(change, action);
  const file = printable([namespace, kind, name].filter(Boolean).join('/'));
  const lines = [
    paint(`--- ${sides.before ? `live/${file}` : '/dev/null'}`, 'bold'),
    paint(`+++ applied/${file}`, 'bold'),
    ...unifiedDiff(sides).map((line) => paint(line, SIGN_TONES[line.charAt(0)])),
  ];
  return `${titleOf(change, action)}${lines.join('\n')}\n`;
}
