import { describe, expect, test } from 'vitest';
import { fieldChanges } from '../../src/inventory/merge/field-changes.js';
import { fingerprintOf } from '../../src/inventory/member/fingerprint.js';
import { withLiveValues } from '../../src/inventory/member/ignore-fields.js';
import { spell } from '../../src/inventory/member/spelling.js';
import { configMap, kind } from './situation.js';

const ignoring = (pointers) => ({ 'kube-inventory.dev/ignore-fields': pointers });

describe('an ignored field', () => {
  const print = (fieldsV1, pointers) =>
    fingerprintOf({
      annotations: ignoring(pointers),
      managedFields: [{ manager: 'kube-inventory', operation: 'Apply', fieldsV1 }],
    });

  test('is no part of the fingerprint, even where it was the only field of its parent', () => {
    expect(print({ 'f:a': {}, 'f:spec': { 'f:replicas': {} } }, '/spec/replicas')).toBe(
      print({ 'f:a': {} }, '/spec/replicas'),
    );
    expect(print({ 'f:a': {}, 'f:spec': { 'f:paused': {} } }, '/spec/replicas')).not.toBe(
      print({ 'f:a': {} }, '/spec/replicas'),
    );
  });

  test('is found in a keyed list', () => {
    const set = (more) => ({ 'f:containers': { 'k:{"name":"app"}': { '.': {}, 'f:name': {}, ...more } } });
    expect(print(set({ 'f:image': {} }), '/containers/0/image')).toBe(print(set({}), '/containers/0/image'));
  });

  test.each([
    ['takes the live value', '/spec/n', { n: 1, m: 1 }, { n: 7, m: 7 }, { n: 7, m: 1 }],
    ['is left out if someone removed it', '/spec/n', { n: 1 }, {}, {}],
    [
      'is not reset when the manifest omits it',
      '/spec/a~1b/n',
      {},
      { 'a/b': { n: 7, m: 7 } },
      { 'a/b': { n: 7 } },
    ],
    [
      'follows a named item that moved',
      '/spec/c/0/image',
      { c: [{ name: 'app', image: 'old' }] },
      {
        c: [
          { name: 'proxy', image: 'p' },
          { name: 'app', image: 'new' },
        ],
      },
      { c: [{ name: 'app', image: 'new' }] },
    ],
  ])('%s', (_, pointer, ours, theirs, sent) => {
    const manifest = { metadata: { annotations: ignoring(pointer) }, spec: ours };
    const before = structuredClone(manifest);
    expect(withLiveValues(manifest, { spec: theirs }).spec).toEqual(sent);
    expect(manifest).toEqual(before);
  });
});

describe('a diff', () => {
  test('names each field by its pointer, and leaves out what the server and the marks add', () => {
    const before = {
      metadata: { resourceVersion: '1' },
      data: { 'a/b': '1', gone: 'x' },
      list: [1],
      status: { n: 1 },
    };
    const after = {
      metadata: { annotations: { 'kube-inventory.dev/digest': 'd' } },
      data: { 'a/b': '2' },
      list: [1, 2],
    };
    expect(fieldChanges(configMap('a'), before, after)).toEqual([
      { path: '/data/a~1b', before: '1', after: '2' },
      { path: '/data/gone', before: 'x' },
      { path: '/list/1', after: 2 },
    ]);
  });

  const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ name, value: 1 }));
  test.each([
    ['a removed item alone', [a, b, c], [b, c], [{ path: '/l/0', before: a }]],
    [
      'an edit under its new index',
      [a, b],
      [c, a, { ...b, value: 2 }],
      [
        { path: '/l/0', after: c },
        { path: '/l/2/value', before: 1, after: 2 },
      ],
    ],
    [
      'an item of another name as another item',
      [a],
      [b],
      [
        { path: '/l/0', before: a },
        { path: '/l/0', after: b },
      ],
    ],
    [
      'a changed argument as an edit',
      ['x', 'y'],
      ['w', 'x', 'z'],
      [
        { path: '/l/0', after: 'w' },
        { path: '/l/2', before: 'y', after: 'z' },
      ],
    ],
    [
      'a changed port as an edit',
      [{ port: 80 }],
      [{ port: 81 }],
      [{ path: '/l/0/port', before: 80, after: 81 }],
    ],
    [
      'a move, since order may matter',
      [a, b, c],
      [b, c, a],
      [
        { path: '/l/0', before: a },
        { path: '/l/2', after: a },
      ],
    ],
  ])('of a list shows %s', (_, before, after, expected) => {
    expect(fieldChanges(configMap('a'), { l: before }, { l: after })).toEqual(expected);
  });

  test("says which of a Secret's keys change, and no value", () => {
    const secret = (value) => ({
      metadata: { annotations: { copy: value } },
      data: { same: 'hush', key: value },
      typo: value,
    });
    const changes = [secret('hush-1'), undefined].map((live) =>
      fieldChanges(kind('', 'Secret'), live, secret('hush-2')),
    );
    expect(changes[0].map(({ path }) => path)).toEqual(['/data/key', '/metadata/annotations/copy']);
    expect(JSON.stringify(changes)).not.toContain('hush');
  });
});

test('a name in a suggested command is one word to a shell', () => {
  expect(spell(configMap('a', 'other'), 'shop')).toBe('configmap/other/a');
  expect(spell({ ...kind('rbac.authorization.k8s.io', 'ClusterRole'), name: "it's $(x)" }, 'shop')).toBe(
    `'clusterrole.rbac.authorization.k8s.io/it'\\''s $(x)'`,
  );
});
