import { expect, test } from 'vitest';
import { checkMeaning } from '../../src/operator/reconcile/owner/settings.js';

test.each([
  ['retian', 'retain'],
  ['Retain', 'retain'],
  ['retained', 'retain'],
  ['prun', 'prune'],
  ['max_prune', 'maxPrune'],
  ['ownerReference', 'ownerReferences'],
  ['serviceAccount', 'serviceAccountName'],
  ['suspended', 'suspend'],
])('the setting %s is refused as a typo of %s', (key, meant) => {
  expect(() => checkMeaning({ [key]: true })).toThrow(`did you mean ${meant}?`);
});

test('a key that is like no setting, or stands beside the one that it is like, is only unknown', () => {
  const settings = { size: 1, wants: [], image: 'a', replicas: 2, interval: '5m', intervalMs: 1 };
  expect(checkMeaning(settings)).toEqual(['size', 'wants', 'image', 'replicas', 'interval']);
});

test('a typo inside adoptLegacy is refused, and so is "false" as a string', () => {
  expect(() => checkMeaning({ adoptLegacy: { kinds: [], fieldManager: [] } })).toThrow('fieldManagers?');
  expect(() => checkMeaning({ prune: 'false' })).toThrow('must be true or false');
});
