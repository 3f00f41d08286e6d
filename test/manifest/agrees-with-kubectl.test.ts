import { execFileSync } from 'node:child_process';
import { devNull } from 'node:os';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HEAD, parse } from './support.js';

function kubectl(input: string) {
  const args = ['label', '--local', '-f', '-', 'a=b', '-o', 'json'];
  const env = { PATH: process.env.PATH, KUBECONFIG: devNull };
  return parse(execFileSync('kubectl', args, { input, env, encoding: 'utf8', stdio: 'pipe' }));
}

function expectSameReading(specs: string[]) {
  const text = specs.map((spec) => `${HEAD}spec: ${spec}\n`).join('---\n');
  const readings = (objects) => objects.map((object, index) => [specs[index], object.spec]);
  expect(readings(parse(text))).toEqual(readings(kubectl(text)));
}

test.each([
  ['yes on y Y True TRUE', [true, true, true, true, true, true]],
  ['no off n N', [false, false, false, false]],
  ['0644 0o644 1e3 1_000', [420, 420, 1000, 1000]],
  ['0x1F 0b11 089 +1 .5 1.10', [31, 3, 89, 1, 0.5, 1.1]],
  ['12:30 2020-01-01 2020-01-01T00:00:00Z =', ['12:30', '2020-01-01', '2020-01-01T00:00:00Z', '=']],
  ['9007199254740993 -9007199254740993', [9007199254740993n, -9007199254740993n]],
  ['~ null yEs 1e400', [null, null, 'yEs', '1e400']],
])('%s mean what they mean to kubectl', (written, values) => {
  expect(parse(`${HEAD}spec:\n- ${written.split(' ').join('\n- ')}`)[0].spec).toEqual(values);
  expectSameReading(written.split(' '));
});

test('anything that looks like a number reads as in kubectl, as a value and as a key', () => {
  const unit = fc.constantFrom(...'0001789__..+-eExXoObBf', '0x', '0b', '0o', '123456');
  const words = fc
    .sample(fc.string({ unit, minLength: 1, maxLength: 5 }), { seed: 1, numRuns: 3000 })
    .filter((word) => word !== '-');
  expectSameReading([...new Set(words)].map((word) => small(`\n  - x\n  - ${word}\n  - {${word}: 1}`)));
});

/** kubectl prints a float of 16 to 21 digits without an exponent, which reads back as an integer. */
function small(spec: string) {
  const value = parse(`${HEAD}spec: ${spec}`)[0].spec[1];
  return typeof value === 'number' && Math.abs(value) > 2 ** 53 ? spec.replace(/x\n.*/, 'x') : spec;
}

test('keys, tags, anchors, merges and block text read as in kubectl', () => {
  expectSameReading([
    '{yes: a, 0x10: b, 1.10: c, 1e6: d, 3.14159265358979: e, .inf: f, "on": g, 9007199254740993: h}',
    '{a: 1, a: 2}',
    '{__proto__: {a: 1}, constructor: 2, toString: 3}',
    '{a: 1, <<: {a: 2, b: 3}, b: 4}',
    '{<<: [{a: 2}, {a: 3, b: 3}], "<<": 1, c: <<}',
    '\n  base: &base\n    80: http\n    x: [1]\n  more:\n    x: 0\n    <<: *base\n    80: other',
    '\n  - &one\n    a: 1\n  - &two {<<: *one, b: 2}\n  - *two\n  - <<:\n      - *two\n    c:\n      *one',
    '\n  a: &list\n  - &word yes\n  - *word\n  b: *list\n  c: &none\n  d: *none\n  e: &empty {}\n  f: *empty',
    '\n  a:\n    &flow [1]\n  b:\n    *flow\n  &key c: 1\n  d: *key\n  ? e\n  : 2',
    '[!foo 1, !!binary aGk=, !!str 1, !!float 1, !!int "3", !!timestamp 2020-01-01, !x {a: 1}, !!set {a}]',
    "\n  a: |+\n    one\n\n  b: >-\n    two\n    three\n  c: \"\\u00e9\\x41\\t\"\n  d: 'it''s'\n  e: a # b",
    '[9223372036854775807, -9223372036854775808, 1e30, 123456789012345678901234567890, -0, -0.0]',
  ]);
});

test.each(['.inf', '[.nan]', '{~: a}', '{[a]: 1}', '{{ .Values.x }}', '&a [*a]', '&a\n  b: *a', '{<<: 1}'])(
  'refuses %j, as kubectl does',
  (spec) => {
    expect(() => kubectl(`${HEAD}spec: ${spec}`)).toThrow(/error parsing/);
    expect(() => parse(`${HEAD}spec: ${spec}`)).toThrow(/^app\.yaml:[456]: /);
  },
);
