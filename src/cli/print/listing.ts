import type { EntryStatus, Listing, State } from '../../inventory/listing/listing.js';
import { groupBy } from '../../kube/read-many.js';
import { nameOf } from '../../ledger/format.js';
import { describe } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import type { Format } from '../flags.js';
import { formatData, formatNames, OBJECT_COLUMNS, WIDE_COLUMNS } from './data.js';
import { describeLastRun, describeLock } from './summaries.js';
import { age, paint, paragraphs, table, tally, type Column } from './table.js';
import { oneLine, type Tone } from './terminal.js';

const STATE_TONES: Record<State, Tone | undefined> = {
  present: 'green',
  completed: 'green',
  drifted: 'yellow',
  missing: 'red',
  replaced: 'red',
  moved: 'yellow',
  terminating: 'yellow',
  pending: 'yellow',
  unknown: undefined,
};

const LOCK_ADVICE = 'Wait for that run. If it was killed, the next run takes the lock over';

const HEALTH_TONES = { ready: 'green', waiting: 'yellow', failed: 'red' } as const;

const COLUMNS: Column<EntryStatus>[] = [
  ...OBJECT_COLUMNS,
  { title: 'STATE', text: ({ state }) => state, tone: ({ state }) => STATE_TONES[state] },
  {
    title: 'READY',
    text: ({ health }) => health,
    tone: ({ health }) => health && HEALTH_TONES[health],
    optional: true,
  },
  { title: 'WAVE', text: ({ wave }) => wave?.toString(), optional: true, empty: '0' },
  { title: 'HOOK', text: ({ hook }) => hook, optional: true },
  { title: 'ROLE', text: ({ role }) => role, optional: true },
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
      deprecationsIn(listing.entries),
      holdersNote(listing),
      ownerNote(listing),
      footerOf(listing),
    );
  return formatData(data, format) ?? paragraphs(...listings.filter(({ exists }) => exists).map(forPeople));
}

/** Why each entry is not well. Those with the same next step share a paragraph. */
function notesOn(entries: readonly EntryStatus[]): string[] {
  const byStep = new Map<string, string>();
  for (const entry of entries) {
    const { next = '', hook } = entry;
    const why = whyOf(entry);
    if (!why && !next) continue;
    const subject = describe(entry) + (hook ? ` (${hook} hook)` : '');
    const note = `${paint(oneLine(subject), 'bold')}: ${oneLine(why || entry.state)}\n`;
    byStep.set(next, (byStep.get(next) ?? '') + note);
  }
  return [...byStep].map(([next, notes]) => notes + nextLine(next));
}

/** The state's message and the health's, without saying a thing twice. */
function whyOf({ state, message = '', healthMessage, health, createdAt }: EntryStatus): string {
  const isOursAndLive = createdAt !== undefined && state !== 'replaced' && state !== 'moved';
  // A failed wait has left the health's message in the last error.
  if (!healthMessage || !isOursAndLive || message.includes(healthMessage)) return message;
  return [message, `${health === 'failed' ? 'failed' : 'not ready'}: ${healthMessage}`]
    .filter(Boolean)
    .join('; ');
}

function deprecationsIn(entries: readonly EntryStatus[]): string {
  const groups = groupBy(
    entries.filter(({ deprecated }) => deprecated),
    ({ deprecated = '' }) => deprecated,
  );
  const lines = groups.map((group) => `${listSome(group.map(describe), 3)}: ${group[0].deprecated ?? ''}`);
  return lines.map((line) => `${paint('Deprecated:', 'yellow')} ${oneLine(line)}\n`).join('');
}

const nextLine = (next: string): string => next && `  ${paint('Next:', 'cyan')} ${oneLine(next)}\n`;

/** The objects that have the same holders, as a chart's CRDs do, share a line. */
function holdersNote({ entries }: Listing): string {
  const byHolders = new Map<string, string[]>();
  for (const entry of entries.filter(({ holders }) => holders)) {
    const names = entry.holders?.map(nameOf).join(', ') ?? '';
    byHolders.set(names, [...(byHolders.get(names) ?? []), describe(entry)]);
  }
  return [...byHolders]
    .map(([names, objects]) => `${oneLine(`${listSome(objects, 3)}: held by ${names}`)}\n`)
    .join('');
}

const ownerNote = ({ ownerProblem }: Listing): string =>
  ownerProblem ? `${oneLine(ownerProblem.message)}\n${nextLine(ownerProblem.next)}` : '';

function footerOf({ inventory, entries, owner, lock, lastRun }: Listing): string {
  const states = entries.map(({ state }) => state);
  const unready = entries.filter(
    ({ state, health = 'ready' }) => state === 'present' && health !== 'ready',
  ).length;
  const counts = (tally(states, STATE_TONES) || 'no entries') + (unready > 0 ? `; ${unready} not ready` : '');
  // The run's message mostly repeats the errors of its entries, which the notes have given.
  const cause = entries.some(({ error }) => error) && !lastRun?.waiting ? undefined : lastRun?.message;
  const facts = [
    owner && `Owner: ${describe(owner)}`,
    lock && `Locked by: ${describeLock(lock)}. ${LOCK_ADVICE}`,
    lastRun && `Last run: ${describeLastRun(lastRun)}${cause ? `: ${cause}` : ''}`,
  ];
  const lines = facts.flatMap((fact) => (fact ? [`${oneLine(fact)}\n`] : []));
  return `${oneLine(nameOf(inventory))}: ${counts}\n${lines.join('')}`;
}
