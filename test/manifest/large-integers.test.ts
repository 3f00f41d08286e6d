import fc from 'fast-check';
import { expect, test } from 'vitest';
import { digest } from '../../src/manifest/digest.js';
import { fromJson, toJson } from '../../src/manifest/json.js';

test('an integer beyond 2^53 is exact both ways, and nothing else changes', () => {
  const text =
    '{"a":[9007199254740993,-9007199254740993,9007199254740991,0.12345678901234568,1e+30],"b":"\\":9007199254740993"}';
  expect(fromJson(text)).toEqual({
    a: [9007199254740993n, -9007199254740993n, 9007199254740991, 0.12345678901234568, 1e30],
    b: '":9007199254740993',
  });
  expect(toJson(fromJson(text))).toBe(text);
  expect(toJson({ a: 2n ** 63n }, 2)).toBe('{\n  "a": 9223372036854775808\n}');
  expect(fromJson('9007199254740993')).toBe(9007199254740993n);
});

test('a large integer survives beside any text', () => {
  const text = fc.string({ unit: fc.constantFrom('"', '\\', ':', ' ', '-', '12345678901234567890', 'e') });
  const large = fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n });
  fc.assert(
    fc.property(
      fc.dictionary(
        text,
        fc.oneof(
          text,
          large,
          large.map((n) => [-n]),
        ),
      ),
      fc.nat(2),
      (value, indent) => {
        expect(fromJson(toJson(value, indent))).toEqual(value);
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});

test('a digest ignores the order of keys, and does not change between releases', () => {
  expect(digest({ b: 2, a: 1 })).toBe('43258cff783fe7036d8a43033f830adf');
  expect(digest({ b: 2n ** 60n, a: 1 })).toBe(digest({ a: 1, b: 2n ** 60n }));
});

test('a digest tells a large integer from its neighbour and from its digits', () => {
  const values = [9007199254740992n, 9007199254740993n, '9007199254740993'];
  expect(new Set(values.map((value) => digest({ value }))).size).toBe(3);
});

test('an integer too long for 64 bits is a float, as in YAML', () => {
  expect(fromJson(`[1${'0'.repeat(30)}]`)).toEqual([1e30]);
});
