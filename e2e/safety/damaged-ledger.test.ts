import { expect } from 'vitest';
import { InputError } from '../../src/index.js';
import { admin, configMap, ledgerOf, secret } from '../support/index.js';
import { outcomes, test, unfinished } from './site.js';

const editFirst = (fields: object) => (lines: string) => ({
  data: { entries: lines.replace(/.*/, (line) => JSON.stringify({ ...JSON.parse(line), ...fields })) },
});

const damages = {
  'an empty name': editFirst({ name: '' }),
  'a name that leaves its collection': editFirst({ name: '..' }),
  'a name with a slash': editFirst({ name: 'a/../b' }),
  'a namespace with a slash': editFirst({ namespace: 'a/b' }),
  'an entry with no UID': editFirst({ uid: undefined }),
  'a line cut short': (lines: string) => ({ data: { entries: lines.slice(0, -20) } }),
  'no entries key': () => ({ data: { entries: null } }),
  'entries that are not gzip': () => ({ data: { entries: null }, binaryData: { 'entries.gz': 'AAAA' } }),
  'no format': () => ({ data: { format: null } }),
  'a lock that is not JSON': () => ({ data: { lock: '{' } }),
  'a later format': () => ({ data: { format: '3' } }),
};

test.for(Object.keys(damages))('a ledger with %s is refused untouched', async (damage, { site }) => {
  const { web, proxy } = site;
  await web.apply([secret('a'), secret('b')]);
  const ledger = ledgerOf('web', site.ns);
  await admin.patch(ledger, damages[damage]((await admin.get(ledger)).data.entries));
  proxy.reset();

  const verbs = [
    () => web.delete(),
    () => web.apply([secret('c')]),
    () => web.record([], { prune: true, allowEmpty: true }),
  ];
  for (const verb of verbs) {
    const error = await verb().catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toContain(`${site.ns}/web`);
  }
  expect(proxy.writes()).toEqual([]);
});

test('adopt rebuilds a damaged ledger, but leaves one of a later format alone', async ({ site }) => {
  const members = [secret('a'), secret('b')];
  const ledger = ledgerOf('web', site.ns);
  await site.web.apply(members);
  await admin.patch(ledger, { data: { format: '3', entries: 'something new' } });
  expect((await site.command(['adopt', 'web'], members)).code).toBe(2);

  await admin.patch(ledger, { data: { format: '1' } });
  expect((await site.command(['adopt', 'web'], members)).code).toBe(0);
  expect(outcomes(await site.web.delete())).toEqual({ a: 'deleted', b: 'deleted' });
});

test('a ledger that a later release rewrites during a run is not overwritten', async ({ site }) => {
  const upgrade = () => admin.patch(ledgerOf('web', site.ns), { data: { format: '3' } });
  site.proxy.rule({ match: { method: 'PATCH' }, nth: 1, before: upgrade });
  await unfinished(site.web.apply([secret('a')]));
  expect((await admin.get(ledgerOf('web', site.ns))).data.format).toBe('3');
});

test("an entry edited to name a stranger's object does not delete it", async ({ site }) => {
  await site.web.apply([secret('a')]);
  await admin.create(secret('theirs', site.ns));
  const ledger = ledgerOf('web', site.ns);
  await admin.patch(ledger, editFirst({ name: 'theirs' })((await admin.get(ledger)).data.entries));
  expect(outcomes(await site.web.delete())).toEqual({ theirs: 'released replaced' });
});

test("someone's ConfigMap under a ledger's name is neither overwritten nor deleted", async ({ site }) => {
  await admin.create(configMap('inventory.web', site.ns));
  await expect(site.web.apply([secret('a')])).rejects.toThrow('not a ledger');
  await expect(site.web.delete()).rejects.toThrow('not a ledger');
  expect(site.proxy.writes()).toEqual([]);
});
