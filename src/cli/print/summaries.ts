import type { Heading, Membership, Overview, Summary } from '../../inventory/listing/listing.js';
import { LEDGER_PREFIX, nameOf, type InventoryId, type LastRun } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import type { Format } from '../flags.js';
import { formatData, formatNames } from './data.js';
import { age, paint, paragraphs, table, type Column } from './table.js';
import { oneLine } from './terminal.js';

export const describeLock = ({ holder, since }: NonNullable<Heading['lock']>): string =>
  `${holder} for ${age(since) ?? '?'}`;

export const describeLastRun = ({ verb, ok, at, waiting }: LastRun): string =>
  `${verb} ${ok ? 'ok' : waiting ? 'waiting' : 'failed'} ${age(at) ?? '?'} ago`;

const COLUMNS: Column<Summary>[] = [
  { title: 'NAMESPACE', text: ({ namespace }) => namespace },
  { title: 'NAME', text: ({ name }) => name },
  { title: 'ENTRIES', text: ({ entryCount, error }) => (error ? '?' : String(entryCount)) },
  { title: 'REVISION', text: ({ revision }) => revision, optional: true },
  { title: 'OWNER', text: ({ owner }) => owner && describe(owner) },
  { title: 'LOCK', text: ({ lock }) => lock && describeLock(lock), tone: ({ lock }) => lock && 'yellow' },
  {
    title: 'LAST RUN',
    text: ({ lastRun }) => lastRun && describeLastRun(lastRun),
    tone: ({ lastRun }) => (lastRun?.waiting ? 'yellow' : lastRun?.ok === false ? 'red' : undefined),
  },
  { title: 'AGE', text: ({ createdAt }) => age(createdAt) },
  { title: 'MESSAGE', text: ({ lastRun }) => lastRun?.message, wide: true },
];

/** To kubectl, an inventory is its ledger. */
const ledgerNames = (ids: readonly InventoryId[]): string =>
  formatNames(ids.map(({ name }) => ({ apiVersion: 'v1', kind: 'ConfigMap', name: LEDGER_PREFIX + name })));

export function formatSummaries(found: Overview, format: Format): string {
  const { inventories } = found;
  if (format === 'name') return ledgerNames(inventories);
  const notes = inventories.flatMap(({ attention = [], ...id }) =>
    attention.map((reason) => `  ${paint(oneLine(nameOf(id)), 'red')}: ${oneLine(reason)}\n`),
  );
  const deprecations = inventories.flatMap(({ deprecated = [], ...id }) =>
    deprecated.map((warning) => `  ${paint(oneLine(nameOf(id)), 'yellow')}: ${oneLine(warning)}\n`),
  );
  const next = `  ${paint('Next:', 'cyan')} inventory list NAME -n NAMESPACE\n`;
  return (
    formatData(found, format) ??
    paragraphs(
      table(inventories, COLUMNS, format === 'wide'),
      deprecations.length > 0 ? `Deprecated API versions:\n${deprecations.join('')}` : '',
      notes.length > 0 ? `Needs attention:\n${notes.join('')}${next}` : '',
    )
  );
}

export function formatHolder(object: string, found: Membership, format: Format): string {
  if (format === 'name') return ledgerNames(found.holders ?? (found.inventory ? [found.inventory] : []));
  const patched = found.patchedBy ? `, and is patched by ${found.patchedBy.map(nameOf).join(', ')}` : '';
  return formatData(found, format) ?? `${oneLine(`${object} ${membershipOf(found)}${patched}`)}\n`;
}

function membershipOf({ inventory, exists, via, holders = [] }: Membership): string {
  if (!inventory) return exists === false ? 'was not found' : 'is in no inventory';
  const holder =
    holders.length > 1
      ? `the inventories ${holders.map(nameOf).join(', ')}`
      : `the inventory ${nameOf(inventory)}`;
  if (exists === false) return `was not found, but ${holder} lists it`;
  return via ? `belongs to ${describe(via)}, which is in ${holder}` : `is in ${holder}`;
}
