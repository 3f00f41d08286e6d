import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { root, run, succeed } from '../../e2e/support/process.js';

test('the public types are those of the reviewed snapshot, which `npm run api` refreshes', async () => {
  const { stdout } = await succeed(run(process.execPath, ['scripts/public-types.js'], { cwd: root }));
  expect(stdout).toBe(readFileSync(new URL('public-types.d.ts', import.meta.url), 'utf8'));
});
