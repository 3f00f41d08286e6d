import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../../e2e/support/process.js';

const DECLARATION =
  /^export (?:(?:abstract|async|declare) )*(?:class|const|enum|function\*?|interface|let|type) (\w+)/gm;

test('no exported name is declared in two files', () => {
  const homes = new Map<string, Set<string>>();
  const files = readdirSync(join(root, 'src'), { recursive: true, encoding: 'utf8' });
  for (const file of files.filter((name) => name.endsWith('.ts'))) {
    for (const [, name] of readFileSync(join(root, 'src', file), 'utf8').matchAll(DECLARATION)) {
      homes.set(name, (homes.get(name) ?? new Set<string>()).add(file));
    }
  }
  expect(homes.get('connect')).toEqual(new Set([join('cluster', 'connect.ts')]));
  const repeated = [...homes].filter(([, { size }]) => size > 1);
  expect(repeated.map(([name, files]) => `${name}: ${[...files].join(', ')}`)).toEqual([]);
});
