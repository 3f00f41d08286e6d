import { Command } from 'commander';
import { expect, test } from 'vitest';
import { normalizeArguments } from '../../src/cli/arguments.js';
import { count, duration } from '../../src/cli/flags.js';

const program = new Command().option('-n, --namespace <name>');
program.command('delete').option('-o, --output <format>').option('--dry-run');

test.each([
  ['-o json --dry-run delete web', 'delete -o json --dry-run web'],
  ['-n=shop delete web -o=json', 'delete -n shop web -o json'],
  ['-n delete list', 'list -n delete'],
  ['--namespace=shop delete web', 'delete --namespace=shop web'],
  ['web delete', 'web delete'],
  ['--help', '--help'],
])('the command is the first word that is no flag or value: %s', (typed, read) => {
  expect(normalizeArguments(typed.split(' '), program).join(' ')).toBe(read);
});

test.each([
  ['-v delete web', 'delete -v web'],
  ['-v 6 delete web', 'delete -v web'],
  ['delete web -v=6', 'delete web -v'],
  ['delete -v9 web', 'delete -v web'],
  ['delete web --v=8', 'delete web -v'],
  ['delete web --v 0', 'delete web'],
  ['delete -n -v 6', 'delete -n -v 6'],
])("-v may come with kubectl's level: %s", (typed, read) => {
  expect(normalizeArguments(typed.split(' '), program).join(' ')).toBe(read);
});

test('a time is read in the units that kubectl takes', () => {
  expect(['250ms', '30s', '1.5m', '1h30m'].map(duration)).toEqual([250, 30_000, 90_000, 5_400_000]);
});

test.each(['30', '', '0s', '-5s', '5 minutes', '5mx', '1,5s'])('"%s" is refused as a time', (text) => {
  expect(() => duration(text)).toThrow('with its unit');
});

test.each(['0', '-1', '1.5', '1e3', 'many', ''])('"%s" is refused as a count', (text) => {
  expect(() => count(text)).toThrow('whole number');
});
