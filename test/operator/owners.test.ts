import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isInventoryName } from '../../src/ledger/format.js';
import { responseTo } from '../../src/operator/reconcile/owner/intent.js';
import { identifyOwner, inventoryName } from '../../src/operator/reconcile/owner/id.js';

test('any owner gets a valid inventory name, which no other UID gets', () => {
  const text = fc.string({ unit: 'grapheme', maxLength: 300, size: 'max' });
  const uids = fc.uniqueArray(fc.oneof(fc.uuid(), text), { minLength: 2, maxLength: 2 });
  fc.assert(
    fc.property(text, text, uids, (kind, name, uids) => {
      const [a, b] = uids.map((uid) => inventoryName({ apiVersion: 'v1', kind, name, uid }));
      expect([isInventoryName(a), a === b]).toEqual([true, false]);
    }),
    { seed: 1 },
  );
});

test('an owner that does not say what it is gets a clear error', () => {
  expect(() => identifyOwner({ metadata: { name: 'a', uid: '1' } })).toThrow('the owner has no apiVersion');
  expect(() => identifyOwner({ apiVersion: 'v1', kind: 'A', metadata: { name: 'a' } })).toThrow(
    'no metadata.uid',
  );
});

test.each([
  ['its spec', { spec: { size: 2 } }, 'restart'],
  ['a field of a kind with no spec', { data: {} }, 'restart'],
  ['its deletion', { metadata: { deletionTimestamp: 'now' } }, 'restart'],
  ['a label', { metadata: { labels: { a: 'b' } } }, 'step'],
  ['a lost finalizer', { metadata: { finalizers: [] } }, 'step'],
  ['a new finalizer', { metadata: { finalizers: ['a', 'b'] } }, 'none'],
  ['its status', { status: { ready: true }, metadata: { resourceVersion: '2' } }, 'none'],
])('a change to an owner: %s', (_, change, response) => {
  const before = { metadata: { name: 'a', resourceVersion: '1', finalizers: ['a'] }, spec: { size: 1 } };
  const after = { ...before, ...change, metadata: { ...before.metadata, ...change.metadata } };
  expect(responseTo(before, after)).toBe(response);
});
