import { MAX_DEPTH, MAX_INPUT_BYTES, MAX_VALUES, TOO_DEEP } from './limits.js';

/** Gives each alias of one input a copy of its own, so that no two objects share a part, within a budget. */
export function aliasExpander(
  refuse: (cause: string) => never,
  onValue: () => void,
): (value: unknown, depth: number) => unknown {
  let values = 0;
  let characters = 0;
  return function expand(value, depth): unknown {
    if (typeof value === 'string') characters += value.length;
    if (++values > MAX_VALUES || characters > MAX_INPUT_BYTES) {
      refuse(`aliases expand to more than ${MAX_VALUES} values or ${MAX_INPUT_BYTES / 2 ** 20} MiB`);
    }
    onValue();
    if (typeof value !== 'object' || value === null) return value;
    if (depth > MAX_DEPTH) refuse(`the document ${TOO_DEEP}`);
    if (Array.isArray(value)) return value.map((item) => expand(item, depth + 1));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => {
        characters += key.length;
        return [key, expand(item, depth + 1)];
      }),
    );
  };
}
