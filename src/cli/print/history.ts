import type { PastRun } from '../../ledger/format.js';
import type { Format } from '../flags.js';
import { formatData } from './data.js';
import { table, type Column } from './table.js';

const COLUMNS: Column<PastRun>[] = [
  { title: 'AT', text: ({ at }) => at.replace(/\.\d+Z$/, 'Z') },
  { title: 'VERB', text: ({ verb }) => verb },
  { title: 'RESULT', text: ({ ok }) => (ok ? 'ok' : 'not ok'), tone: ({ ok }) => (ok ? 'green' : 'red') },
  { title: 'USER', text: ({ user }) => user },
  { title: 'REVISION', text: ({ revision }) => revision, optional: true },
  {
    title: 'CHANGES',
    text: ({ counts }) =>
      Object.entries(counts)
        .map(([action, count]) => `${count} ${action}`)
        .join(', '),
  },
];

export const formatHistory = (history: readonly PastRun[], format: Format): string =>
  formatData({ history }, format) ?? table(history, COLUMNS, false);
