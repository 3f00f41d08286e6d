import type { Untracked, UntrackedListing } from '../../migrate/untracked.js';
import type { Format } from '../flags.js';
import { formatData, formatNames, OBJECT_COLUMNS, WIDE_COLUMNS } from './data.js';
import { age, table, type Column } from './table.js';

const COLUMNS: Column<Untracked>[] = [
  ...OBJECT_COLUMNS,
  { title: 'CREATED BY', text: ({ createdBy }) => createdBy },
  { title: 'AGE', text: ({ createdAt }) => age(createdAt) },
  ...WIDE_COLUMNS,
  { title: 'MARKED FOR', text: ({ markedFor }) => markedFor, optional: true },
  { title: 'ADOPT WITH', text: ({ managedBy }) => managedBy && `--from ${managedBy}`, optional: true },
];

export function formatUntracked(listing: UntrackedListing, format: Format): string {
  if (format === 'name') return formatNames(listing.untracked);
  return formatData(listing, format) ?? table(listing.untracked, COLUMNS, format === 'wide');
}
