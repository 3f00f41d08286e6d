import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { configMap, ledgerOf, manifestFile, ownPlane, succeed, testProxy } from '../support/index.js';

const plane = await ownPlane();
const { admin } = plane;

const configMaps = (length: number, nameOf: (index: number) => string) =>
  manifestFile(Array.from({ length }, (_, index) => configMap(nameOf(index))));

test('10,000 members with 200-character names apply, list and delete', { timeout: 1_200_000 }, async () => {
  const namespace = await admin.namespace();
  const command = (verb: string, ...args: string[]) =>
    succeed(plane.inventory([verb, 'web', '-n', namespace, '-o', 'json', '--timeout', '15m', ...args]));
  const live = async () =>
    (await admin.listMetadata(configMap('any', namespace)))
      .map(({ metadata }) => metadata)
      .filter(({ name }) => name.length === 200);
  const lines = (objects) => objects.map(({ name, uid }) => `${name} ${uid}`).sort();

  await command(
    'apply',
    '-f',
    configMaps(10_000, (index) => `member-${index}-`.padEnd(200, 'long')),
  );
  const created = await live();
  expect(created).toHaveLength(10_000);

  const { json } = await command('list', '--check');
  expect(lines(json.entries)).toEqual(lines(created));

  await command('delete');
  expect(await live()).toHaveLength(0);
  expect(await admin.get(ledgerOf('web', namespace))).toBeUndefined();
});

test.each([
  // Hashes, since gzip cannot shrink them.
  [
    'names',
    10_000,
    (index) => createHash('shake256', { outputLength: 100 }).update(`${index}`).digest('hex'),
  ],
  // The names alone would fit many times over.
  ['UIDs', 60_000, (index) => `m${index}`],
])('a set whose %s cannot fit the ledger is refused before any write', async (_, count, nameOf) => {
  const namespace = await admin.namespace();
  const proxy = await testProxy(plane);

  const result = await proxy.inventory(['apply', 'web', '-n', namespace, '-f', configMaps(count, nameOf)]);

  expect(result.code).toBe(2);
  expect(result.stderr).toMatch(/ledger/);
  expect(proxy.writes()).toEqual([]);
});
