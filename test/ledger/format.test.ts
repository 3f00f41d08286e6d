import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assertFits, withShortNotes } from '../../src/ledger/capacity.js';
import { DamagedLedgerError, decode, encode } from '../../src/ledger/format.js';
import { isObjectName, keyOf } from '../../src/manifest/identity.js';

const id = { namespace: 'shop', name: 'web' };
const entry = (name, more = {}) => ({
  group: '',
  version: 'v1',
  kind: 'ConfigMap',
  plural: 'configmaps',
  namespace: 'shop',
  name,
  uid: randomUUID(),
  ...more,
});
const mapOf = (entries) => new Map(entries.map((one) => [keyOf(one), one]));
const many = (count, more) =>
  mapOf(Array.from({ length: count }, (_, index) => entry(`object-${index}`, more)));
const bytes = ({ data, binaryData }) =>
  Buffer.byteLength(Object.values(data).join('')) +
  Buffer.byteLength(binaryData?.['entries.gz'] ?? '', 'base64');

// Ledgers like these are stored in clusters. Add to this block, and never change it.
describe('format 1 opens whole', () => {
  const lines =
    '{"dependents":[{"group":"","kind":"Secret","name":"key","namespace":"shop","plural":"secrets","version":"v1"}],"fingerprint":"0123456789ab","group":"apps","held":"in use","kind":"Deployment","name":"api","namespace":"shop","plural":"deployments","uid":"u1","version":"v1"}\n' +
    '{"group":"batch","kind":"Job","name":"seed","namespace":"shop","once":true,"phase":"deleting","plural":"jobs","uid":"u2","version":"v1"}\n' +
    '{"error":"denied","group":"rbac.authorization.k8s.io","kind":"ClusterRole","name":"a:b_c","namespace":"","phase":"pending","plural":"clusterroles","version":"v1"}\n';
  const data = {
    format: '1',
    owner: '{"apiVersion":"v1","kind":"Namespace","name":"shop","uid":"u0"}',
    lock: '{"beat":3,"holder":"ci pid 7","id":"r2","since":"2026-12-25T10:00:00.000Z","ttlMs":30000}',
    lastRun: '{"at":"2026-12-25T09:00:00.000Z","id":"r1","message":"denied","ok":false,"verb":"apply"}',
  };

  test.each([
    ['as text', { data: { ...data, entries: lines } }],
    [
      'gzipped',
      {
        data,
        binaryData: {
          'entries.gz':
            'H4sIAAAAAAACA4WSS08DIRSF9/0VhnUzceqrzlZXLnVpjLkw10KHArlAk9r4372MViZtE3ecE849H4+96DGg69GlKLrXvViRz0F0QszFYFzPqxdUhIm1gw2yHnD3K2IAVZyofWAr2Exgix4Tka0tUjTesbdtxdfbXHwYt0IKZFxi87JdXF3f3N4t70Hy7kM3hFDCGm3pN+4iR6w8jxis322YuDJBMP8w9X+pMjqbMim3J4izegMSktK19snL2hcR+/OF3hWVKCOXa4g4dltMfPApz9rLCcjiHAgSeRrjzox1BzKSoBrISXsyn5A41AzL2BhfaR9sjgnp2Vuc3FIn39URtqiY5R8cUaqfMcRjTp9z9g0yP5ONPQIAAA==',
        },
      },
    ],
  ])('%s', (_, stored) => {
    const ledger = decode(id, stored);
    expect([...ledger.entries.keys()]).toEqual([
      'apps/Deployment/shop/api',
      'batch/Job/shop/seed',
      'rbac.authorization.k8s.io/ClusterRole//a:b_c',
    ]);
    expect(encode(ledger)).toEqual({ data: { ...data, entries: lines } });
  });
});

test('any names come back as they went in, and their order does not change the bytes', () => {
  const names = fc.uniqueArray(fc.string({ unit: 'binary' }).filter(isObjectName), { maxLength: 8 });
  fc.assert(
    fc.property(names, (list) => {
      const entries = list.map((name) => entry(name));
      const stored = encode({ entries: mapOf(entries) });
      expect(decode(id, stored).entries).toEqual(mapOf(entries));
      expect(encode({ entries: mapOf(entries.toReversed()) })).toEqual(stored);
    }),
    { seed: 1 },
  );
});

test.each([
  ['an empty name', JSON.stringify(entry(''))],
  ['a name that leaves the URL', JSON.stringify(entry('..'))],
  ['a plural with a slash', JSON.stringify(entry('a', { plural: 'pods/x' }))],
  ['no UID', JSON.stringify(entry('a', { uid: undefined }))],
  ['half a line', '{"group":'],
  ['a repeat', JSON.stringify(entry('good'))],
])('an entry with %s is damage, and the other lines can be salvaged', (_, line) => {
  const entries = `${JSON.stringify(entry('good'))}\n${line}\n`;
  expect(() => decode(id, { data: { format: '1', entries } })).toThrow(
    expect.objectContaining({
      message: expect.stringContaining('line 2'),
      salvage: expect.objectContaining({ entries: expect.objectContaining({ size: 1 }) }),
    }),
  );
});

test('missing entries are damage, not an empty inventory', () => {
  expect(() => decode(id, { data: { format: '1' } })).toThrow(DamagedLedgerError);
});

test('a later format is refused, and not offered for salvage', () => {
  const open = () => decode(id, { data: { format: '3', entries: '' } });
  expect(open).toThrow('upgrade kube-inventory');
  expect(open).not.toThrow(DamagedLedgerError);
});

test('20,000 entries fit, even if every one fails with its own long message', () => {
  const entries = many(20_000, { fingerprint: undefined });
  assertFits(entries);
  for (const one of entries.values())
    Object.assign(one, { fingerprint: randomUUID().slice(-12), error: randomUUID().repeat(30) });
  expect(bytes(encode({ entries: withShortNotes(entries, (note) => note) }))).toBeLessThan(1024 * 1024);
});

test('a set that fits only until it has its UIDs is refused', () => {
  expect(() => assertFits(many(40_000, { uid: undefined, phase: 'pending' }))).toThrow(
    'too many for one ledger',
  );
});

test('a full ledger is refused only new entries, so that it can still be deleted', () => {
  const stored = many(40_000);
  expect(() => assertFits(stored, stored)).not.toThrow();
  expect(() => assertFits(mapOf([...stored.values(), entry('one-more')]), stored)).toThrow('too many');
});
