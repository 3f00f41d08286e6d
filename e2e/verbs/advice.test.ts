import { expect } from 'vitest';
import { settled, test } from '../safety/site.js';
import { admin, configMap, ledgerOf, secret } from '../support/index.js';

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

const backup = configMap('backup', '', { metadata: { annotations: { 'helm.sh/hook': 'pre-delete' } } });

test('a ledger that is rebuilt by adoption has its delete hooks again', async ({ site }) => {
  await site.web.apply([configMap('a'), backup]);
  await admin.delete(ledgerOf('web', site.ns));
  await site.web.adopt([configMap('a')]);
  expect((await site.web.delete()).changes[0]).toMatchObject({ name: 'backup', hook: 'pre-delete' });
  expect(await admin.list('v1', 'Secret', site.ns)).toEqual([]);
});

test("a stranger with a delete hook's name gets advice that a delete can follow", async ({ site }) => {
  await site.web.apply([configMap('a'), backup]);
  await admin.create(configMap('backup', site.ns));
  await expect(site.web.delete()).rejects.toThrow(/a delete hook needs its name.*hooks: false/);
});
