import { applyPatch } from 'diff';
import fc from 'fast-check';
import { load } from 'js-yaml';
import { expect, test, vi } from 'vitest';
import { formatData } from '../../src/cli/print/data.js';
import { formatDiff } from '../../src/cli/print/diff.js';
import { formatHistory } from '../../src/cli/print/history.js';
import { formatListings } from '../../src/cli/print/listing.js';
import { formatResult } from '../../src/cli/print/result.js';
import { formatHolder, formatSummaries } from '../../src/cli/print/summaries.js';
import { age } from '../../src/cli/print/table.js';
import { yamlLines } from '../../src/cli/print/unified.js';
import { fieldChanges } from '../../src/inventory/merge/field-changes.js';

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
    const fields = fieldChanges(
      api,
      { [text]: { [text]: text }, long: `${text}\n` },
      { [text]: text, long: '\n' },
    );
    const result = {
      inventory,
      ok: true,
      changes: [{ ...object, action: 'updated', fields, hook: text, dependsOn: [text] }],
      skipped: [{ ...object, reason: 'controlled' }],
      retirement: { steps: [text], done: false },
    };
    const lastRun = { verb: text, ok: false, at: text, message: text };
    const heading = {
      owner: object,
      lock: { holder: text, since: text },
      lastRun,
      ownerProblem: { message: text, next: text },
    };
    const entries = [
      { ...object, state: 'drifted', next: text, hook: text, healthMessage: text, createdAt: text },
    ];
    const listing = { ...heading, inventory: object, exists: true, entries };
    const printed = [
      formatResult(result, format),
      formatDiff(result, format),
      formatListings([listing], listing, format),
      formatSummaries({ inventories: [{ ...object, ...heading, entryCount: 1, attention: [text] }] }, format),
      formatHolder(text, { inventory: object, via: object }, format),
      formatHistory([{ ...lastRun, user: text, revision: text, counts: { [text]: 1 } }], format),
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

const diffOf = (before, after, change = {}) => {
  const changes = [{ ...api, action: 'updated', fields: fieldChanges(api, before, after), ...change }];
  return formatDiff({ inventory, ok: true, changes }, 'table');
};

test('a diff is a unified diff of YAML, with only the changed stretch of a long text', () => {
  const script = (fifth: string) => ['a', 'b', 'c', 'd', fifth, 'f', 'g', 'h', 'i', 'j', ''].join('\n');
  const [before, after] = [{ replicas: 1 }, { replicas: '1' }];
  expect(
    diffOf(
      { data: { script: script('\told') }, spec: before },
      { data: { script: script('\tnew') }, spec: after },
    ),
  ).toBe(`Deployment shop/api updated
--- live/shop/Deployment/api
+++ applied/shop/Deployment/api
@@ -4,7 +4,7 @@ data.script
     b
     c
     d
-    \told
+    \tnew
     f
     g
     h
@@ -12,4 +12,4 @@ spec
     j
 metadata: {}
 spec:
-  replicas: 1
+  replicas: "1"

shop/web: 1 updated
`);
});

test('a diff applies as a patch: it turns the live YAML into the applied YAML', () => {
  const document = fc.record({
    metadata: fc.constant({}),
    spec: fc.jsonValue({ maxDepth: 3 }),
    text: hostile,
  });
  const text = (value) => (value ? `${yamlLines(value).join('\n')}\n` : '');
  const property = fc.property(fc.option(document, { nil: undefined }), document, (before, after) => {
    const patch = diffOf(before, after).replace(/\nshop\/web: .*\n$/, '');
    expect(applyPatch(text(before), patch)).toBe(text(after));
  });
  fc.assert(property, seeded);
});

test('a diff says where each object stands in the order, and which hooks run or are left out', () => {
  const job = { ...api, kind: 'Job', action: 'created' };
  const changes = [
    { ...job, name: 'backup', hook: 'pre-upgrade' },
    { ...api, action: 'updated', wave: 1, dependsOn: ['Job shop/migrate'] },
  ];
  const skipped = [{ ...job, name: 'smoke', reason: 'hook', message: 'test hooks never run' }];
  expect(formatDiff({ inventory, ok: true, changes, skipped }, 'table').split('\n\n')).toEqual([
    'Job shop/backup created (pre-upgrade hook)',
    'Deployment shop/api updated (wave 1; after Job shop/migrate)',
    'Job shop/smoke skipped (hook): test hooks never run',
    'shop/web: 1 created, 1 updated, 1 skipped\n',
  ]);
});

test('an age is in its largest unit that counts two, and never negative', () => {
  const now = Date.parse('2030-01-10T00:00:00Z');
  const ages = [-5, 119, 120, 7200, 200_000].map((ago) => age(new Date(now - ago * 1000).toISOString(), now));
  expect(ages).toEqual(['0s', '119s', '2m', '2h', '2d']);
  expect(age('yesterday', now)).toBeUndefined();
});
