import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { webApp, type WebApp } from '../../examples/webapp/webapp.js';
import type { Context } from '../../src/operator/index.js';

test('a render can be tested with no cluster, as the docs show', async () => {
  const owner = { metadata: { name: 'shop', namespace: 'test' }, spec: { image: 'app:2' } } as WebApp;
  const context = { seed: async () => Buffer.alloc(32) } as Context;
  const objects = await webApp('my-operator', 'http://backup').render(owner, context);
  expect(objects).toContainEqual(expect.objectContaining({ kind: 'Deployment' }));
});

test('the stateful example is under 80 lines, with its main program', () => {
  const read = (file) => readFileSync(new URL(`../../examples/webapp/${file}`, import.meta.url), 'utf8');
  expect((read('webapp.ts') + read('operator.ts')).split('\n').length).toBeLessThan(80);
});
