import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../../src/manifest/errors.js';
import { normalize } from '../../src/manifest/normalize.js';
import { MAX_INPUT_BYTES, parseTexts } from '../../src/manifest/parse.js';
import { HEAD, parse, problemsOf } from './support.js';

const refusal = (text: string) => problemsOf(() => parse(text)).join('\n');
const JSON_OBJECT = '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"}}\n';

test.each([
  [`${HEAD}spec:\n\ta: 1`, /^app.yaml:5: not valid YAML: tab/],
  [HEAD + HEAD, /^app.yaml:5: "kind" appears twice; is a "---" missing/],
  [`${HEAD}---\njust words`, /^app.yaml:5: expected a Kubernetes object, found a string$/],
  [`[${JSON_OBJECT}]`, /^app.yaml:1: expected a Kubernetes object, found a list$/],
  ['kind: List\nitem: []', /^app.yaml:1: the items of a List must be a list/],
  ['kind: List\nitems: [3]', /^app.yaml:1, item 1: expected a Kubernetes object, found a number$/],
  ['kind: Pod\nmetadata: {name: a, namespace: b}', /^app.yaml:1: Pod b\/a: apiVersion is missing$/],
  [HEAD.replace('name: a', 'name: 12'), /^app.yaml:1: Thing: metadata.name must be a string.*quote it$/],
  [HEAD.replace('name', 'generateName'), /generateName would make a new object/],
  [`${JSON_OBJECT}${JSON_OBJECT}{"kind":`, /^app.yaml:3: .* not valid JSON$/],
  ['{\n"a": 1\n"b": 2}', /^app.yaml:3: /],
  [Buffer.from(HEAD, 'utf16le').toString(), /^app.yaml:1: .*UTF-8/],
])('%j is refused with its line and cause', (text, message) => {
  expect(refusal(text)).toMatch(message);
});

test('every object that has a problem is named at once', () => {
  expect(problemsOf(() => parse(`kind: A\n---\n${HEAD.replace('a}', 'a, labels: {v: 1}}')}`))).toEqual([
    'app.yaml:1: A: apiVersion is missing',
    'app.yaml:1: A: metadata.name is missing',
    'app.yaml:3: Thing a: metadata.labels["v"] must be a string, found a number; quote it',
  ]);
});

test('no damage to a Secret gets its value into an error, or raises another kind of error', () => {
  const noise = fc.string({ unit: fc.constantFrom(...'*&!|>%@`"\'{}[],:?-#\\\n\t <\0'), maxLength: 3 });
  const frames = [`${HEAD}stringData:\n  password: $`, `${JSON_OBJECT}{"stringData":{"password":$}}`, '$'];
  let refused = 0;
  fc.assert(
    fc.property(fc.constantFrom(...frames), noise, noise, (frame, before, after) => {
      try {
        parse(frame.replace('$', () => `${before}hunter2${after}`));
      } catch (error) {
        refused++;
        expect(error).toBeInstanceOf(InputError);
        expect(error.stack).not.toContain('hunter2');
      }
    }),
    { seed: 1, numRuns: 5000 },
  );
  expect(refused).toBeGreaterThan(1000);
});

test('input past the size limit is refused, counted in bytes', () => {
  expect(refusal('é'.repeat(MAX_INPUT_BYTES / 2 + 1))).toBe('app.yaml: larger than the limit of 64 MiB');
});

test('the number of objects is limited, however they are written', () => {
  const items = `[${'{},'.repeat(100_000)}{}]`;
  for (const text of [
    '{}'.repeat(100_001),
    '---\na\n'.repeat(100_001),
    `{"items":${items}}`,
    `kind: List\nitems: ${items}`,
  ]) {
    expect(refusal(text)).toMatch(/^app.yaml:.*more than 100000 objects in one input$/);
  }
});

test('nesting is limited in YAML, in JSON and through aliases', () => {
  const nested = (levels: number, inner = '1') => '['.repeat(levels) + inner + ']'.repeat(levels);
  expect(parse(`${HEAD}spec: ${nested(199)}`)).toHaveLength(1);
  for (const text of [
    `${HEAD}spec: ${nested(100_000)}`,
    `{"spec": ${nested(100_000)}}`,
    `${HEAD}a: &a ${nested(150)}\nb: ${nested(150, '*a')}`,
  ]) {
    expect(refusal(text)).toMatch(/nested more than 200 levels/);
  }
});

test('aliases that multiply are refused, whether to many values or to long ones', () => {
  const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]\n`);
  expect(refusal(`${HEAD}a0: &a0 x\n${levels.join('')}`)).toMatch(/aliases expand to more than/);
  expect(refusal(`${HEAD}a: &a ${'x'.repeat(1e6)}\nb: [${'*a,'.repeat(100)}]`)).toMatch(/aliases expand/);
});

const zeros = (count: number) => `[${'0,'.repeat(count - 1)}0]`;
const jsonWith = (values: number) => JSON_OBJECT.replace('}}', `},"spec":${zeros(values)}}`);

test.each([
  ['a bare list', `[${'{},'.repeat(1_000_001)}`, /^app.yaml:1: more than 1000000 values in one object$/],
  [
    'a JSON object',
    `{"spec":[${'[],'.repeat(1_000_001)}`,
    /^app.yaml:1: more than 1000000 values in one object$/,
  ],
  ['the items of a List', `kind: List\nitems: [${'{},'.repeat(100_001)}`, /more than 100000 objects/],
  [
    'objects that each fit',
    jsonWith(999_000).repeat(5),
    /^app.yaml:5: more than 4000000 values in one input$/,
  ],
])('%s is refused at the limit, before the rest of the text is read', (_, start, message) => {
  expect(refusal(`${start}"never closed`)).toMatch(message);
});

test('the files of one input share its limit, whatever their format, and so do objects from code', () => {
  const json = { source: 'a.json', text: jsonWith(999_000) };
  const yaml = { source: 'b.yaml', text: `${HEAD}spec: ${zeros(5000)}` };
  expect(problemsOf(() => parseTexts([json, json, json, json, yaml]))).toEqual([
    'b.yaml:4: more than 4000000 values in one input',
  ]);
  expect(problemsOf(() => normalize(Array(1000).fill(JSON.parse(json.text))))).toEqual([
    'object 5: Secret a: more than 4000000 values in one input',
  ]);
});

test('the limit on one object holds for each item of a List, and not for their sum', () => {
  const item = jsonWith(510_000).trim();
  expect(parse(`{"kind":"List","items":[${item},${item}]}`)).toHaveLength(2);
  expect(parse(`kind: List\nitems:\n- ${item}\n- ${item}\n`)).toHaveLength(2);
});

test('one string of millions of lines or escapes is refused', () => {
  for (const spec of [`|\n${' a\n'.repeat(5_000_000)}`, `"${'\\n'.repeat(5_000_000)}"`]) {
    expect(refusal(`${HEAD}spec: ${spec}`)).toBe(
      'app.yaml:1: more than 5000000 lines and escapes in one text',
    );
  }
});
