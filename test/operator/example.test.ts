import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

test('the stateful example is under 80 lines, with its main program', () => {
  const read = (file) => readFileSync(new URL(`../../examples/webapp/${file}`, import.meta.url), 'utf8');
  expect((read('webapp.ts') + read('operator.ts')).split('\n').length).toBeLessThan(80);
});
