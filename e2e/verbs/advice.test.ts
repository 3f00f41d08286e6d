import { expect } from 'vitest';
import { settled, test } from '../safety/site.js';
import { admin, configMap, secret } from '../support/index.js';

test('a missing namespace is not answered with the advice to prune first', async ({ site }) => {
  await site.web.apply([configMap('a')]);
  const { changes } = await settled(site.web.apply([configMap('a', `${site.ns}-typo`)]));
  const { message } = changes.find(({ action }) => action === 'failed')!;
  expect(message).toContain(`kubectl create namespace ${site.ns}-typo`);
  expect(message).not.toContain('pruneFirst');
});

test('an export that creates a Secret again says that it is empty', async ({ site }) => {
  await site.web.apply([secret('login', site.ns, { stringData: { token: 'hunter2' } })]);
  const exported = await site.web.export();
  await admin.delete(secret('login', site.ns));
  const warnings: string[] = [];
  await site.web.apply(exported, {
    onEvent: (event) => event.type === 'warning' && warnings.push(event.message),
  });
  expect(warnings).toEqual([expect.stringContaining('login is created empty')]);
});
