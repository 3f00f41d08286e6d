import { InputError } from './errors.js';
import { fromJson } from './json.js';
import { checkObjectCount, MAX_DEPTH, TOO_DEEP, type ValueCounter } from './limits.js';
import { isJsonObject, valueAt } from './object.js';
import { setOrigin, type Locate, type Located } from './origin.js';

/** The text of one top-level object, its first line, and the first line of each of its `items`. */
interface Span {
  text: string;
  line: number;
  itemLines: number[];
}

/** JSON objects in a row, or undefined for any other text: YAML may start with `{` too. */
export function readJson(text: string, locate: Locate, counter: ValueCounter): Located[] | undefined {
  // The text may turn out to be YAML, and must not be counted twice.
  const trial = counter.copy();
  const spans = split(text, locate, trial);
  const documents: Located[] = [];
  for (const span of spans ?? []) {
    const origin = locate(span.line);
    let value: unknown;
    try {
      value = fromJson(span.text);
    } catch {
      // The YAML reader finds the line of a fault, and unlike JSON.parse does not quote it.
      if (documents.length === 0) return undefined;
      throw new InputError(`${origin}: the object that starts here is not valid JSON`);
    }
    const items = valueAt(value, 'items');
    if (Array.isArray(items)) {
      items
        .filter(isJsonObject)
        .forEach((item, i) => setOrigin(item, locate(span.itemLines[i] ?? span.line)));
    }
    documents.push({ value, origin });
  }
  if (spans) Object.assign(counter, trial);
  return spans && documents;
}

/** Finds the objects and checks every limit, before `JSON.parse` builds any value. */
function split(text: string, locate: Locate, counter: ValueCounter): Span[] | undefined {
  const spans: Span[] = [];
  let span: Span = { text: '', line: 1, itemLines: [] };
  let [start, depth, line, inItems] = [0, 0, 1, false];
  const countValue = (): void => {
    const cause = counter.add();
    if (cause) throw new InputError(`${locate(line)}: ${cause}`);
  };
  let justOpened = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '\n') line++;
    if (char === '\n' || char === ' ' || char === '\t' || char === '\r') continue;
    // Each value is the first in its mapping or list, or else follows a comma.
    if (char === ',' || (justOpened && char !== '}' && char !== ']')) countValue();
    justOpened = char === '{' || char === '[';
    if (depth === 0) {
      if (char !== '{') return undefined;
      [start, depth, span] = [at, 1, { text: '', line, itemLines: [] }];
      counter.nextObject();
    } else if (char === '"') {
      if (depth === 1) inItems = text.startsWith('"items"', at);
      while (++at < text.length && text[at] !== '"') if (text[at] === '\\') at++;
    } else if (justOpened) {
      if (inItems && depth === 2 && char === '{') {
        checkObjectCount(span.itemLines.push(line), locate(line));
        counter.nextObject();
      }
      if (++depth > MAX_DEPTH) throw new InputError(`${locate(line)}: the document ${TOO_DEEP}`);
    } else if ((char === '}' || char === ']') && --depth === 0) {
      checkObjectCount(spans.push({ ...span, text: text.slice(start, at + 1) }), locate(line));
    }
  }
  return depth === 0 ? spans : [...spans, { ...span, text: text.slice(start) }];
}
