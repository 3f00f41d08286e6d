import { loadAll, YAMLException, type LoadOptions } from 'js-yaml';
import { InputError } from './errors.js';
import { checkObjectCount, MAX_DEPTH, MAX_LINES, TOO_DEEP, type ValueCounter } from './limits.js';
import type { Locate, Located } from './origin.js';
import { KUBECTL_SCHEMA } from './scalars.js';
import { yamlListener } from './yaml-listener.js';

/** A few milliseconds of parsing. */
const SLICE_CHARACTERS = 16_000;

/** The documents of a YAML stream, without the empty ones. It yields between two slices of the text. */
export function* readYaml(text: string, locate: Locate, counter: ValueCounter): Generator<void, Located[]> {
  checkLineCount(text, locate);
  const documents: Located[] = [];
  let linesBefore = 0;
  const locateInSlice: Locate = (line) => locate(linesBefore + line);
  const options = {
    schema: KUBECTL_SCHEMA,
    // Charts repeat labels, and kubectl keeps the last.
    json: true,
    // A scalar counts as a level here, and as two when it is first tried as a key.
    maxDepth: MAX_DEPTH + 2,
    // The budget for aliases covers merges.
    maxTotalMergeKeys: -1,
    listener: yamlListener(locateInSlice, counter, (value, line) => {
      const origin = locateInSlice(line);
      if (value !== null) checkObjectCount(documents.push({ value, origin }), origin);
    }),
  };
  counter.nextObject();
  // A directive such as `%YAML` belongs to the `---` after it, so such a text stays whole.
  const boundary = /\n(?=---[ \r\n])/g;
  const sliceLength = /^%/m.test(text) ? text.length : SLICE_CHARACTERS;
  for (let start = 0; ;) {
    boundary.lastIndex = start + sliceLength;
    const end = boundary.test(text) ? boundary.lastIndex : text.length;
    const slice = text.slice(start, end);
    try {
      loadAll(slice, null, options as unknown as LoadOptions);
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      throw new InputError(`${locateInSlice(error.mark.line + 1)}: ${causeOf(error.reason)}`);
    }
    if (end === text.length) return documents;
    linesBefore += slice.match(/\r\n?|\n/g)?.length ?? 0;
    start = end;
    yield;
  }
}

/** js-yaml joins a string from one piece for each line and escape, and tells no listener until it has them all. */
function checkLineCount(text: string, locate: Locate): void {
  if (text.length < 2 * MAX_LINES) return;
  const piece = /[\r\n]+|\\.|''/g;
  for (let count = 1; piece.test(text); count++) {
    if (count > MAX_LINES)
      throw new InputError(`${locate(1)}: more than ${MAX_LINES} lines and escapes in one text`);
  }
}

/** js-yaml quotes aliases and tags, and an unquoted password that starts with `*` or `!` is one. */
function causeOf(reason: string): string {
  if (reason.startsWith('nesting exceeded')) return `the document ${TOO_DEEP}`;
  if (reason.startsWith('null byte')) return 'a null byte is not allowed; save the file as UTF-8';
  if (reason.startsWith('unidentified alias')) {
    return 'not valid YAML: an alias has no anchor; quote a value that starts with "*"';
  }
  if (/\btag\b/i.test(reason))
    return 'not valid YAML: a tag cannot be read; quote a value that starts with "!"';
  return `not valid YAML: ${reason}`;
}
