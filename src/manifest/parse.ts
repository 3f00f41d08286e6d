import { InputError } from './errors.js';
import { checkObjectCount, MAX_INPUT_BYTES, ValueCounter } from './limits.js';
import { flatten } from './lists.js';
import type { Manifest } from './object.js';
import { setOrigin } from './origin.js';
import { readJson } from './read-json.js';
import { readYaml } from './read-yaml.js';
import { identityProblems, metadataProblems, problemAt } from './validate.js';

export { MAX_INPUT_BYTES };

const FILES_IN_A_SLICE = 32;

/**
 * Reads YAML or JSON as kubectl does, and returns its objects, with Lists flattened.
 * `source` names the text in messages.
 *
 * @throws InputError, which never quotes a value.
 */
export function parseManifests(text: string, options: { source?: string } = {}): Manifest[] {
  return parseTexts([{ text, source: options.source ?? 'input' }]);
}

export interface Text {
  text: string;
  /** Its name in messages. */
  source: string;
}

/** Several files as one input, which share its limits. */
export function parseTexts(texts: readonly Text[]): Manifest[] {
  const parsing = parseSlices(texts);
  for (;;) {
    const { done, value } = parsing.next();
    if (done) return value;
  }
}

/** The same, and the event loop runs every few milliseconds, so that requests make progress meanwhile. */
export async function parseTextsAsync(texts: readonly Text[]): Promise<Manifest[]> {
  const parsing = parseSlices(texts);
  for (;;) {
    const { done, value } = parsing.next();
    if (done) return value;
    await new Promise(setImmediate);
  }
}

function* parseSlices(texts: readonly Text[]): Generator<void, Manifest[]> {
  const counter = new ValueCounter();
  const parsed: Manifest[][] = [];
  let count = 0;
  for (const text of texts) {
    if (parsed.length % FILES_IN_A_SLICE === FILES_IN_A_SLICE - 1) yield;
    const manifests = yield* parseText(text, counter);
    checkObjectCount((count += manifests.length), text.source);
    parsed.push(manifests);
  }
  return parsed.flat();
}

function* parseText({ text, source }: Text, counter: ValueCounter): Generator<void, Manifest[]> {
  if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
    throw new InputError(`${source}: larger than the limit of ${MAX_INPUT_BYTES / 2 ** 20} MiB`);
  }
  const locate = (line: number): string => `${source}:${line}`;
  // Files joined by `cat` keep their byte order marks.
  const clean = text.replace(/^\uFEFF/gm, '');

  const problems: string[] = [];
  const documents = readJson(clean, locate, counter) ?? (yield* readYaml(clean, locate, counter));
  const objects = flatten(documents, problems);
  if (problems.length > 0 || objects.some(({ object }) => identityProblems(object).length > 0)) {
    // The caller will not get as far as the other checks, so say now all that needs fixing.
    const causes = objects.flatMap((found) =>
      [...identityProblems(found.object), ...metadataProblems(found.object)].map((cause) =>
        problemAt(found, cause),
      ),
    );
    throw new InputError([...problems, ...causes]);
  }
  return objects.map(({ object, origin }) => {
    setOrigin(object, origin);
    return object as Manifest;
  });
}
