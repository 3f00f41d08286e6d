import { InputError } from './errors.js';
import { checkObjectCount, MAX_INPUT_BYTES, ValueCounter } from './limits.js';
import { flatten } from './lists.js';
import type { Manifest } from './object.js';
import { setOrigin } from './origin.js';
import { readJson } from './read-json.js';
import { readYaml } from './read-yaml.js';
import { identityProblems, metadataProblems, problemAt } from './validate.js';

export { MAX_INPUT_BYTES };

/**
 * Reads YAML or JSON as kubectl does, and returns its objects, with Lists flattened.
 * `source` names the text in messages.
 *
 * @throws InputError, which never quotes a value.
 */
export function parseManifests(text: string, options: { source?: string } = {}): Manifest[] {
  return parseTexts([{ text, source: options.source ?? 'input' }]);
}

/** Several files as one input, which share its limits. */
export function parseTexts(texts: readonly { text: string; source: string }[]): Manifest[] {
  const counter = new ValueCounter();
  let count = 0;
  return texts.flatMap(({ text, source }) => {
    const manifests = parseText(text, source, counter);
    checkObjectCount((count += manifests.length), source);
    return manifests;
  });
}

function parseText(text: string, source: string, counter: ValueCounter): Manifest[] {
  if (Buffer.byteLength(text) > MAX_INPUT_BYTES) {
    throw new InputError(`${source}: larger than the limit of ${MAX_INPUT_BYTES / 2 ** 20} MiB`);
  }
  const locate = (line: number): string => `${source}:${line}`;
  // Files joined by `cat` keep their byte order marks.
  const clean = text.replace(/^\uFEFF/gm, '');

  const problems: string[] = [];
  const objects = flatten(readJson(clean, locate, counter) ?? readYaml(clean, locate, counter), problems);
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
