import { Linter } from 'eslint';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript-eslint';
import { expect, test } from 'vitest';
import { scratch } from '../../e2e/support/process.js';
import { noImportCycle } from '../../scripts/no-import-cycle.js';

test.each([
  ["import { a } from '../a.js';", 1],
  ["import type { A } from '../a.js';", 1],
  ["export type { A } from '../a.js';", 1],
  ["type A = import('../a.js').A;", 1],
  ["await import('../a.js');", 1],
  ["import 'node:fs';", 0],
])('the linter follows `%s` two files away', (last, cycles) => {
  const cwd = scratch({ 'a.ts': "import './b.js';", 'b.ts': "export * from './in/c.js';", 'in/c.ts': last });
  expect(cyclesFrom(cwd, 'a.ts')).toEqual(
    Array(cycles).fill('This import closes a cycle: a.ts → b.ts → in/c.ts → a.ts.'),
  );
});

test.each([
  ["import '../plan/b.js';", ['This import closes a cycle: plan → observe → plan.']],
  ["import './c.js';", []],
])('the linter follows `%s` between folders whose files form no cycle', (last, cycles) => {
  const cwd = scratch({
    'plan/a.ts': "import '../observe/c.js';",
    'plan/b.ts': '',
    'observe/c.ts': '',
    'observe/d.ts': last,
  });
  expect(cyclesFrom(cwd, 'plan/a.ts')).toEqual(cycles);
});

function cyclesFrom(cwd: string, name: string) {
  const config = {
    files: ['**/*.ts'],
    languageOptions: { parser: ts.parser },
    plugins: { local: { rules: { cycle: noImportCycle } } },
    rules: { 'local/cycle': 'error' },
  };
  const file = join(cwd, name);
  return new Linter({ cwd }).verify(readFileSync(file, 'utf8'), config, file).map(({ message }) => message);
}
