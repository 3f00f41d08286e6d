// Usage: tsx e2e/releases/statuses.ts FILE. Each line is { label, object }, with Argo CD's word for its health.
import { existsSync, readFileSync } from 'node:fs';
import { healthOf } from '../../src/index.js';

const TARGETS = [
  { label: 'Degraded', health: 'ready', atMost: 20 },
  { label: 'Healthy', health: 'ready', atLeast: 94 },
  { label: 'Progressing', health: 'failed', atMost: 5 },
  { label: 'Progressing', health: 'ready' },
];

const file = process.argv[2] ?? '';
if (existsSync(file)) {
  const rows = readFileSync(file, 'utf8')
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line))
    .filter(({ object }) => object.status && !object.metadata?.deletionTimestamp);
  console.log('statuses');
  for (const { label, health, atMost = 100, atLeast = 0 } of TARGETS) {
    const labelled = rows.filter((row) => row.label === label);
    const count = labelled.filter(({ object }) => healthOf(object).health === health).length;
    const percent = (100 * count) / labelled.length;
    const isMet = percent >= atLeast && percent <= atMost;
    const verdict = isMet ? '' : `: FAILED, it must be ${atLeast}% to ${atMost}%`;
    console.log(`  ${count} of ${labelled.length} ${label} are ${health} (${percent.toFixed(1)}%)${verdict}`);
    if (!isMet) process.exitCode = 1;
  }
} else console.log(`statuses: not measured, since there is no ${file}`);
