import type { Action, Change, Result, Skipped } from '../../inventory/result.js';
import { nameOf } from '../../ledger/format.js';
import type { Format } from '../flags.js';
import { formatData, formatNames, OBJECT_COLUMNS, WIDE_COLUMNS } from './data.js';
import { lossOf } from './data-loss.js';
import { paragraphs, table, tally, type Column } from './table.js';
import { oneLine, type Tone } from './terminal.js';

type Row = Change | (Skipped & { action: 'skipped' });

export const ACTION_TONES: Record<Action | 'skipped', Tone | undefined> = {
  created: 'green',
  updated: 'cyan',
  adopted: 'green',
  recorded: 'green',
  deleted: 'red',
  unchanged: undefined,
  released: 'yellow',
  held: 'yellow',
  waiting: 'yellow',
  skipped: 'yellow',
  failed: 'red',
};

const COLUMNS: Column<Row>[] = [
  ...OBJECT_COLUMNS,
  { title: 'ACTION', text: ({ action }) => action, tone: ({ action }) => ACTION_TONES[action] },
  { title: 'HOOK', text: (row) => ('hook' in row ? row.hook : undefined), optional: true },
  { title: 'WAVE', text: (row) => ('wave' in row ? String(row.wave) : undefined), optional: true },
  {
    title: 'AFTER',
    text: (row) => ('dependsOn' in row ? row.dependsOn?.join(', ') : undefined),
    optional: true,
  },
  ...WIDE_COLUMNS,
  { title: 'REASON', text: ({ reason }) => reason, optional: true },
  { title: 'MESSAGE', text: ({ message }) => message, optional: true },
];

const PLAN_COLUMNS: Column<Row>[] = COLUMNS.toSpliced(OBJECT_COLUMNS.length + 1, 0, {
  title: 'WARNING',
  text: (row) => (row.action === 'skipped' ? undefined : lossOf(row)),
  tone: () => 'red',
  optional: true,
});

const rowsOf = ({ changes, skipped = [] }: Result): Row[] => [
  ...changes,
  ...skipped.map((object) => ({ ...object, action: 'skipped' as const })),
];

export function formatResult(result: Result, format: Format): string {
  if (format === 'name') return formatNames(result.changes.filter(({ action }) => action !== 'failed'));
  const wide = format === 'wide';
  const rows = rowsOf(result).filter(({ action }) => wide || action !== 'unchanged');
  return (
    formatData(result, format) ??
    paragraphs(
      table(rows, result.dryRun ? PLAN_COLUMNS : COLUMNS, wide),
      retirementOf(result),
      summaryOf(result),
    )
  );
}

/** What `--interactive` asks about. */
export function formatPlan(plan: Result, retires: boolean): string {
  const rows = rowsOf(plan).filter(({ action }) => action !== 'unchanged');
  const counts = tally(
    rowsOf(plan).map(({ action }) => action),
    ACTION_TONES,
  );
  return paragraphs(
    table(rows, PLAN_COLUMNS, false),
    retires ? stepsOf('Then the old tool is retired:', plan.retirement?.steps ?? []) : '',
    `The plan for ${nameOf(plan.inventory)}: ${counts || 'no objects'}\n`,
  );
}

/** The result of `wait`, in which a ready member has the action `unchanged`. */
export function formatReadiness(result: Result, format: Format): string {
  if ((format !== 'table' && format !== 'wide') || result.changes.length === 0)
    return formatResult(result, format);
  const unready = result.changes.filter(({ action }) => action === 'failed');
  const counts = `${result.changes.length - unready.length} of ${result.changes.length} ready`;
  return paragraphs(table(unready, COLUMNS, format === 'wide'), `${nameOf(result.inventory)}: ${counts}\n`);
}

function retirementOf({ retirement }: Result): string {
  if (!retirement || retirement.steps.length === 0) return '';
  const title = retirement.done
    ? 'The old tool is retired. This was done:'
    : 'The old tool can still change or delete these objects. Retire it with --retire, or by hand:';
  return stepsOf(title, retirement.steps);
}

const stepsOf = (title: string, steps: readonly string[]): string =>
  `${title}\n${steps.map((step) => `  ${oneLine(step)}\n`).join('')}`;

/** The closing line. There is none where an error or a notice says all. */
export function summaryOf(result: Result): string {
  const actions = rowsOf(result).map(({ action }) => action);
  if (actions.length === 0 && (result.error || result.notice)) return '';
  const note = result.dryRun ? ' (dry run: nothing was written)' : '';
  return `${nameOf(result.inventory)}: ${tally(actions, ACTION_TONES) || 'no objects'}${note}\n`;
}
