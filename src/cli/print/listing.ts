import type { EntryStatus, Listing, State } from '../../inventory/listing/listing.js';
import { nameOf } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import type { Format } from '../flags.js';
import { formatData, formatNames, OBJECT_COLUMNS, WIDE_COLUMNS } from './data.js';
import { describeLastRun, describeLock } from './summaries.js';
import { age, paint, paragraphs, table, tally, type Column } from './table.js';
import { oneLine, type Tone } from './terminal.js';

const STATE_TONES: Record<State, Tone | undefined> = {
  present: 'green',
  drifted: 'yellow',
  missing: 'red',
  replaced: 'red',
  moved: 'yellow',
  terminating: 'yellow',
  pending: 'yellow',
  unknown: undefined,
};

const COLUMNS: Column<EntryStatus>[] = [
  ...OBJECT_COLUMNS,
  { title: 'STATE', text: ({ state }) => state, tone: ({ state }) => STATE_TONES[state] },
  { title: 'AGE', text: ({ createdAt }) => age(createdAt), optional: true },
  ...WIDE_COLUMNS,
  { title: 'PHASE', text: ({ phase }) => phase, optional: true },
];

/** `data` is what JSON and YAML show. */
export function formatListings(listings: readonly Listing[], data: object, format: Format): string {
  if (format === 'name') return formatNames(listings.flatMap(({ entries }) => entries));
  const forPeople = (listing: Listing): string =>
    paragraphs(
      table(listing.entries, COLUMNS, format === 'wide'),
      ...notesOn(listing.entries),
      footerOf(listing),
    );
  return formatData(data, format) ?? paragraphs(...listings.filter(({ exists }) => exists).map(forPeople));
}

/** Why each entry is not well. Those with the same next step share a paragraph. */
function notesOn(entries: readonly EntryStatus[]): string[] {
  const byStep = new Map<string, string>();
  for (const entry of entries) {
    const { message, next = '', state } = entry;
    if (!message && !next) continue;
    const note = `${paint(oneLine(describe(entry)), 'bold')}: ${oneLine(message ?? state)}\n`;
    byStep.set(next, (byStep.get(next) ?? '') + note);
  }
  return [...byStep].map(
    ([next, notes]) => notes + (next && `  ${paint('Next:', 'cyan')} ${oneLine(next)}\n`),
  );
}

function footerOf({ inventory, entries, owner, lock, lastRun }: Listing): string {
  const states = entries.map(({ state }) => state);
  // The run's message mostly repeats the errors of its entries, which the notes have given.
  const cause = entries.some(({ error }) => error) ? undefined : lastRun?.message;
  const facts = [
    owner && `Owner: ${describe(owner)}`,
    lock && `Locked by: ${describeLock(lock)}`,
    lastRun && `Last run: ${describeLastRun(lastRun)}${cause ? `: ${cause}` : ''}`,
  ];
  const lines = facts.flatMap((fact) => (fact ? [`${oneLine(fact)}\n`] : []));
  return `${oneLine(nameOf(inventory))}: ${tally(states, STATE_TONES) || 'no entries'}\n${lines.join('')}`;
}
