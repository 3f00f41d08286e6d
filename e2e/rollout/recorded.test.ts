// Where a rollout or a deletion lacks a fact, it reads a record, or takes the side that loses nothing and says so.
import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { InputError } from '../../src/index.js';
import { inventoryVia, outcomes, unfinished } from '../safety/site.js';
import {
  admin,
  configMap,
  customKind,
  ledgerOf,
  plane,
  secret,
  serviceAccount,
  type Json,
} from '../support/index.js';
import { created, liveOf, noted, settings, task, test } from './app.js';

const FAILS = { 'failed-when': '/data/key=broken', 'ready-when': '/data/key=fine' };

test.for([
  [
    'a wave that never gets ready',
    (key: string) => [settings('wave-0', key, FAILS), settings('later', key, { wave: 1 })],
  ],
  [
    'a failed post hook',
    (key: string) => [settings('a', key), settings('post', key, { hook: 'post-upgrade', ...FAILS })],
  ],
] as const)(
  "mending only a hook's SQL behind %s starts a new rollout",
  async ([, rest], { site, kubelet }) => {
    const app = (key: string, sql: string) => [
      settings('sql', sql, { hook: 'pre-upgrade', 'hook-weight': -1 }),
      task('migrate', '1', { hook: 'pre-upgrade' }),
      ...rest(key),
    ];
    await site.web.apply(app('fine', 'first'));
    await unfinished(site.web.apply(app('broken', 'typo')));
    expect(outcomes(await site.web.diff(app('broken', 'mended')))).toMatchObject({
      sql: 'updated',
      migrate: 'created',
    });
    await unfinished(site.web.apply(app('broken', 'mended')));
    expect((await liveOf(settings('sql'), site.ns)).data.key).toBe('mended');
    expect(kubelet.order()).toEqual(['migrate', 'migrate']);
  },
);

test('an apply after a delete whose last hook failed is an install', async ({ site }) => {
  const hooks = ['pre-install', 'pre-upgrade'].map((hook) => settings(hook, '1', { hook }));
  const app = [settings('a'), ...hooks, settings('last', 'broken', { hook: 'post-delete', ...FAILS })];
  await site.web.apply(app);
  await unfinished(site.web.delete());
  const { changes } = await site.web.apply(app);
  expect(changes.flatMap(({ hook }) => hook ?? [])).toEqual(['pre-install']);
});

test.for([
  ['a test', [task('check', '1', { 'helm.sh/hook': 'test' })]],
  ['a hook', [task('migrate', '1', { hook: 'pre-upgrade' })]],
  [
    'Lists of nothing',
    [{ apiVersion: 'v1', kind: 'List', items: [{ apiVersion: 'v1', kind: 'List', items: [] }] }],
  ],
] as const)('an input of only %s is refused as empty', async ([, objects], { site }) => {
  await site.web.apply([settings('a')]);
  site.proxy.reset();
  await expect(site.web.apply(objects)).rejects.toThrow(/allowEmpty/);
  expect(site.proxy.writes()).toEqual([]);
});

test('deleting a copy of a ledger runs no hook in the original, and deletes nothing there', async ({
  site,
}) => {
  const [data, dropDb] = [settings('data'), settings('drop-db', '1', { hook: 'pre-delete' })];
  await site.web.apply([data, dropDb]);
  const elsewhere = await admin.namespace();
  for (const original of [
    ledgerOf('web', site.ns),
    secret('inventory.web', site.ns),
    configMap('data', site.ns),
  ]) {
    const { metadata, ...rest } = await admin.get(original);
    const { name, labels, annotations } = metadata;
    await admin.create({ ...rest, metadata: { name, labels, annotations, namespace: elsewhere } });
  }
  const warnings: string[] = [];
  const onEvent = (event: Json) => event.type === 'warning' && warnings.push(event.message);
  await inventoryVia(plane, elsewhere).delete({ onEvent });
  expect(await liveOf(dropDb, site.ns)).toBeUndefined();
  expect(await liveOf(data, site.ns)).toBeDefined();
  expect(warnings).toContainEqual(expect.stringMatching(/hooks are skipped.*is a copy/));
});

test('a sensitive value that a condition quotes reaches no event, result or ledger', async ({ site }) => {
  const { crd, instance } = customKind();
  await admin.create(crd);
  const widget = noted(instance('db'), {
    'ready-when': 'condition=Ready',
    'failed-when': 'condition=Stalled',
  });
  const say = async (type: string, status: string) => {
    const conditions = [{ type, status, message: 'the password hunter-two is refused' }];
    await admin.patch(await created(widget, site.ns), { status: { conditions } }, 'status');
  };
  const events: Json[] = [];
  const onEvent = (event: Json) => {
    events.push(event);
    if (event.type === 'waiting' && event.message.includes('is refused')) void say('Stalled', 'True');
  };
  const running = unfinished(site.web.apply([widget], { wait: true, sensitive: ['hunter-two'], onEvent }));
  await say('Ready', 'False');
  const result = await running;
  const ledgers = site.proxy.writes().filter(({ path }) => path.includes('/configmaps'));
  for (const output of [events, result, ledgers.map(({ body }) => body)]) {
    expect(JSON.stringify(output)).toContain('is refused');
    expect(JSON.stringify(output)).not.toContain('hunter-two');
  }
});

test('under unchanged inputs, a member that was released is named as skipped', async ({ site }) => {
  const app = [settings('a'), settings('b')];
  await site.web.apply(app, { inputs: 'v1' });
  await site.web.release(['configmap/b']);
  const { skipped } = await site.web.apply(app, { inputs: 'v1' });
  expect(skipped).toMatchObject([{ name: 'b', message: expect.stringContaining('change the inputs') }]);
});

test('hooks whose progress would not fit the ledger are refused before the first write', async ({ site }) => {
  const accounts = (length: number) =>
    Array.from({ length }, () => serviceAccount(randomBytes(125).toString('hex')));
  const hooks = accounts(300).map((account) => noted(account, { hook: 'pre-upgrade,pre-delete' }));
  const error = await site.web.apply([...accounts(4200), ...hooks]).catch((thrown) => thrown);
  expect([error instanceof InputError, site.proxy.writes()]).toEqual([true, []]);
  // The entries alone would fit: the names of the hooks take 150 KiB more.
  const [, needed, room] = /need (\d+) KiB with the record of their hooks, and it holds (\d+)/.exec(
    error.message,
  )!;
  expect(Number(needed) - 150).toBeLessThan(Number(room));
});
