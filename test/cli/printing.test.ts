import fc from 'fast-check';
import { load } from 'js-yaml';
import { expect, test, vi } from 'vitest';
import { formatData } from '../../src/cli/print/data.js';
import { formatDiff } from '../../src/cli/print/diff.js';
import { diffLines } from '../../src/cli/print/lines.js';
import { formatListings } from '../../src/cli/print/listing.js';
import { formatResult } from '../../src/cli/print/result.js';
import { formatHolder, formatSummaries } from '../../src/cli/print/summaries.js';
import { age } from '../../src/cli/print/table.js';

vi.hoisted(() => (process.env.NO_COLOR = '1'));

const seeded = { seed: 7, numRuns: 200 };
const controls = [...'\0\x07\b\r\x1b\x7f\x85\x9b\u061c\u200e\u2028\u202e\u2066'];
const hostile = fc.string({ unit: fc.constantFrom(...controls, ...'\n\t\\"\': #aé') });
const inventory = { namespace: 'shop', name: 'web' };
const api = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'api' };

test('no text puts a control character on the terminal, in any field or format', () => {
  const formats = fc.constantFrom('table', 'wide', 'json', 'yaml', 'name');
  const property = fc.property(hostile, formats, (text, format) => {
    const object = { apiVersion: text, kind: text, namespace: text, name: text, uid: text, message: text };
    const fields = [
      { path: text, before: { [text]: text }, after: text },
      { path: text, before: `${text}\n`, after: '\n' },
    ];
    const result = {
      inventory,
      ok: true,
      changes: [{ ...object, action: 'updated', fields }],
      skipped: [{ ...object, reason: 'controlled' }],
      retirement: { steps: [text], done: false },
    };
    const lastRun = { verb: text, ok: false, at: text, message: text };
    const heading = { owner: object, lock: { holder: text, since: text }, lastRun };
    const entries = [{ ...object, state: 'drifted', next: text }];
    const listing = { ...heading, inventory: object, exists: true, entries };
    const printed = [
      formatResult(result, format),
      formatDiff(result, format),
      formatListings([listing], listing, format),
      formatSummaries({ inventories: [{ ...object, ...heading, entryCount: 1, error: text }] }, format),
      formatHolder(text, { inventory: object }, format),
    ].join('');
    expect(controls.filter((control) => printed.includes(control))).toEqual([]);
  });
  fc.assert(property, seeded);
});

test('JSON and YAML read back as the very text that was escaped', () => {
  const property = fc.property(hostile, (text) => {
    const value = { [text]: [text] };
    expect(JSON.parse(formatData(value, 'json'))).toEqual(value);
    expect(load(formatData(value, 'yaml'))).toEqual(value);
  });
  fc.assert(property, seeded);
});

test('an integer past 2^53 is printed exactly', () => {
  expect(formatData({ size: 9007199254740993n }, 'yaml')).toBe('size: 9007199254740993\n');
  expect(formatData({ size: 9007199254740993n }, 'json')).toContain(': 9007199254740993\n');
});

test('a diff shows each field, and only the changed stretch of a long text', () => {
  const text = (fifth: string) => ['a', 'b', 'c', 'd', fifth, 'f', 'g', 'h', 'i'].join('\n');
  const fields = [
    { path: '/spec/replicas', before: 1, after: '1' },
    { path: '/metadata/labels', after: { tier: 'web' } },
    { path: '/data/token', before: '***', after: '***' },
    { path: '/data/script', before: text('old'), after: text('new') },
  ];
  const changes = [{ ...api, action: 'updated', fields }];
  expect(formatDiff({ inventory, ok: true, changes }, 'table')).toBe(`Deployment shop/api updated
  /spec/replicas
  - 1
  + "1"
  /metadata/labels
  + tier: web
  /data/token
  - "***"
  + "***"
  /data/script
    ...
    c
    d
  - old
  + new
    f
    g
    ...

shop/web: 1 updated
`);
});

test('a line diff removes and adds exactly what tells two texts apart', () => {
  const lines = fc.array(fc.constantFrom('a', 'b', 'c'), { maxLength: 12 });
  const property = fc.property(lines, lines, (before, after) => {
    const diff = diffLines(before, after);
    const signed = (sign: string) => diff.filter((line) => line.sign === sign).map(({ text }) => text);
    expect([...before, ...signed('+')].sort()).toEqual([...after, ...signed('-')].sort());
    expect(signed('+').length + signed('-').length > 0).toBe(before.join() !== after.join());
  });
  fc.assert(property, seeded);
});

test('lines that two edits leave between them are not shown as changed', () => {
  const signs = diffLines(['1', 'same', '2'], ['3', 'same', '4']).map(({ sign }) => sign);
  expect(signs.join('')).toBe('-+ -+');
});

test('an age is in its largest unit that counts two, and never negative', () => {
  const now = Date.parse('2030-01-10T00:00:00Z');
  const ages = [-5, 119, 120, 7200, 200_000].map((ago) => age(new Date(now - ago * 1000).toISOString(), now));
  expect(ages).toEqual(['0s', '119s', '2m', '2h', '2d']);
  expect(age('yesterday', now)).toBeUndefined();
});
