import { expect, test } from 'vitest';
import { originOf } from '../../src/manifest/origin.js';
import { HEAD, parse } from './support.js';

const map = (name: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name },
  data: { k: 'x\ny\n' },
});
const yaml = (name: string) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  k: |\n    x\n    y\n`;
const json = (value: unknown) => JSON.stringify(value, null, 2);
const list = (items: unknown, kind = 'List') => ({ apiVersion: 'v1', kind, items });
const [a, b] = [map('a'), map('b')];
const clean = `${yaml('a')}---\n${yaml('b')}`;

test.each(
  Object.entries({
    CRLF: clean.replaceAll('\n', '\r\n'),
    'a byte order mark': `\uFEFF${clean}`,
    'files joined with their byte order marks': `\uFEFF${yaml('a')}\uFEFF---\n${yaml('b')}`,
    'no final newline': clean.trimEnd(),
    'empty documents and comments': `# c\n---\n---\n${yaml('a')}--- # c\n# c\n---\nnull\n---\n${yaml('b')}...\n---`,
    'JSON objects in a row': `${json(a)}\n${json(b)}\n`,
    'JSON with nothing between objects': JSON.stringify(a) + JSON.stringify(b),
    'JSON with tabs, CRLF and a mark': `\uFEFF${JSON.stringify(list([a, b]), null, '\t').replaceAll('\n', '\r\n')}`,
    'JSON between YAML separators': `${json(a)}\n---\n${json(b)}`,
    'flow YAML': `{kind: List, items: [${json(a)}, ${json(b)},]}`,
    'nested Lists': json(list([list([a]), list(null), list([list([b], 'ConfigMapList')])])),
    'a typed list as the API returns it': json(
      list(
        [a, b].map(({ metadata, data }) => ({ metadata, data })),
        'ConfigMapList',
      ),
    ),
    'a typed list with a name': json({ ...list([a, b], 'ConfigMapList'), metadata: { name: 'all' } }),
  }),
)('%s reads like a clean file', (_, text) => {
  expect(parse(text)).toEqual([a, b]);
});

test.each(['', ' \n', '# only this', '---\n---\n', json(list([])), 'kind: List\nitems:'])(
  '%j holds no objects',
  (text) => expect(parse(text)).toEqual([]),
);

test('a custom resource whose kind ends in List is not flattened', () => {
  const allowList = { ...list([{ cidr: '10.0.0.0/8' }], 'AllowList'), metadata: { name: 'office' } };
  expect(parse(json(allowList))).toEqual([allowList]);
});

test('JSON strings may hold braces, quotes and backslashes', () => {
  const tricky = { ...a, data: { k: '}\\"{[ 12345678901234567890 \\' } };
  expect(parse(json(tricky) + json(b))).toEqual([tricky, b]);
});

test('each object knows the line it starts on', () => {
  const lines = (text: string) => parse(text).map((object) => originOf(object)?.replace('app.yaml:', ''));
  expect(lines(`# c\n\n${yaml('a')}---\n# c\n${yaml('b')}`)).toEqual(['3', '13']);
  expect(lines(clean.replaceAll('\n', '\r\n'))).toEqual(['1', '10']);
  expect(lines(`kind: List\nitems:\n- ${JSON.stringify(a)}\n-\n  ${HEAD.replaceAll('\n', '\n  ')}`)).toEqual([
    '3',
    '5',
  ]);
  expect(lines(`${json(list([a, b]))}\n${json(a)}`)).toEqual(['5', '15', '27']);
});

test('an alias is a copy, so changing one place leaves the other', () => {
  const [{ spec }] = parse(`${HEAD}spec: {a: &x {list: [1]}, b: *x, c: {<<: *x}}`);
  spec.a.list.push(2);
  expect([spec.b, spec.c]).toEqual([{ list: [1] }, { list: [1] }]);
});

test('a large file may use merge keys in every object', () => {
  expect(parse(`${HEAD}a: &x {a: 1, b: 2, c: 3}\nb: {<<: *x}\n---\n`.repeat(4000))).toHaveLength(4000);
});

test.each(['\n', '\r\n'])('a long stream keeps its line numbers, with %j', (newline) => {
  const names = Array.from({ length: 2000 }, (_, n) => `n${n}`);
  const text = names.map(yaml).join('---\n').replaceAll('\n', newline);
  const objects = parse(text);
  expect(objects).toEqual(names.map(map));
  expect(objects.map((object) => originOf(object))).toEqual(names.map((_, n) => `app.yaml:${9 * n + 1}`));
  expect(() => parse(`${text}---\na: b: c\n`)).toThrow('app.yaml:18001: not valid YAML');
  expect(parse(names.map((name) => `%YAML 1.1\n---\n${yaml(name)}...\n`).join(''))).toHaveLength(2000);
});
