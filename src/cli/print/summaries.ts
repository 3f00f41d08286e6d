import type { Heading, Summary } from '../../inventory/listing/listing.js';
import { LEDGER_PREFIX, nameOf, type InventoryId, type LastRun } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import type { Format } from '../flags.js';
import { formatData, formatNames } from './data.js';
import { age, paint, paragraphs, table, type Column } from './table.js';
import { oneLine } from './terminal.js';

export const describeLock = ({ holder, since }: NonNullable<Heading['lock']>): string =>
  `${holder} for ${age(since) ?? '?'}`;

export const describeLastRun = ({ verb, ok, at }: LastRun): string =>
  `${verb} ${ok ? 'ok' : 'failed'} ${age(at) ?? '?'} ago`;

const COLUMNS: Column<Summary>[] = [
  { title: 'NAMESPACE', text: ({ namespace }) => namespace },
  { title: 'NAME', text: ({ name }) => name },
  { title: 'ENTRIES', text: ({ entryCount, error }) => (error ? '?' : String(entryCount)) },
  { title: 'OWNER', text: ({ owner }) => owner && describe(owner) },
  { title: 'LOCK', text: ({ lock }) => lock && describeLock(lock), tone: ({ lock }) => lock && 'yellow' },
  {
    title: 'LAST RUN',
    text: ({ lastRun }) => lastRun && describeLastRun(lastRun),
    tone: ({ lastRun }) => (lastRun?.ok === false ? 'red' : undefined),
  },
  { title: 'AGE', text: ({ createdAt }) => age(createdAt) },
  { title: 'MESSAGE', text: ({ lastRun }) => lastRun?.message, wide: true },
];

/** To kubectl, an inventory is its ledger. */
const ledgerNames = (ids: readonly InventoryId[]): string =>
  formatNames(ids.map(({ name }) => ({ apiVersion: 'v1', kind: 'ConfigMap', name: LEDGER_PREFIX + name })));

export function formatSummaries(found: { inventories: Summary[] }, format: Format): string {
  const { inventories } = found;
  if (format === 'name') return ledgerNames(inventories);
  const faults = inventories.map((summary) =>
    summary.error ? `${paint(oneLine(nameOf(summary)), 'red')}: ${oneLine(summary.error)}\n` : '',
  );
  return (
    formatData(found, format) ?? paragraphs(table(inventories, COLUMNS, format === 'wide'), faults.join(''))
  );
}

export function formatHolder(
  object: string,
  found: { inventory: InventoryId | null },
  format: Format,
): string {
  const { inventory } = found;
  if (format === 'name') return ledgerNames(inventory ? [inventory] : []);
  const sentence = `${object} is in ${inventory ? `the inventory ${nameOf(inventory)}` : 'no inventory'}`;
  return formatData(found, format) ?? `${oneLine(sentence)}\n`;
}
